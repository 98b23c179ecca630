"""The constant baseline: the cheapest way to decide without looking at the features."""

import numpy as np

from csframe.core.jit import Floats


def baseline(costs: Floats, weights: Floats, caps: Floats | None = None) -> Floats:
    """The share of rows that each action gets from the constant baseline.

    The action of least mean cost gets every row. If `caps` limits its share, the next cheapest gets
    the rest, and so on, with the rows picked at random. `costs` is (rows, actions), and `costs @
    shares` is the baseline's expected cost on each row.
    """
    shares, left = np.zeros(costs.shape[1]), 1.0
    for action in np.argsort(weights @ costs, kind="stable"):
        shares[action] = left if caps is None else min(left, caps[action])
        left -= shares[action]
    return shares
