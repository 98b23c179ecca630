"""The weighted binary problems that reductions pose."""

import numpy as np

from csframe.core.jit import Floats, Ints, kernel


@kernel
def pair_weights(costs: Floats, i: int, j: int) -> tuple[Ints, Ints, Floats]:
    """CSOVO's problem for classes i and j: its rows, labels (1 where j is cheaper) and weights."""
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
    """The values on which CSOVO becomes WAP: each step up is divided by the classes below it."""
    values = np.zeros_like(costs)
    for n in range(len(costs)):
        order = np.argsort(costs[n])
        for m in range(1, len(order)):
            step = costs[n, order[m]] - costs[n, order[m - 1]]
            values[n, order[m]] = values[n, order[m - 1]] + step / m
    return values


def csova_weights(costs: Floats, k: int) -> Floats:
    """CSOVA's problem for class k: each row's weight as a negative and as a positive, (n, 2)."""
    return np.column_stack([costs[:, k] - costs.min(axis=1), costs.max(axis=1) - costs[:, k]])


def thin(weights: Floats, target: int, draws: Floats) -> Floats:
    """New weights that are non-zero on about `target` rows and equal the old in expectation.

    A row is kept with a chance in proportion to its weight, so the heavy rows, whose loss would
    add the most noise, always stay. `draws` are uniform on [0, 1).
    """
    floor = weights.sum() / target
    thinned: Floats = np.where(draws * floor < weights, np.maximum(weights, floor), 0.0)
    return thinned
