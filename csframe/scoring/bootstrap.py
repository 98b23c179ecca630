"""Confidence intervals for a mean cost."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from csframe.checks.errors import InputError, whole_number
from csframe.core.jit import Floats, Ints
from csframe.costs.priced import PricedRows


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
        totals = values * weights
        if groups is not None:
            member = np.unique(groups, return_inverse=True)[1]
            totals, weights = np.bincount(member, totals), np.bincount(member, weights)
        # Equal units are drawn as one cell, so that a matrix's few values take no time.
        units = np.column_stack([totals, weights])[weights > 0]
        cells, counts = np.unique(units, axis=0, return_counts=True)

        def resample(rng: np.random.Generator) -> float:
            total, weight = rng.multinomial(len(units), counts / len(units)) @ cells
            return float(total / weight)

        return self._around(float(totals.sum() / weights.sum()), resample)

    def cost(self, rows: PricedRows, decisions: Ints, groups: Any = None) -> Interval:
        """The mean cost. Under a plain matrix it resamples the confusion matrix, smoothed."""
        paid = rows.paid(decisions)
        if rows.table is None or rows.table.terms or np.ptp(rows.weights) > 0 or groups is not None:
            return self.mean(paid, rows.weights, groups)
        cells = rows.table.constant.ravel()
        counts = np.bincount(rows.y * len(rows.actions) + decisions, minlength=len(cells))
        shares = counts + min(0.1, 1 / len(cells))  # never more than one imagined row in all

        def resample(rng: np.random.Generator) -> float:
            return float(rng.multinomial(len(paid), shares / shares.sum()) @ cells / len(paid))

        return self._around(rows.mean(paid), resample)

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
