"""The result of every estimate that has a confidence interval."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Interval:
    """An estimate, and the bounds of its confidence interval."""

    estimate: float
    low: float
    high: float
