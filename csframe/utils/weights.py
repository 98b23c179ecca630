"""Sample weights in a standard form, so that neither their unit nor their last digits matter."""

import math

import numpy as np

from csframe.core.jit import Floats, Ints

_NEGLIGIBLE_RATIO = 1e-9  # of a weight to the heavy weights of its class
_HEAVY_QUANTILE = 0.9  # not the largest weight, which one outlier would set
_SIGNIFICANT_BITS = 20

WEIGHT_TOLERANCE = 1e-6
"""A relative difference in weight up to this is rounding error, and must change no result."""


def weighted_rows(y: Ints, weights: Floats) -> Ints:
    """The positions of the rows whose weight is neither 0 nor a rounding error away from it."""
    kept = weights > 0
    for label in np.unique(y[kept & (weights < _NEGLIGIBLE_RATIO * weights.max())]):
        own = kept & (y == label)
        heavy = np.quantile(weights[own], _HEAVY_QUANTILE, method="lower")
        kept[own] = weights[own] >= _NEGLIGIBLE_RATIO * heavy
    return np.flatnonzero(kept)


def standardised(weights: Floats) -> Floats:
    """Positive weights divided by their median, rounded to about six significant digits.

    A learner breaks ties by the last bits of its sums, so without the rounding the same weights in
    another unit could give another model. Equal weights all become exactly 1.
    """
    fractions, exponents = np.frexp(weights / np.quantile(weights, 0.5, method="lower"))
    steps = math.ldexp(1, _SIGNIFICANT_BITS)
    rounded: Floats = np.ldexp(np.rint(fractions * steps) / steps, exponents)
    return rounded


def are_equal(weights: Floats) -> bool:
    """Whether all the rows weigh the same, but for rounding."""
    return bool(np.ptp(weights) <= WEIGHT_TOLERANCE * weights.min())
