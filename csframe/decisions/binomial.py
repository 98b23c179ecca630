"""Exact (Clopper-Pearson) one-sided confidence bounds on a binomial rate."""

import math


def upper_bound(events: float, trials: float, confidence: float) -> float:
    """The rate that the true one is at most, with probability `confidence`. No trials give 1.

    >>> round(upper_bound(0, 59, 0.95), 4)
    0.0495
    """
    from scipy.special import betaincinv

    return 1.0 if events >= trials else float(betaincinv(events + 1, trials - events, confidence))


def lower_bound(events: float, trials: float, confidence: float) -> float:
    """The rate that the true one is at least, with probability `confidence`."""
    return 1 - upper_bound(trials - events, trials, confidence)


def trials_needed(limit: float, confidence: float, events: int = 0) -> int:
    """The fewest trials in which that many `events` leave the upper bound within `limit`.

    >>> trials_needed(0.05, 0.95), trials_needed(0.01, 0.95)
    (59, 299)
    """
    from scipy.special import bdtrin

    return math.ceil(float(bdtrin(events, 1 - confidence, limit)) - 1e-7)
