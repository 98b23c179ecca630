"""Expected costs and the Bayes decision rule, which takes the action of least expected cost.

Throughout, there are n rows, K classes and A actions. `matrices` is a stack of cost matrices, each
with a row per true class and a column per action. Its shape is (1, K, A) if all the rows share one
matrix, and (n, K, A) otherwise.
"""

import numpy as np

from csframe.core.jit import Bools, Floats, Ints, kernel

# Two expected costs are tied if they differ by less than this share of the terms summed to get
# them. That covers rounding error, so that changing the unit of the costs changes no decision.
TIE = 1e-13


@kernel
def expected_cost(probabilities: Floats, matrices: Floats) -> Floats:
    """The expected cost of each action on each row, (n, A), given class probabilities (n, K)."""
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
    """The position of each row's action of least `expected` cost.

    A tie goes to the likeliest class if there are as many actions as classes, and otherwise to the
    first action. The tolerance for a tie is relative to the two actions' own costs, so a huge cost
    elsewhere does not widen it. Pass `matrices` to also find ties in which profits and losses
    cancel to nearly zero.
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
    cells = (rows, actions) if y is None else (rows if len(costs) > 1 else 0, y, actions)
    own: Floats = costs[cells]
    return own


def undominated(matrices: Floats) -> Bools:
    """A mask of the actions that are not dominated.

    An action is dominated if another is never more expensive, and sometimes cheaper.
    """
    cells = matrices.reshape(-1, matrices.shape[-1])
    kept, totals = np.ones(cells.shape[1], bool), cells.sum(axis=0)
    for action in range(len(kept)):
        rivals = cells[:, totals < totals[action]]
        kept[action] = not (rivals <= cells[:, [action]]).all(axis=0).any()
    return kept


def margin_ratio(expected_regret: Floats) -> Floats:
    """Each row's lowest expected regret divided by its second lowest.

    This measures how close the decision is: 0 is a clear winner, and 1 is a tie (as is 0/0).
    """
    lowest, second = np.partition(expected_regret, 1, axis=1)[:, :2].T
    ratio: Floats = np.divide(lowest, second, out=np.ones_like(lowest), where=second > 0)
    return ratio
