"""What one more label would cover."""

import numpy as np

from csframe.core.jit import Floats, kernel


@kernel
def coverage_gain(similarity: Floats, covered: Floats, weights: Floats) -> Floats:
    """For each candidate, the weighted sum of what it would add to the cover of some rows.

    `similarity` is (rows, candidates). A row is `covered` as far as it resembles a labeled one.
    """
    gains = np.zeros(similarity.shape[1])
    for row in range(len(similarity)):
        for candidate in range(len(gains)):
            gains[candidate] += weights[row] * max(similarity[row, candidate] - covered[row], 0.0)
    return gains
