"""Repeated labeling: what a labeler's answer is worth on a fresh row, or on a labeled one.

The unit is a first answer of the present labels' quality. A label's signal runs from 0, for a
guess, to 1, and n labels of mean signal s teach as much as n x s^2 true ones.
docs/audit-and-consensus.md has the formulas.
"""

import math

import numpy as np

from csframe.active.aggregation import Aggregation
from csframe.active.ledger import Labeler, Ledger
from csframe.core.jit import Floats, Ints

_FEW_ANSWERS = 10  # a labeler with fewer is not yet worth checking
_LEAST_SIGNAL = 0.05


def quality(aggregation: Aggregation, labeler: Labeler) -> float:
    """The worth of that labeler's answer on a fresh row: 1 until their accuracy is measured."""
    accuracy = None if labeler is None else aggregation.measured(labeler)
    if accuracy is None:
        return 1.0
    size = aggregation.n_classes
    return (_signal(accuracy, size) / _signal(aggregation.beliefs().max(axis=1).mean(), size)) ** 2


def wanted(aggregation: Aggregation, ledger: Ledger, labeler: Labeler) -> tuple[Ints, Floats]:
    """The labeled rows on which that labeler's opinion would be worth something, and how much."""
    size, rows = aggregation.n_classes, aggregation.rows
    if labeler is None or size < 2 or set(aggregation.labelers) <= {None}:
        return np.empty(0, np.int64), np.empty(0)
    beliefs = aggregation.beliefs()
    usual = aggregation.accuracy[aggregation.votes.labeler].mean()
    right = max(aggregation.measured(labeler) or usual, 1 / size)
    wrong = (1 - right) / (size - 1)
    # Whichever class they name, the consensus is then the likelier of it and the present one.
    sure = beliefs.max(axis=1)
    rise = np.maximum(right * beliefs, wrong * sure[:, None]).sum(axis=1) - sure
    # If it only makes a tie, a third opinion breaks it; the two share what they gain together.
    rise = np.maximum(rise, sure * (1 - sure) * (right - wrong) / 2)
    worth = 2 * rise * size / (size - 1) / _signal(sure.mean(), size)

    own = np.flatnonzero([labeler == name for name in aggregation.labelers])
    named = np.array([name is not None for name in aggregation.labelers])
    free = np.zeros(len(rows), bool)
    free[aggregation.votes.row[named[aggregation.votes.labeler]]] = (
        True  # the user's own are trusted
    )
    free[aggregation.votes.row[np.isin(aggregation.votes.labeler, own)]] = False
    free[free] = [ledger.is_free(row, labeler) for row in rows[free].tolist()]
    worth[_checks(aggregation, ledger, np.flatnonzero(free), labeler)] += 1
    kept = free & (worth > 1e-9)
    return rows[kept], worth[kept]


def _checks(aggregation: Aggregation, ledger: Ledger, free: Ints, labeler: str) -> Ints:
    """Rows to ask again only to learn how accurate people are: the root of each one's answers."""
    votes = aggregation.votes
    alone = free[np.bincount(votes.row)[free] == 1]
    author = votes.labeler[votes.row.searchsorted(alone)]
    out = np.isin(aggregation.rows[votes.row], ledger.pending())
    due = [
        math.isqrt(count) - compared - int(out[votes.labeler == k].sum())
        if count >= _FEW_ANSWERS
        else 0
        for k, (count, compared) in enumerate(
            zip(np.bincount(votes.labeler).tolist(), aggregation.compared.tolist(), strict=True)
        )
    ]
    order = np.random.default_rng(len(votes.row)).permutation(len(alone))
    alone, author = alone[order], author[order]
    picks = [alone[author == k][: max(count, 0)] for k, count in enumerate(due)]
    if labeler in aggregation.labelers:
        picks.append(alone[: max(due[aggregation.labelers.index(labeler)], 0)])
    return np.unique(np.concatenate(picks))


def _signal(accuracy: float, size: int) -> float:
    return max(float(size * accuracy - 1) / max(size - 1, 1), _LEAST_SIGNAL)
