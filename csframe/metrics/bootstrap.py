"""Percentile bootstrap intervals for a mean cost."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from numpy.typing import NDArray
from csframe.core.decisions import undominated
from csframe.core.jit import Floats, Ints
from csframe.costs.rows import RowCosts
from csframe.decisions.weights import are_equal
from csframe.utils.errors import InputError, whole_number

_MIN_GROUPS_FOR_PERCENTILES = 30  # with fewer, the percentile interval is too narrow


@dataclass(frozen=True)
class Interval:
    """An estimate, and the bounds of its confidence interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Bootstrap:
    """The settings of a percentile bootstrap, and the intervals that it gives."""

    confidence: float = 0.95
    n_resamples: int = 1000
    random_state: int | np.random.Generator | None = 0

    def mean(self, values: Floats, weights: Floats, groups: NDArray[Any] | None = None) -> Interval:
        """The weighted mean of `values`. It resamples rows, or whole `groups` of them."""
        if groups is None:
            return self._ratio_of_sums(values * weights, weights)
        member = np.unique(groups, return_inverse=True)[1]
        totals, sizes = np.bincount(member, values * weights), np.bincount(member, weights)
        found, shares = self._ratio_of_sums(totals, sizes), sizes / sizes.sum()
        if (count := 1 / (shares @ shares)) >= _MIN_GROUPS_FOR_PERCENTILES:
            return found

        # A few groups may agree by chance. So the interval also covers Student's t interval on
        # the cluster-robust standard error, and that of the rows taken one by one.
        from scipy.special import stdtrit

        freedom = max(count - 1, 1)
        error = np.linalg.norm(totals - found.estimate * sizes) / sizes.sum()
        half = stdtrit(freedom, (1 + self.confidence) / 2) * error * np.sqrt(1 + 1 / freedom)
        seen, by_rows = values[weights > 0], self.mean(values, weights)
        low, high = np.clip(found.estimate + np.array([-half, half]), seen.min(), seen.max())
        return Interval(
            found.estimate,
            min(found.low, by_rows.low, float(low)),
            max(found.high, by_rows.high, float(high)),
        )

    def cost(self, rows: RowCosts, decisions: Ints, groups: NDArray[Any] | None = None) -> Interval:
        """The mean cost of `decisions`, which are positions in `rows.actions`.

        Under a matrix of plain numbers it resamples the confusion matrix. Each cell gets a
        pseudo-count, so that a mistake that never occurred still widens the interval. An action
        that is dominated and was never taken gets none.
        """
        paid = rows.paid(decisions)
        if rows.table is None or rows.table.terms or groups is not None:
            return self.mean(paid, rows.weights, groups)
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
        self, totals: Floats, weights: Floats, unseen: Floats | None = None, pseudo_count: float = 0.0
    ) -> Interval:
        """The sum of `totals` over the sum of `weights`, resampling the units (rows or groups).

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
