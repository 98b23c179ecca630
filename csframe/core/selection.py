"""The marginal gain of the facility location objective, for choosing rows to label."""

import numpy as np

from csframe.core.jit import Floats, kernel


@kernel
def coverage_gain(similarity: Floats, covered: Floats, weights: Floats) -> Floats:
    """For each candidate, how much labeling it would raise the rows' weighted total coverage.

    `similarity` is (rows, candidates). `covered` is each row's coverage so far: its similarity to
    the closest labeled row.
    """
    gains = np.zeros(similarity.shape[1])
    for row in range(len(similarity)):
        for candidate in range(len(gains)):
            gains[candidate] += weights[row] * max(similarity[row, candidate] - covered[row], 0.0)
    return gains
