"""The old home of `LogProbabilities`, until its last users have moved."""

from csframe.active.export import LogProbabilities

__all__ = ["LogProbabilities"]
