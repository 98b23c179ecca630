"""The best that can be done without a model."""

import numpy as np

from csframe.core.jit import Floats


def baseline(costs: Floats, weights: Floats, caps: Floats | None = None) -> Floats:
    """The share of rows, picked blindly, to give each action; `costs @ shares` is what that costs.

    It is all for the action of least mean cost, unless that has a cap on its share.
    """
    shares, left = np.zeros(costs.shape[1]), 1.0
    for action in np.argsort(weights @ costs, kind="stable"):
        shares[action] = left if caps is None else min(left, caps[action])
        left -= shares[action]
    return shares
