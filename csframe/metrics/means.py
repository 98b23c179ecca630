"""Confidence intervals for means of skewed, heavy-tailed values, in closed form.

Most rows cost nothing and a few cost a great deal, so the usual intervals (Student's t, the
percentile bootstrap) are too short on the side of the long tail. The interval here covers both
Student's t interval and Hall's skewness-corrected one (1992, "On the removal of skewness by
transformation"), with fewer degrees of freedom where a few rows make up most of the variance.
benchmarks/evidence.py measures its coverage.
"""

from dataclasses import dataclass, replace

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.metrics.interval import Interval

# Added to Satterthwaite's degrees of freedom, which alone would make the interval too wide.
_EXTRA_DEGREES_OF_FREEDOM = 10
# With fewer groups, they may agree by chance, so the interval also covers that of single rows.
_MIN_GROUPS_FOR_THEIR_OWN_INTERVAL = 30
# With fewer unequal pairs, not even an exact sign test can tell two models apart at 95%.
_MIN_UNEQUAL_PAIRS = 6


@dataclass(frozen=True)
class Means:
    """The weighted mean of each segment of some rows, with what its interval is made from.

    `error` is the standard error, and `skewness` that of the mean itself. `size` is the effective
    number of independent rows or groups (Kish's), and `weight` their total weight. A segment with
    no weight has the estimate NaN. `ungrouped` is the same without groups, if there are any.
    """

    estimate: Floats
    error: Floats
    skewness: Floats
    freedom: Floats
    size: Floats
    weight: Floats
    ungrouped: "Means | None" = None

    @classmethod
    def of(
        cls,
        values: Floats,
        weights: Floats,
        groups: Ints | None = None,
        segments: Ints | None = None,
        n_segments: int = 1,
    ) -> "Means":
        """`segments` and `groups` number each row's, from 0. Rows of one group may be dependent."""
        weight = _sums(weights, segments, n_segments)
        with np.errstate(invalid="ignore"):
            estimate = _sums(values * weights, segments, n_segments) / weight
        centers = np.nan_to_num(estimate)
        residuals = (values - (centers[0] if segments is None else centers[segments])) * weights
        by_rows = cls._of_units(estimate, residuals, weights, segments)
        if groups is None:
            return by_rows
        if segments is not None:  # a unit is the part of a group that lies in one segment
            pairs, groups = np.unique(groups * n_segments + segments, return_inverse=True)
            segments = pairs % n_segments
        residuals, weights = (_sums(own, groups, 0) for own in (residuals, weights))
        return replace(cls._of_units(estimate, residuals, weights, segments), ungrouped=by_rows)

    @classmethod
    def _of_units(
        cls, estimate: Floats, residuals: Floats, weights: Floats, segments: Ints | None
    ) -> "Means":
        """From the weighted residual and the weight of each independent row or group."""
        scale = float(np.abs(residuals).max(initial=0)) or 1.0  # keeps fourth powers in range
        scaled = residuals / scale
        squares = scaled * scaled
        second, third, fourth, weight, squared_weight = (
            _sums(values, segments, len(estimate))
            for values in (squares, squares * scaled, squares * squares, weights, weights * weights)
        )
        with np.errstate(invalid="ignore", divide="ignore"):
            size = np.nan_to_num(weight**2 / squared_weight)
            most = np.maximum(size - 1, 1)
            error = scale * np.sqrt(second * (1 + 1 / most)) / weight
            skewness = np.nan_to_num(third / second**1.5, posinf=0, neginf=0)
            satterthwaite = 2 * second**2 / np.maximum(fourth - second**2 / size, 0)
        freedom = np.fmin(most, satterthwaite + _EXTRA_DEGREES_OF_FREEDOM)
        return cls(estimate, error, skewness, freedom, size, weight)

    def bounds(self, confidence: float = 0.95) -> tuple[Floats, Floats]:
        """The low and the high end of each mean's two-sided interval."""
        from scipy.special import stdtrit

        quantile = stdtrit(self.freedom, (1 + confidence) / 2)
        low = self.estimate - self.error * np.maximum(quantile, _hall(quantile, self.skewness))
        high = self.estimate + self.error * np.maximum(quantile, -_hall(-quantile, self.skewness))
        if self.ungrouped is None:
            return low, high
        few, by_rows = self.size < _MIN_GROUPS_FOR_THEIR_OWN_INTERVAL, self.ungrouped
        row_low, row_high = by_rows.bounds(confidence)
        return (
            np.where(few, np.minimum(low, row_low), low),
            np.where(few, np.maximum(high, row_high), high),
        )


def mean_interval(
    values: Floats, weights: Floats, groups: Ints | None = None, confidence: float = 0.95
) -> Interval:
    """The weighted mean of `values`, with its interval."""
    means = Means.of(values, weights, groups)
    low, high = means.bounds(confidence)
    return Interval(float(means.estimate[0]), float(low[0]), float(high[0]))


def paired_interval(
    differences: Floats, weights: Floats, groups: Ints | None = None, confidence: float = 0.95
) -> Interval:
    """The mean difference in cost between two sets of decisions on the same rows.

    If only a few rows differ, the interval holds zero.
    """
    found = mean_interval(differences, weights, groups, confidence)
    if np.count_nonzero(differences * weights) >= _MIN_UNEQUAL_PAIRS:
        return found
    return Interval(found.estimate, min(found.low, 0.0), max(found.high, 0.0))


def wilson_bounds(share: Floats, size: Floats, confidence: float = 0.95) -> tuple[Floats, Floats]:
    """Wilson's score interval for a `share` that was seen among `size` independent rows."""
    from scipy.special import ndtri

    with np.errstate(invalid="ignore", divide="ignore"):
        pull = ndtri((1 + confidence) / 2) ** 2 / size
        half = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        center = share + pull / 2
        return ((center - half) / (1 + pull)).clip(0), ((center + half) / (1 + pull)).clip(0, 1)


def _hall(quantile: Floats, skewness: Floats) -> Floats:
    """The t statistic that Hall's transformation maps to `quantile`.

    It is 3 (root - 1) / skewness, written so that it needs no division by a skewness of 0.
    """
    shifted = quantile - skewness / 6
    root = np.cbrt(1 + skewness * shifted)
    statistic: Floats = 3 * shifted / (root * root + root + 1)
    return statistic


def _sums(values: Floats, segments: Ints | None, n_segments: int) -> Floats:
    if segments is None:
        return np.array([values.sum()], float)
    return np.bincount(segments, values, n_segments).astype(float)
