"""`explain`: each column's Shapley value for a decision's margin over the runner-up."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from csframe.core.blocks import row_blocks
from csframe.core.jit import Bools, Floats, Ints
from csframe.core.trees import dense
from csframe.data.table import is_sparse
from csframe.models.explanations import shapley
from csframe.models.explanations.mixing import Mixer, stacked
from csframe.models.fitted import FittedModel
from csframe.models.inputs import Inputs
from csframe.utils.aliases import CapacityLike, CostsLike, PriorsLike, TableLike
from csframe.utils.errors import InputError
from csframe.utils.workers import Workers

_BACKGROUND_ROWS = 64
_MIXED_BLOCK_CELLS = 2**22
_MIXED_SPARSE_ROWS = 4096  # in a block
_NEGLIGIBLE_SHARE = 1e-12  # of a margin; a smaller effect is a rounding error


@dataclass(frozen=True)
class _Batch:
    """What all the rows of one call share.

    The mixer holds the rows to explain, and then the background rows. `pairs`, (n, 2), has each
    row's decision and runner-up.
    """

    model: FittedModel
    mixer: Mixer
    pairs: Ints
    costs: Floats | None
    priors: PriorsLike


def explain(
    model: FittedModel,
    X: TableLike,
    *,
    costs: CostsLike = None,
    priors: PriorsLike = None,
    capacity: CapacityLike = None,
    n_jobs: int | None = None,
) -> pl.DataFrame:
    """`decision`, `runner_up`, `margin`, `baseline` and `reasons` for each row of X.

    Under a `capacity`, a row that found no room for its cheapest action has a negative margin.
    """
    model, costs = model.under(costs, priors)
    inputs, costs = model.inputs(X), None if costs is None else np.asarray(costs)
    made = model.run(inputs, costs=costs, priors=priors, capacity=capacity, n_jobs=n_jobs).actions
    model = model.for_call(costs, priors, capacity)
    if model.charges is not None and np.isfinite(model.charges).sum() < 2:
        model = model.uncapped()  # or the runner-up, of capacity 0, would score minus infinity
    scores = model.scores(inputs, costs=costs, priors=priors, n_jobs=n_jobs)
    rows = np.arange(len(inputs))
    own = scores[rows, made]
    scores[rows, made] = -np.inf
    second = scores.argmax(axis=1)

    found: list[tuple[list[dict[str, Any]], float]] = []
    mixer = Mixer.of(model, inputs)
    if len(inputs):
        mixer = Mixer.of(model, stacked(inputs, _background(model, inputs)))
        batch = _Batch(model, mixer, np.column_stack([made, second]), costs, priors)
        found = Workers(batch, n_jobs).map(_reasons, rows.tolist())
    column = pl.Int64 if all(type(name) is int for name in mixer.names) else pl.String
    reason = pl.Struct({"column": column, "effect": pl.Float64})
    actions = choice_names(model)
    return pl.DataFrame(
        {
            "decision": actions.gather(made),
            "runner_up": actions.gather(second),
            "margin": own - scores[rows, second],
            "baseline": pl.Series([base for _, base in found], dtype=pl.Float64),
            "reasons": pl.Series([one for one, _ in found], dtype=pl.List(reason), strict=False),
        }
    )


def choice_names(model: FittedModel) -> pl.Series:
    """The model's choices. Beside "ask NAME" in one column, a numbered action is text too."""
    names = model.choices.tolist()
    return pl.Series(list(map(str, names)) if model.sources else names)


def _background(model: FittedModel, inputs: Inputs) -> Inputs:
    """The rows to compare with: training rows, or if none were kept a row of missing values."""
    sample = None if model.training is None else model.training.sample
    if model.source and model.training and model.training.source_cells:
        sample = replace(
            model.training.sample, source=model.source.restore(model.training.source_cells)
        )
    if model.reads_source and (sample is None or sample.source is None):
        if len(inputs) < 2:
            raise InputError(
                "this model has kept no training rows to compare a row with, so it compares the"
                " rows of X with each other; explain several at once"
            )
        return inputs[
            np.resize(np.random.default_rng(0).permutation(len(inputs)), _BACKGROUND_ROWS)
        ]
    if sample is None:
        blank = model.schema.blank()
        if is_sparse(inputs.features) and not is_sparse(blank):
            blank = np.zeros_like(blank)
        sample = Inputs(blank, np.empty((1, 0)))[np.zeros(_BACKGROUND_ROWS, np.int64)]
    return replace(sample, amounts=_amounts(model, sample, inputs.amounts.shape[1]))


def _amounts(model: FittedModel, sample: Inputs, width: int) -> Floats:
    """The background rows' cost columns.

    Costs that were given after the fit may use other columns, which are read from the features.
    """
    amounts = np.zeros((len(sample), width))
    if sample.amounts.shape == amounts.shape:
        amounts[:] = sample.amounts
    known = model.costs.known[:width] if model.costs else []
    for name, column, place in model.schema.inputs if known else ():
        if name in known and column.kind == "number":
            own = sample.features[:, place]
            amounts[:, known.index(name)] = dense(own).ravel()
    return np.nan_to_num(amounts)


def _reasons(workers: Workers[_Batch], row: int) -> tuple[list[dict[str, Any]], float]:
    """One row's reasons, the largest first, and its baseline."""
    batch, mixer = workers.shared, workers.shared.mixer
    backgrounds = np.arange(len(batch.pairs), len(mixer.inputs))
    differs = mixer.differences(np.full(len(backgrounds), row), backgrounds)
    sparse = is_sparse(mixer.inputs.features)
    step = _MIXED_SPARSE_ROWS if sparse else max(1, _MIXED_BLOCK_CELLS // len(mixer.sources[0]))

    def margins(places: Ints, walks: Ints, reached: Ints) -> Floats:
        def choice(rows: Ints, columns: Ints) -> Bools:
            return places[walks[rows], columns] < reached[rows]

        if len(walks) > step:
            parts = row_blocks(len(walks), step)
            return np.concatenate([margins(places, walks[at], reached[at]) for at in parts])
        same = np.full(len(walks), row)
        mixed = mixer.mixed(same, backgrounds[walks // 2], choice)
        costs = None if batch.costs is None else batch.costs[same]
        scores = batch.model.scores(mixed, costs=costs, priors=batch.priors, n_jobs=workers.cores)
        decided, second = scores[:, batch.pairs[row]].astype(np.float64).T
        return np.asarray(decided - second)

    effects, baseline = shapley.effects(margins, differs)
    sizes = np.abs(effects)
    largest = np.argsort(-sizes, kind="stable")
    kept = largest[sizes[largest] > _NEGLIGIBLE_SHARE * (sizes.sum() + abs(baseline))]
    return [{"column": mixer.names[at], "effect": float(effects[at])} for at in kept], baseline
