"""Moved to `csframe.utils.weights`."""

from csframe.utils.weights import are_equal

__all__ = ["are_equal"]
