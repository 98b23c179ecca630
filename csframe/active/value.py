"""The default query strategy: what a label would save on each future decision, for its price.

Uncertainty coverage ranks the rows: the best is uncertain, resembles many other uncertain rows, and
resembles no labeled one. A learning curve then says how much money the best label saves.
docs/labeling-mathematics.md has the formulas.
"""

from dataclasses import replace

import numpy as np

from csframe.active.coverage import Coverage
from csframe.active.curve import LearningCurve
from csframe.active.rules import Explore, per_price, probabilities
from csframe.core.decisions import expected_cost, margin_ratio
from csframe.core.jit import Floats, Ints
from csframe.protocols import Appraisal, Situation, Space

# The shortlist and the rows that it is to cover are each a third of the candidates, within these.
_MIN_SHORTLIST_ROWS, _MIN_TARGET_ROWS, _MAX_SHORTLIST_ROWS = 200, 500, 1_000
_MAX_SCORED_TEXT_ROWS = 3_000  # texts and vectors are slow to score: each meets every label
_MAX_COVERING_LABELS = 4_000
_TYPICAL_LABELS_FIRST = 10  # if that many typical rows are all of one class, outliers are tried
_NEGLIGIBLE_REGRET_SHARE = 0.1  # a regret under this share of the mean hardly matters
_UNMEASURED_COVERAGE_SHARE = 1e-3  # of the best, assumed for a row that is off the shortlist


class Value:
    """Ask for the rows whose labels save the most for their price, and stop when none pays."""

    stops = True
    starts = True

    def appraise(self, situation: Situation) -> Appraisal:
        counts, prices = np.bincount(situation.y), situation.prices
        started = np.count_nonzero(counts) > 1
        if not started and len(situation.y) >= _TYPICAL_LABELS_FIRST:
            return _exploring(situation)

        # The Good-Turing estimate: the share of labels that are alone in their class is about the
        # probability that a row's class is unseen. The model is trusted that much less.
        trust = 1 - np.sum(counts == 1) / len(situation.y) if started else 0.0
        uncertainty = _uncertainty(situation, trust)
        length = min(len(prices) // 3, _MAX_SHORTLIST_ROWS) if started else _MAX_SHORTLIST_ROWS
        order = situation.rng.permutation(len(prices))
        targets = order[
            np.argsort(-uncertainty[order], kind="stable")[: max(length, _MIN_TARGET_ROWS)]
        ]
        order = order[np.argsort(-per_price(uncertainty, prices)[order], kind="stable")]
        coverage = Coverage(
            situation.data,
            situation.candidates[targets],
            uncertainty[targets],
            situation.candidates[order],
            max(length, _MIN_SHORTLIST_ROWS),
            situation.rng.permutation(situation.labeled)[:_MAX_COVERING_LABELS],
        )
        places = np.argsort(order)

        def worth(unmeasured: float) -> Floats:
            gains = coverage.gains()[places]
            shares = np.nan_to_num(gains / (np.nanmax(gains) or 1.0), nan=unmeasured)
            tempered: Floats = uncertainty * np.sqrt(shares + 1e-12)
            return tempered

        def revise(rows: Ints) -> Floats:
            coverage.add(rows)
            return per_price(worth(_UNMEASURED_COVERAGE_SHARE), prices)

        gains = None
        if started:
            relative = worth(0.25)
            gains = relative / relative.max() * LearningCurve.of(situation).gain()
        return Appraisal(per_price(worth(_UNMEASURED_COVERAGE_SHARE), prices), gains, revise=revise)


def _exploring(situation: Situation) -> Appraisal:
    """Look for a second class among outliers, for as long as the one that is missing may pay."""
    appraisal = Explore().appraise(situation)
    gains = np.full(len(situation.prices), LearningCurve.of(situation).gain())
    return replace(appraisal, gains=gains)


def _uncertainty(situation: Situation, trust: float) -> Floats:
    """For each candidate, its stake times the sum of two margins of uncertainty, scaled to 1.

    One margin is how nearly the two best actions tie, and the other how nearly the two likeliest
    classes do. Under skewed costs the first alone picks rows that seldom show the rare class, and
    so teach little. The stake is the best action's regret under uniform class probabilities. With a
    `trust` of 0 in the model, only the stake counts.
    """
    candidates = situation.candidates
    scored = np.arange(len(candidates))
    if len(scored) > _MAX_SCORED_TEXT_ROWS and not Space.of(situation.data).is_table:
        cheapest = np.flatnonzero(situation.prices < np.quantile(situation.prices, 0.1))
        scored = np.union1d(
            situation.rng.choice(scored, _MAX_SCORED_TEXT_ROWS, replace=False), cheapest
        )
    of_classes = probabilities(situation, candidates[scored])
    matrices = situation.matrices(candidates[scored])
    expected = expected_cost(of_classes, _distinct_actions(matrices))
    stakes = matrices.mean(axis=1).min(axis=1)
    # Two actions that cost the same on a row tie, even where there is nothing to regret.
    regret = expected.min(axis=1)
    matters = regret / (regret + _NEGLIGIBLE_REGRET_SHARE * (regret.mean() or 1.0))
    second, first = np.partition(of_classes, -2, axis=1)[:, -2:].T
    by_action = stakes * (matters * margin_ratio(expected) ** 2) ** trust
    by_class = stakes * (second / first) ** trust
    scores = by_action / (by_action.max() or 1.0) + by_class / (by_class.max() or 1.0)
    uncertainty = np.full(len(candidates), np.quantile(scores, 0.25))
    uncertainty[scored] = scores
    shares: Floats = uncertainty / (uncertainty.max() or 1.0) + 1e-100
    return shares


def _distinct_actions(matrices: Floats) -> Floats:
    """A cost matrix that all rows share, less the actions that repeat another's costs."""
    if len(matrices) == 1:
        distinct = np.unique(matrices, axis=2)
        return distinct if distinct.shape[2] > 1 else matrices
    return matrices
