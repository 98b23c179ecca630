"""Expected costs and the Bayes decision.

`matrices` has shape (1, K, A) when all rows share a cost matrix, and (n, K, A) otherwise: a row
for each of K classes, and a column for each of A actions.
"""

import numpy as np

from csframe.core.jit import Floats, Ints, kernel

# Costs this close, as a share of their range, are tied: a change of unit must not part them.
TIE = 1e-10


@kernel
def expected_cost(probabilities: Floats, matrices: Floats) -> Floats:
    """The expected cost of each action for each row."""
    n_rows, n_classes = probabilities.shape
    expected = np.zeros((n_rows, matrices.shape[2]))
    for n in range(n_rows):
        matrix = matrices[n if len(matrices) > 1 else 0]
        for actual in range(n_classes):
            for k in range(matrices.shape[2]):
                expected[n, k] += probabilities[n, actual] * matrix[actual, k]
    return expected


@kernel
def cheapest(expected: Floats, probabilities: Floats) -> Ints:
    """The action of least expected cost. Where A is K, a tie goes to the likeliest class."""
    by_class = expected.shape[1] == probabilities.shape[1]
    decisions = np.empty(len(expected), np.int64)
    for n in range(len(expected)):
        lowest = expected[n].min()
        limit = lowest + TIE * (expected[n].max() - lowest) + 1e-14 * abs(lowest)
        best = -1
        for k in range(expected.shape[1]):
            if expected[n, k] <= limit and (
                best < 0 or (by_class and probabilities[n, k] > probabilities[n, best])
            ):
                best = k
        decisions[n] = best
    return decisions


def margin_ratio(expected_regret: Floats) -> Floats:
    """The lowest expected regret over the second lowest: 1 is a tie, and so is 0/0."""
    lowest, second = np.partition(expected_regret, 1, axis=1)[:, :2].T
    ratio: Floats = np.divide(lowest, second, out=np.ones_like(lowest), where=second > 0)
    return ratio
