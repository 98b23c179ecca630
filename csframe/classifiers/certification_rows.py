"""Choose the rows on which guarantees are certified. No model sees them, before or after.

A binomial bound needs independent draws from the rows that the promise is about. Weighted or
grouped rows are not that. So one row is drawn from each group, in proportion to its weight, and is
accepted in proportion to the group's total weight (rejection sampling).
"""

import math
from collections.abc import Sequence

import numpy as np

from csframe.core.jit import Bools, Floats, Ints
from csframe.costs.rows import RowCosts
from csframe.decisions.binomial import trials_needed
from csframe.decisions.guarantees import Guarantee
from csframe.utils.errors import InputError
from csframe.utils.weights import WEIGHT_TOLERANCE

# The more mistakes the held-out rows may show, the more of a limit can be used: about half with 3,
# 70% with 16, and 90% with 200. But those rows are lost to training.
_FEW_EVENTS, _SOME_EVENTS, _PLENTY_OF_EVENTS = 3, 16, 200
_USUAL_SHARE, _LARGE_SHARE = 0.3, 0.5
_MIN_TRAINING_ROWS = 200  # of a rate's own rows, for more than `_LARGE_SHARE` to be held out
_DECIDED_SHARE = 0.5  # a guess at the share of rows that get a class, under `max_error`


def hold_out(
    guarantees: Sequence[Guarantee], rows: RowCosts, weights: Floats, groups: Ints, seed: int
) -> tuple[Bools, list[Bools]]:
    """The rows to keep out of training, and among them each guarantee's independent sample.

    `weights` describe the rows that the rates are promised for. `groups` are numbered from 0.
    """
    rng = np.random.default_rng([seed, len(guarantees)])
    group_order = rng.permutation(groups.max() + 1)[groups]
    samples, last = [], 0
    for one in guarantees:
        own = weights * one.masks(rows.classes, rows.actions)[0][rows.y].any(axis=1)
        samples.append(sample := _independent(own, groups, rng))
        wanted = _rows_to_hold(one, int(sample.sum()), int((own > 0).sum()), len(guarantees))
        last = max(last, np.sort(group_order[sample])[wanted - 1])
    held = (group_order <= last) & (np.bincount(groups, weights)[groups] > 0)
    return held, [sample & held for sample in samples]


def _independent(weights: Floats, groups: Ints, rng: np.random.Generator) -> Bools:
    """At most one row of each group, such that those chosen are distributed as the weights are."""
    rows, chosen = np.flatnonzero(weights), np.zeros(len(weights), bool)
    if len(rows):
        rows = rows[np.argsort(rng.exponential(size=len(rows)) / weights[rows])]
        rows = rows[np.unique(groups[rows], return_index=True)[1]]
        totals = np.bincount(groups, weights)[groups[rows]]
        chosen[rows] = rng.random(len(rows)) * totals.max() <= totals * (1 + WEIGHT_TOLERANCE)
    return chosen


def _rows_to_hold(guarantee: Guarantee, count: int, given: int, n_guarantees: int) -> int:
    """How many of `count` independent rows to hold out. The user gave `given` such rows."""

    def enough_for(events: int) -> float:
        share = _DECIDED_SHARE if guarantee.limits_errors else 1.0
        return trials_needed(guarantee.limit, guarantee.confidence, events) / share

    least = trials_needed(guarantee.limit, guarantee.confidence)
    needed = min(math.ceil(least / _LARGE_SHARE), least + _MIN_TRAINING_ROWS)
    if count < needed:
        kind = "rows" if guarantee.limits_errors else f"rows of the class {guarantee.actual!r}"
        there = f"there are {count:,}"
        if count < given:
            there = f"with their groups, copies or uneven weights the {given:,} count as {count:,}"
        raise InputError(
            f"to guarantee that {guarantee.description}, at a confidence of"
            f" {guarantee.confidence:g}, takes {needed:,} {kind}: {least:,} to hold out, and the"
            f" rest to learn from. But {there}; add rows, raise the limit or lower the confidence"
        )
    # The test stops at the first of several rates to fail, so each then needs a tighter bound. So
    # does an error rate, which no surcharge brings near 0: even its first test may fail by chance.
    some = _SOME_EVENTS * (2 if n_guarantees > 1 or guarantee.limits_errors else 1)
    options = (
        min(enough_for(_PLENTY_OF_EVENTS), _USUAL_SHARE * count),
        min(enough_for(some), _LARGE_SHARE * count),
        min(enough_for(_FEW_EVENTS), count - _MIN_TRAINING_ROWS),
    )
    return max(least, int(max(options)))
