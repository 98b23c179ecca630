"""The weighted binary problems to which cost-sensitive classification is reduced.

`costs` is (n, A): what each action costs on each row. The methods follow Hsuan-Tien Lin, "A Simple
Algorithm for Cost-Sensitive Classification" (2008); docs/mathematics.md defines them.
"""

import numpy as np

from csframe.core.jit import Floats, Ints, kernel


@kernel
def pair_weights(costs: Floats, i: int, j: int) -> tuple[Ints, Ints, Floats]:
    """The binary problem of cost-sensitive one-versus-one (CSOVO) for the actions i and j.

    It returns the rows on which the two costs differ, their labels (1 where j is cheaper), and
    their weights, which are the absolute differences in cost.
    """
    rows = np.empty(len(costs), np.int64)
    labels = np.empty(len(costs), np.int8)
    weights = np.empty(len(costs))
    count = 0
    for n in range(len(costs)):
        saving = np.float64(costs[n, i]) - np.float64(costs[n, j])
        rows[count], labels[count], weights[count] = n, saving > 0, abs(saving)
        count += int(saving != 0)
    return rows[:count], labels[:count], weights[:count]


@kernel
def wap_values(costs: Floats) -> Floats:
    """Transform the costs so that CSOVO on the result is weighted all-pairs (WAP).

    Each row's costs are sorted, and each increase is divided by the number of actions below it.
    """
    values = np.zeros_like(costs)
    for n in range(len(costs)):
        order = np.argsort(costs[n])
        for m in range(1, len(order)):
            step = costs[n, order[m]] - costs[n, order[m - 1]]
            values[n, order[m]] = values[n, order[m - 1]] + step / m
    return values


def csova_weights(costs: Floats, k: int) -> Floats:
    """The binary problem of cost-sensitive one-versus-all (CSOVA) for the action k.

    It returns (n, 2): each row's weight as a negative example, and its weight as a positive one.
    """
    return np.column_stack([costs[:, k] - costs.min(axis=1), costs.max(axis=1) - costs[:, k]])


def thin(weights: Floats, target: int, draws: Floats) -> Floats:
    """Importance-sample about `target` rows: new weights, which equal the old in expectation.

    A dropped row gets weight 0. A row is kept with probability proportional to its weight, so the
    heaviest rows, whose loss would add the most noise, are always kept. `draws` holds a uniform
    random number in [0, 1) for each row.
    """
    floor = weights.sum() / target
    thinned: Floats = np.where(draws * floor < weights, np.maximum(weights, floor), 0.0)
    return thinned
