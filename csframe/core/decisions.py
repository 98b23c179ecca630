"""Expected costs and the Bayes decision.

`matrices` has shape (1, K, A) when all rows share a cost matrix, and (n, K, A) otherwise: a row
for each of K classes, and a column for each of A actions.
"""

import numpy as np

from csframe.core.jit import Bools, Floats, Ints, kernel

# Two expected costs are tied if they differ by less than this share of the terms that were summed
# to get them. That covers rounding, so a change of unit cannot part them.
TIE = 1e-13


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
def cheapest(expected: Floats, probabilities: Floats, matrices: Floats | None = None) -> Ints:
    """The action of least expected cost. Where A is K, a tie goes to the likeliest class.

    Whether two actions are tied depends on their own costs alone. Given the `matrices`, a tie is
    also found where profits and losses have cancelled.
    """
    n_actions, n_classes = expected.shape[1], probabilities.shape[1]
    decisions = np.empty(len(expected), np.int64)
    for n in range(len(expected)):
        lowest = 0
        for k in range(1, n_actions):
            if expected[n, k] < expected[n, lowest]:
                lowest = k
        best = lowest
        for k in range(n_actions):
            preferred = k < best
            if n_actions == n_classes and probabilities[n, k] != probabilities[n, best]:
                preferred = probabilities[n, k] > probabilities[n, best]
            if not preferred:
                continue
            size = abs(expected[n, lowest])
            if matrices is not None:
                at = n if len(matrices) > 1 else 0
                for actual in range(n_classes):
                    both = abs(matrices[at, actual, k]) + abs(matrices[at, actual, lowest])
                    size += probabilities[n, actual] * both
            if expected[n, k] - expected[n, lowest] <= TIE * size:
                best = k
        decisions[n] = best
    return decisions


def paid(costs: Floats, actions: Ints, y: Ints | None = None) -> Floats:
    """The cost of the action taken on each row.

    `costs` is (n, A): what each action costs on each row. If the true classes `y` are given, it is
    a stack of cost matrices instead, (1, K, A) or (n, K, A).
    """
    rows = np.arange(len(actions))
    if y is None:
        return costs[rows, actions]
    return costs[rows if len(costs) > 1 else 0, y, actions]


def undominated(matrices: Floats) -> Bools:
    """False for each action that another beats somewhere, and matches or beats everywhere else."""
    cells = matrices.reshape(-1, matrices.shape[-1])
    kept, totals = np.ones(cells.shape[1], bool), cells.sum(axis=0)
    for action in range(len(kept)):
        rivals = cells[:, totals < totals[action]]
        kept[action] = not (rivals <= cells[:, [action]]).all(axis=0).any()
    return kept


def margin_ratio(expected_regret: Floats) -> Floats:
    """The lowest expected regret over the second lowest: 1 is a tie, and so is 0/0."""
    lowest, second = np.partition(expected_regret, 1, axis=1)[:, :2].T
    ratio: Floats = np.divide(lowest, second, out=np.ones_like(lowest), where=second > 0)
    return ratio
