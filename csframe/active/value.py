"""The default rule: what a label would save on each future decision, for its price.

Two estimates make a gain. Coverage says which labels are worth more than others: those of close
calls that resemble many other close calls, and no labeled row. A learning curve says what the best
is worth. docs/labeling-mathematics.md has the formulas.
"""

import numpy as np

from csframe.active.coverage import Coverage
from csframe.active.curve import LearningCurve, Outlook
from csframe.active.rules import Explore, expected_regret, per_price
from csframe.core.decisions import margin_ratio
from csframe.core.jit import Floats, Ints
from csframe.protocols import Appraisal, Situation, Space

# The shortlist and the rows that it is to cover are a third of the candidates, within bounds.
_FEWEST_LISTED, _FEWEST_TARGETS, _MOST = 200, 500, 1_000
_SCORED = 3_000  # candidates, where there is text or a vector to compare with every label
_MOST_LABELED = 4_000  # that count as cover
_TYPICAL_FIRST = 10  # labels; if they are all of one class, outliers are tried
_SLIGHT = 0.1  # a regret under this share of the mean hardly matters
_UNMEASURED = 1e-3  # the share of the best coverage that a row off the shortlist is ranked by


class Value:
    stops = True
    starts = True

    def appraise(self, situation: Situation) -> Appraisal:
        counts, prices = np.bincount(situation.y), situation.prices
        started = np.count_nonzero(counts) > 1
        if not started and len(situation.y) >= _TYPICAL_FIRST:
            return Explore().appraise(situation)

        # Good and Turing: the share of labels that are alone in their class is about the chance
        # that a row's class is still unseen. So far the model's doubts are not to be trusted.
        trust = 1 - np.sum(counts == 1) / len(situation.y) if started else 0.0
        doubt = _doubt(situation, trust)
        length = min(len(prices) // 3, _MOST) if started else _MOST
        order = situation.rng.permutation(len(prices))
        targets = order[np.argsort(-doubt[order], kind="stable")[: max(length, _FEWEST_TARGETS)]]
        order = order[np.argsort(-per_price(doubt, prices)[order], kind="stable")]
        coverage = Coverage(
            situation.data,
            situation.candidates[targets],
            doubt[targets],
            situation.candidates[order],
            max(length, _FEWEST_LISTED),
            situation.rng.permutation(situation.labeled)[:_MOST_LABELED],
        )
        places = np.argsort(order)

        def worth(unmeasured: float) -> Floats:
            gains = coverage.gains()[places]
            shares = np.nan_to_num(gains / (np.nanmax(gains) or 1.0), nan=unmeasured)
            tempered: Floats = doubt * np.sqrt(shares + 1e-12)
            return tempered

        def revise(rows: Ints) -> Floats:
            coverage.add(rows)
            return per_price(worth(_UNMEASURED), prices)

        gains = None
        if started:
            relative = worth(0.25)
            gains = relative / relative.max() * LearningCurve.of(situation).gain()
        return Appraisal(per_price(worth(_UNMEASURED), prices), gains, revise=revise)


def outlook(
    situation: Situation, price: float, horizon: float, available: int | None = None
) -> Outlook:
    """About how many more labels at that `price` are worth buying, of those `available`."""
    available = len(situation.candidates) if available is None else available
    return LearningCurve.of(situation).outlook(price, horizon, available)


def _doubt(situation: Situation, trust: float) -> Floats:
    """For each candidate, its stake times the closeness of its call.

    The stake is the regret of the best action at even odds. Without `trust` in the model, only
    that is left.
    """
    candidates = situation.candidates
    scored = np.arange(len(candidates))
    if len(scored) > _SCORED and not Space.of(situation.data).is_table:
        cheapest = np.flatnonzero(situation.prices < np.quantile(situation.prices, 0.1))
        scored = np.union1d(situation.rng.choice(scored, _SCORED, replace=False), cheapest)
    expected = expected_regret(situation, candidates[scored])
    stakes = situation.matrices(candidates[scored]).mean(axis=1).min(axis=1)
    # Two actions that cost the same tie on every row, even where there is nothing to regret.
    regret = expected.min(axis=1)
    matters = regret / (regret + _SLIGHT * (regret.mean() or 1.0))
    doubts = stakes * (matters * margin_ratio(expected) ** 2) ** trust
    doubt = np.full(len(candidates), np.quantile(doubts, 0.25))
    doubt[scored] = doubts
    shares: Floats = doubt / (doubt.max() or 1.0) + 1e-100
    return shares
