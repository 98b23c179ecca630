"""Percentile bootstrap intervals for a mean cost."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from csframe.core.decisions import undominated
from csframe.core.jit import Floats, Ints
from csframe.costs.rows import RowCosts
from csframe.metrics.interval import Interval
from csframe.metrics.means import paired_interval
from csframe.utils.errors import InputError, whole_number
from csframe.utils.weights import are_equal


@dataclass(frozen=True)
class Bootstrap:
    """The settings of a percentile bootstrap, and the intervals that it gives."""

    confidence: float = 0.95
    n_resamples: int = 1000
    random_state: int | np.random.Generator | None = 0

    def mean(self, values: Floats, weights: Floats) -> Interval:
        """The weighted mean of `values`, resampling the rows."""
        return self._ratio_of_sums(values * weights, weights)

    def difference(self, differences: Floats, weights: Floats) -> Interval:
        """The mean of paired `differences`.

        The percentile interval is too short where they are skewed, so it is widened to cover the
        skewness-corrected one.
        """
        found = self.mean(differences, weights)
        corrected = paired_interval(differences, weights, confidence=self.confidence)
        low, high = min(found.low, corrected.low), max(found.high, corrected.high)
        return Interval(found.estimate, low, high)

    def cost(self, rows: RowCosts, decisions: Ints) -> Interval:
        """The mean cost of `decisions`, which are positions in `rows.actions`.

        Under a matrix of plain numbers it resamples the confusion matrix. Each cell gets a
        pseudo-count, so that a mistake that never occurred still widens the interval. An action
        that is dominated and was never taken gets none.
        """
        paid = rows.paid(decisions)
        if rows.table is None or rows.table.terms:
            return self.mean(paid, rows.weights)
        kept, matrix = rows.weights > 0, rows.table.constant
        weights, taken = rows.weights[kept], np.bincount(decisions[kept], minlength=matrix.shape[1])
        possible = taken > 0
        if not possible.all():
            possible |= undominated(matrix)
        cells = matrix[:, possible].ravel()
        pseudo_count = min(0.1, 1 / len(cells))  # rows added to each cell, at most 1 in all
        if not are_equal(weights):
            return self._ratio_of_sums(paid * rows.weights, rows.weights, cells, pseudo_count)
        counts = np.bincount((rows.y * len(taken) + decisions)[kept], minlength=matrix.size)
        shares = counts.reshape(matrix.shape)[:, possible].ravel() + pseudo_count

        def resample(rng: np.random.Generator) -> float:
            drawn = rng.multinomial(len(weights), shares / shares.sum())
            return float(drawn @ cells / len(weights))

        return self._percentiles(rows.mean(paid), resample)

    def _ratio_of_sums(
        self,
        totals: Floats,
        weights: Floats,
        unseen: Floats | None = None,
        pseudo_count: float = 0.0,
    ) -> Interval:
        """The sum of `totals` over the sum of `weights`, resampling the rows.

        Each value in `unseen` is drawn as if `pseudo_count` units of mean weight had it.
        """
        # Equal units share one cell of a multinomial, which is fast where costs take few values.
        units = np.column_stack([totals, weights])[weights > 0]
        cells, counts = np.unique(units, axis=0, return_counts=True)
        shares = counts.astype(float)
        if unseen is not None:
            values, repeats = np.unique(unseen, return_counts=True)
            extra = np.column_stack([values, np.ones(len(values))]) * units[:, 1].mean()
            cells, shares = np.vstack([cells, extra]), np.append(shares, pseudo_count * repeats)
        shares /= shares.sum()

        def resample(rng: np.random.Generator) -> float:
            total, weight = rng.multinomial(len(units), shares) @ cells
            return float(total / weight)

        return self._percentiles(float(totals.sum() / weights.sum()), resample)

    def _percentiles(
        self, estimate: float, resample: Callable[[np.random.Generator], float]
    ) -> Interval:
        """The central quantiles of repeated calls to `resample`, widened to hold `estimate`."""
        if not 0 < self.confidence < 1:
            raise InputError(
                f"confidence must lie between 0 and 1, such as 0.95, not {self.confidence!r}"
            )
        rng = np.random.default_rng(self.random_state)
        draws = [resample(rng) for _ in range(whole_number("n_resamples", self.n_resamples))]
        low, high = np.quantile(draws, [(1 - self.confidence) / 2, (1 + self.confidence) / 2])
        return Interval(estimate, min(float(low), estimate), max(float(high), estimate))
