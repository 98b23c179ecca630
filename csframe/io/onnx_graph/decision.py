"""The whole graph: features, the model, its costs, and the action."""

import json
from typing import Any

import numpy as np
import onnx

from csframe.core.decisions import TIE
from csframe.io.onnx_graph import columns
from csframe.io.onnx_graph.graph import Graph, Tensor
from csframe.io.onnx_graph.models import output
from csframe.models.fitted import FittedModel
from csframe.utils.errors import InputError

_ROUNDING = 1e-13  # scores this close were equal, but for the order of a sum


def translate(fitted: FittedModel) -> onnx.ModelProto:
    _refuse(fitted)
    graph, size = Graph(), len(fitted.actions)
    X = columns.features(fitted.schema, graph)
    given, extras = output(fitted.decider, X), {}
    surcharges = np.zeros(size) if fitted.charges is None else fitted.charges
    if fitted.has_probabilities:
        chances = _tilted(fitted, given)
        expected, sizes = _expected_cost(fitted, chances, X)
        extras["probabilities"] = chances, float, fitted.classes.shape
        by_class = chances if size == len(fitted.classes) else None
        action = _cheapest(expected + surcharges, sizes, by_class)
    else:
        expected = given
        action = _highest(-(given + surcharges) if fitted.has_expected_cost else given)
    if fitted.has_expected_cost:
        extras["expected_cost"] = expected, float, (size,)
        # A missing cost must fail the run, as it does in Python, and not be decided at random.
        action = (expected * 0).reduce("Sum", keep=False).op("IsNaN").where(np.array(size), action)
    labels = labels_of(fitted)
    prediction = graph.op("Gather", labels, action, name="a cost column is missing or infinite")
    notes = {name: json.dumps(getattr(fitted, name).tolist()) for name in ("classes", "actions")}
    return graph.model({"prediction": (prediction, labels.dtype, ())} | extras, notes)


def labels_of(fitted: FittedModel) -> Any:
    """The actions, in a type that ONNX has."""
    labels = np.array(fitted.actions.tolist())
    if labels.dtype.kind in "bif":
        return labels
    return np.array([str(action) for action in fitted.actions.tolist()], object)


def _refuse(fitted: FittedModel) -> None:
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


def _tilted(fitted: FittedModel, probabilities: Tensor) -> Tensor:
    if fitted.priors is None:
        return probabilities
    odds = probabilities.op("Max", 1e-200) * fitted.prior_ratio_for(fitted.priors)
    return odds / odds.reduce("Sum")


def _expected_cost(fitted: FittedModel, chances: Tensor, X: Tensor) -> tuple[Tensor, Tensor]:
    """Each action's expected cost, and the same sum of its terms' absolute values."""
    if (costs := fitted.costs) is None:
        assert fitted.typical is not None
        matrix = fitted.typical[0]
        return chances.op("MatMul", matrix), chances.op("MatMul", np.abs(matrix))
    expected, sizes = chances @ costs.constant, chances @ np.abs(costs.constant)
    for name in costs.known:
        amount = columns.number(fitted.schema, X.graph, name)
        expected += amount * (chances @ costs.terms[name])
        sizes += amount.op("Abs") * (chances @ np.abs(costs.terms[name]))
    for outcome in fitted.outcomes:
        if (outcome.column, outcome.actual) in costs.unknowns:
            term = costs.terms[outcome.column][outcome.actual]
            part = output(outcome, X) * chances.columns([outcome.actual]) * term
            expected, sizes = expected + part, sizes + part.op("Abs")
    return expected, sizes


def _cheapest(expected: Tensor, sizes: Tensor, chances: Tensor | None) -> Tensor:
    """As `core.decisions.cheapest`: a tie goes to the likeliest class, or the first action."""
    lowest = expected.reduce("Min")
    size_of_lowest = (expected <= lowest).where(sizes, 0).reduce("Max") + lowest.op("Abs")
    limit = lowest + (sizes + size_of_lowest) * TIE
    return _highest((expected <= limit).where(1 if chances is None else chances, -1))


def _highest(scores: Tensor) -> Tensor:
    best = scores.reduce("Max")
    tied = scores >= best - best.op("Abs") * _ROUNDING
    return tied.cast(float).op("ArgMax", axis=1, keepdims=0)
