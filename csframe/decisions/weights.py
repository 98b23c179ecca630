"""When a difference between row weights is too small to change a result."""

import numpy as np

from csframe.core.jit import Floats

NEGLIGIBLE = 1e-6  # of a weight


def are_equal(weights: Floats) -> bool:
    """Whether all the rows weigh the same, but for rounding."""
    return bool(np.ptp(weights) <= NEGLIGIBLE * weights.min())
