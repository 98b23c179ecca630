"""Find dominated actions and prohibitive costs among the regrets of the training rows, (n, A)."""

import numpy as np

from csframe.core.jit import Floats, Ints

PROHIBITIVE_RATIO = 999.0  # the least ratio of a prohibitive regret to the next lower one
_MIN_ORDINARY_SHARE = 0.05  # of the positive regrets; fewer are taken for rounding errors
_SCREENING_ROWS = 100


def undominated(regrets: Floats) -> Ints:
    """The actions that no other dominates, by being sometimes cheaper and never more expensive."""
    kept, first = np.ones(regrets.shape[1], bool), regrets[:_SCREENING_ROWS]
    for action, column in enumerate(regrets.T):
        rivals = np.flatnonzero((first <= first[:, [action]]).all(axis=0))
        kept[action] = not any(
            (other <= column).all() and (other < column).any()
            for other in (regrets[:, rival] for rival in rivals if rival != action)
        )
    return np.flatnonzero(kept)


def largest_ordinary(regrets: Floats, actions: Ints) -> float | None:
    """The largest regret of `actions` that is not prohibitive, or None if none is prohibitive.

    A regret is prohibitive if it lies above a wide gap, and one such mistake costs more than the
    worst ordinary mistake on every row together. Lowering it then changes no best fit.
    """
    if regrets.max() < PROHIBITIVE_RATIO * regrets.min(where=regrets > 0, initial=np.inf):
        return None
    regrets = regrets[:, actions]
    ranked = np.sort(regrets[regrets > 0])
    for at in np.flatnonzero(ranked[1:] > PROHIBITIVE_RATIO * ranked[:-1]):
        worst = regrets.max(axis=1, where=regrets <= ranked[at], initial=0)
        if at + 1 >= _MIN_ORDINARY_SHARE * len(ranked) and ranked[at + 1] > worst.sum():
            return float(ranked[at])
    return None
