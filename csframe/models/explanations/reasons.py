"""`explain`: a decision's margin over the runner-up, shared out among the user's columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from csframe.core.jit import Floats, Ints
from csframe.data.table import is_sparse
from csframe.models.explanations import shapley
from csframe.models.explanations.mixing import Mixer, stacked
from csframe.models.fitted import FittedModel
from csframe.models.inputs import Inputs
from csframe.utils.errors import InputError
from csframe.utils.workers import Workers

_BACKGROUNDS = 64
_BLOCK_CELLS = 2**22
_ROUNDING = 1e-12  # of a margin, below which an effect is only the arithmetic's noise


@dataclass(frozen=True)
class _Case:
    """The mixer holds the rows to explain, and then the background. `pairs` is (n, 2)."""

    model: FittedModel
    mixer: Mixer
    pairs: Ints
    costs: Floats | None
    terms: dict[str, Any]


def explain(
    model: FittedModel,
    X: Any,
    *,
    costs: Any = None,
    priors: Any = None,
    capacity: Any = None,
    n_jobs: int | None = None,
) -> pl.DataFrame:
    """`decision`, `runner_up`, `margin`, `baseline` and `reasons` for each row of X.

    Under a `capacity`, a row that found no room for its cheapest action has a negative margin.
    """
    model, costs = model.under(costs, priors)
    inputs, costs = model.inputs(X), None if costs is None else np.asarray(costs)
    made = model.run(inputs, costs=costs, priors=priors, capacity=capacity, n_jobs=n_jobs).actions
    model, terms = model.deciding(costs, priors, capacity), {"priors": priors}
    if model.charges is not None and np.isfinite(model.charges).sum() < 2:
        model = model.uncapped()  # the runner-up is closed, so there is no room for it
    scores = model.scores(inputs, costs=costs, n_jobs=n_jobs, **terms)
    rows = np.arange(len(inputs))
    own = scores[rows, made]
    scores[rows, made] = -np.inf
    second = scores.argmax(axis=1)

    found: list[tuple[list[dict[str, Any]], float]] = []
    mixer = Mixer.of(model, inputs)
    if len(inputs):
        mixer = Mixer.of(model, stacked(inputs, _background(model, inputs)))
        case = _Case(model, mixer, np.column_stack([made, second]), costs, terms)
        found = Workers(case, n_jobs).map(_reasons, rows.tolist())
    column = pl.Int64 if all(type(name) is int for name in mixer.names) else pl.String
    reason = pl.Struct({"column": column, "effect": pl.Float64})
    actions = pl.Series(model.actions.tolist())
    return pl.DataFrame(
        {
            "decision": actions.gather(made),
            "runner_up": actions.gather(second),
            "margin": own - scores[rows, second],
            "baseline": pl.Series([base for _, base in found], dtype=pl.Float64),
            "reasons": pl.Series([one for one, _ in found], dtype=pl.List(reason), strict=False),
        }
    )


def _background(model: FittedModel, inputs: Inputs) -> Inputs:
    """Training rows. A model that kept none is compared with a row in which all is missing."""
    sample = None if model.training is None else model.training.sample
    if model.reads_source and (sample is None or sample.source is None):
        if len(inputs) < 2:
            raise InputError(
                "this model has kept no training rows to compare a row with, so it compares the"
                " rows of X with each other; explain several at once"
            )
        return inputs[np.resize(np.random.default_rng(0).permutation(len(inputs)), _BACKGROUNDS)]
    if sample is None:
        blank = model.schema.blank()
        if is_sparse(inputs.features) and not is_sparse(blank):
            blank = np.zeros_like(blank)
        sample = Inputs(blank, np.empty((1, 0)))[np.zeros(_BACKGROUNDS, np.int64)]
    return Inputs(sample.features, _amounts(model, sample, inputs.amounts.shape[1]), sample.source)


def _amounts(model: FittedModel, sample: Inputs, width: int) -> Floats:
    """The sample's cost columns. Costs given since the fit may use others, among the features."""
    amounts = np.zeros((len(sample), width))
    if sample.amounts.shape == amounts.shape:
        amounts[:] = sample.amounts
    known = model.costs.known[:width] if model.costs else []
    for name, column, place in model.schema.inputs if known else ():
        if name in known and column.kind == "number":
            own = sample.features[:, place]
            amounts[:, known.index(name)] = np.ravel(own.toarray() if is_sparse(own) else own)
    return np.nan_to_num(amounts)


def _reasons(workers: Workers[_Case], row: int) -> tuple[list[dict[str, Any]], float]:
    case, mixer = workers.shared, workers.shared.mixer
    backgrounds = np.arange(len(case.pairs), len(mixer.inputs))
    differs = mixer.differences(np.full(len(backgrounds), row), backgrounds)
    sparse = is_sparse(mixer.inputs.features)
    step = 4096 if sparse else max(1, _BLOCK_CELLS // len(mixer.sources[0]))

    def margins(places: Ints, walks: Ints, reached: Ints) -> Floats:
        def choice(rows: Ints, columns: Ints) -> Any:
            return places[walks[rows], columns] < reached[rows]

        if len(walks) > step:
            parts = (slice(start, start + step) for start in range(0, len(walks), step))
            return np.concatenate([margins(places, walks[at], reached[at]) for at in parts])
        same = np.full(len(walks), row)
        mixed = mixer.mixed(same, backgrounds[walks // 2], choice)
        costs = None if case.costs is None else case.costs[same]
        scores = case.model.scores(mixed, costs=costs, n_jobs=workers.cores, **case.terms)
        decided, second = scores[:, case.pairs[row]].astype(np.float64).T
        return np.asarray(decided - second)

    effects, baseline = shapley.effects(margins, differs)
    sizes = np.abs(effects)
    largest = np.argsort(-sizes, kind="stable")
    kept = largest[sizes[largest] > _ROUNDING * (sizes.sum() + abs(baseline))]
    return [{"column": mixer.names[at], "effect": float(effects[at])} for at in kept], baseline
