"""Assemble the whole graph: features, model, expected costs and the chosen action."""

import json
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from csframe.core.decisions import TIE
from csframe.io.onnx_graph import columns
from csframe.io.onnx_graph.graph import Graph, Tensor
from csframe.io.onnx_graph.models import output
from csframe.models.fitted import FittedModel
from csframe.utils.errors import InputError

_TIE_TOLERANCE = 1e-13  # relative; scores this close differ only by the order of a sum


def translate(fitted: FittedModel) -> onnx.ModelProto:
    """The ONNX model that decides as `fitted` does."""
    _check_exportable(fitted)
    graph, size = Graph(), len(fitted.actions)
    X = columns.features(fitted.schema, graph)
    scores, outputs = output(fitted.decider, X), {}
    surcharges = np.zeros(size) if fitted.charges is None else fitted.charges
    if fitted.has_probabilities:
        probabilities = _with_priors(fitted, scores)
        expected, sizes = _expected_cost(fitted, probabilities, X)
        outputs["probabilities"] = probabilities, float, fitted.classes.shape
        by_class = probabilities if size == len(fitted.classes) else None
        charged = expected + surcharges
        if (cells := fitted.cell_surcharges) is not None:
            charged += probabilities.op("MatMul", cells)
        action = _cheapest(charged, sizes, by_class)
    else:
        expected = scores
        action = _highest(-(scores + surcharges) if fitted.has_expected_cost else scores)
    if fitted.has_expected_cost:
        outputs["expected_cost"] = expected, float, (size,)
        # A missing cost must fail the run, as it does in Python. ONNX cannot raise, so the row gets
        # an index out of range. The runtime's error then quotes the name of the Gather node below.
        action = (expected * 0).reduce("Sum", keep=False).op("IsNaN").where(np.array(size), action)
    labels = labels_of(fitted)
    prediction = graph.op("Gather", labels, action, name="a cost column is missing or infinite")
    metadata = {name: json.dumps(getattr(fitted, name).tolist()) for name in ("classes", "actions")}
    if fitted.guarantees:
        metadata["guarantees"] = json.dumps([one.summary() for one in fitted.guarantees])
    return graph.model({"prediction": (prediction, labels.dtype, ())} | outputs, metadata)


def labels_of(fitted: FittedModel) -> NDArray[Any]:
    """The actions as an array of a dtype that ONNX supports."""
    labels = np.array(fitted.actions.tolist())
    if labels.dtype.kind in "bif":
        return labels
    return np.array([str(action) for action in fitted.actions.tolist()], object)


def _check_exportable(fitted: FittedModel) -> None:
    if fitted.sources:
        raise InputError(
            "a cascade cannot be exported to ONNX, since a graph cannot stop to ask a source; serve"
            " it from Python, or export 'auto' fitted on the columns that you always have"
        )
    if fitted.reads_source:
        raise InputError(
            "a model on your own estimator cannot be exported to ONNX; fit with a named backend,"
            " such as 'lightgbm'"
        )
    if fitted.has_probabilities and hasattr(fitted.decider, "decide"):
        raise InputError(
            f"the estimator {fitted.decider.name!r} has its own way to decide, which cannot be"
            " exported to ONNX; fit with another, such as 'random-forest'"
        )
    if fitted.has_probabilities and fitted.costs is None and fitted.typical is None:
        raise InputError(
            "a model that needs a cost matrix for each new row cannot be exported to ONNX; fit it"
            " with a cost_matrix whose cells name known columns"
        )


def _with_priors(fitted: FittedModel, probabilities: Tensor) -> Tensor:
    """Correct the probabilities for label shift, if the model has priors."""
    if fitted.priors is None:
        return probabilities
    odds = probabilities.op("Max", 1e-200) * fitted.prior_ratio_for(fitted.priors)
    return odds / odds.reduce("Sum")


def _expected_cost(fitted: FittedModel, probabilities: Tensor, X: Tensor) -> tuple[Tensor, Tensor]:
    """Each action's expected cost, and the sum of its terms' absolute values.

    The second sets the tolerance within which `_cheapest` treats costs as tied.
    """
    if (costs := fitted.costs) is None:
        assert fitted.typical is not None
        matrix = fitted.typical[0]
        return probabilities.op("MatMul", matrix), probabilities.op("MatMul", np.abs(matrix))
    expected, sizes = probabilities @ costs.constant, probabilities @ np.abs(costs.constant)
    for name in costs.known:
        amount = columns.number(fitted.schema, X.graph, name)
        expected += amount * (probabilities @ costs.terms[name])
        sizes += amount.op("Abs") * (probabilities @ np.abs(costs.terms[name]))
    for outcome in fitted.outcomes:
        if (outcome.column, outcome.actual) in costs.unknowns:
            term = costs.terms[outcome.column][outcome.actual]
            part = output(outcome, X) * probabilities.columns([outcome.actual]) * term
            expected, sizes = expected + part, sizes + part.op("Abs")
    return expected, sizes


def _cheapest(expected: Tensor, sizes: Tensor, probabilities: Tensor | None) -> Tensor:
    """Mirror `core.decisions.cheapest`: ties go to the likeliest class, or the first action."""
    lowest = expected.reduce("Min")
    size_of_lowest = (expected <= lowest).where(sizes, 0).reduce("Max") + lowest.op("Abs")
    limit = lowest + (sizes + size_of_lowest) * TIE
    return _highest((expected <= limit).where(1 if probabilities is None else probabilities, -1))


def _highest(scores: Tensor) -> Tensor:
    """The index of each row's first highest score, allowing for rounding error."""
    best = scores.reduce("Max")
    tied = scores >= best - best.op("Abs") * _TIE_TOLERANCE
    return tied.cast(float).op("ArgMax", axis=1, keepdims=0)
