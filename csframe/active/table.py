"""What is known of each row of the pool: its label, its cheapest action, and how sure those are."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from csframe.active.run import LabelingRun
from csframe.core.jit import Floats, Ints
from csframe.decisions.step import by_probabilities
from csframe.utils.blocks import in_blocks
from csframe.utils.errors import InputError

if TYPE_CHECKING:
    import polars as pl


def table(run: LabelingRun) -> "pl.DataFrame":
    """A frame with one row for each of the pool. `ActiveLearner.table` describes its columns."""
    import polars as pl

    if len(run.classes) == 0:
        raise InputError("no class is known yet: teach a label, or give a labelled cost matrix")
    pool, answers, rows = run.pool, run.answers, np.arange(len(run.pool))
    posterior = run.posterior(rows)
    actions, costs = decisions(run, rows, posterior)
    codes, source = posterior.argmax(axis=1), np.full(len(rows), "model", object)
    codes[answers.rows] = run.label_codes()
    source[answers.rows] = np.where(answers.known, "trusted", "labelers")
    frame = pl.DataFrame(
        {
            "row": rows,
            "label": _series(run.classes).gather(codes),
            "decision": _series(pool.costs.actions).gather(actions),
            "expected_cost": costs,
            "doubt": np.clip(1 - posterior[rows, codes], 0, 1),
            "source": source.astype(str),
        }
    )
    return frame.with_columns(pl.when(pl.col("source") != "model").then("label"))


def decisions(run: LabelingRun, rows: Ints, posterior: Floats) -> tuple[Ints, Floats]:
    """The cheapest action on each row under its `posterior`, and that action's expected cost."""

    def decide(at: slice) -> Floats:
        made = by_probabilities(posterior[at], run.pool.matrices(rows[at]))
        assert made.expected_cost is not None
        costs = np.take_along_axis(made.expected_cost, made.actions[:, None], axis=1)
        return np.column_stack([made.actions, costs])

    actions, costs = in_blocks(decide, len(rows), run.pool.costs.constant.size, None).T
    return actions.astype(np.int64), costs


def _series(names: NDArray[np.generic]) -> "pl.Series":
    """Classes or actions in their own type, or as text where numbers and words mix."""
    import polars as pl

    values = names.tolist()
    mixed = len({isinstance(value, str) for value in values}) > 1
    return pl.Series([*map(str, values)] if mixed else values, strict=False)
