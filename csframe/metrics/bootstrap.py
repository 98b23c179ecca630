"""Confidence intervals for a mean cost."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from csframe.core.decisions import undominated
from csframe.core.jit import Floats, Ints
from csframe.costs.rows import RowCosts
from csframe.decisions.weights import are_equal
from csframe.utils.errors import InputError, whole_number

_MANY_GROUPS = 30  # with fewer, a bootstrap's percentiles lie too close together


@dataclass(frozen=True)
class Interval:
    """An estimate, and the bounds of its confidence interval."""

    estimate: float
    low: float
    high: float


@dataclass(frozen=True)
class Bootstrap:
    confidence: float = 0.95
    n_resamples: int = 1000
    random_state: Any = 0

    def mean(self, values: Floats, weights: Floats, groups: Any = None) -> Interval:
        """Resample the rows, or whole `groups` of them."""
        if groups is None:
            return self._ratio(values * weights, weights)
        member = np.unique(groups, return_inverse=True)[1]
        totals, sizes = np.bincount(member, values * weights), np.bincount(member, weights)
        found, shares = self._ratio(totals, sizes), sizes / sizes.sum()
        if (count := 1 / (shares @ shares)) >= _MANY_GROUPS:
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

    def cost(self, rows: RowCosts, decisions: Ints, groups: Any = None) -> Interval:
        """The mean cost. Under a plain matrix it resamples the confusion matrix, smoothed.

        The smoothing leaves out an action that is dominated and was never taken.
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
        imagined = min(0.1, 1 / len(cells))  # rows in each cell: never more than one in all
        if not are_equal(weights):
            return self._ratio(paid * rows.weights, rows.weights, cells, imagined)
        counts = np.bincount((rows.y * len(taken) + decisions)[kept], minlength=matrix.size)
        shares = counts.reshape(matrix.shape)[:, possible].ravel() + imagined

        def resample(rng: np.random.Generator) -> float:
            drawn = rng.multinomial(len(weights), shares / shares.sum())
            return float(drawn @ cells / len(weights))

        return self._around(rows.mean(paid), resample)

    def _ratio(
        self, totals: Floats, weights: Floats, unseen: Floats | None = None, imagined: float = 0.0
    ) -> Interval:
        """Resample units that each have a total and a weight.

        Each of the values in `unseen` is drawn as if `imagined` units of mean weight had it.
        """
        # Equal units are drawn as one cell, so that a matrix's few values take no time.
        units = np.column_stack([totals, weights])[weights > 0]
        cells, counts = np.unique(units, axis=0, return_counts=True)
        shares = counts.astype(float)
        if unseen is not None:
            values, repeats = np.unique(unseen, return_counts=True)
            extra = np.column_stack([values, np.ones(len(values))]) * units[:, 1].mean()
            cells, shares = np.vstack([cells, extra]), np.append(shares, imagined * repeats)
        shares /= shares.sum()

        def resample(rng: np.random.Generator) -> float:
            total, weight = rng.multinomial(len(units), shares) @ cells
            return float(total / weight)

        return self._around(float(totals.sum() / weights.sum()), resample)

    def _around(
        self, estimate: float, resample: Callable[[np.random.Generator], float]
    ) -> Interval:
        if not 0 < self.confidence < 1:
            raise InputError(
                f"confidence must lie between 0 and 1, such as 0.95, not {self.confidence!r}"
            )
        rng = np.random.default_rng(self.random_state)
        draws = [resample(rng) for _ in range(whole_number("n_resamples", self.n_resamples))]
        low, high = np.quantile(draws, [(1 - self.confidence) / 2, (1 + self.confidence) / 2])
        return Interval(estimate, min(float(low), estimate), max(float(high), estimate))
