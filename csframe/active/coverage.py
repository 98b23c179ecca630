"""Uncertainty coverage, as in UHerding: how many uncertain rows resemble a candidate."""

import numpy as np

from csframe.active.similarity import Points
from csframe.core.jit import Floats, Ints
from csframe.core.selection import coverage_gain
from csframe.protocols import Data

# A shortlist is replaced when its best gain falls to this share of its first.
_MIN_GAIN_SHARE = 0.02


class Coverage:
    """A facility-location objective: the weighted `targets`' similarity to their nearest label.

    A candidate's gain is how much its label would raise that sum. The `candidates` come best first,
    and only a shortlist of `length` of them is measured at a time.
    """

    def __init__(
        self,
        data: Data,
        targets: Ints,
        weights: Floats,
        candidates: Ints,
        length: int,
        labeled: Ints,
    ) -> None:
        self._data, self._weights = data, weights
        self._targets = Points.of(data, targets)
        self._candidates, self._length = candidates, length
        self._covered = np.zeros(len(targets))
        self._cover(labeled)
        self._shortlist(0)

    def gains(self) -> Floats:
        """What each candidate would add: NaN for those that have not been measured yet."""
        gains = np.full(len(self._candidates), np.nan)
        gains[: self._start] = 0
        gains[self._start : self._start + self._length] = self._gains
        return gains

    def add(self, rows: Ints) -> None:
        """Count these rows as labeled."""
        self._cover(rows)
        self._gains = coverage_gain(self._similarity, self._covered, self._weights)
        following = self._start + self._length
        if self._gains.max() <= _MIN_GAIN_SHARE * self._first and following < len(self._candidates):
            self._shortlist(following)

    def _cover(self, rows: Ints) -> None:
        nearest = self._targets.nearest(Points.of(self._data, rows))
        self._covered = np.maximum(self._covered, _similarity(nearest))

    def _shortlist(self, start: int) -> None:
        listed = Points.of(self._data, self._candidates[start : start + self._length])
        self._similarity = _similarity(self._targets.distances(listed))
        self._gains = coverage_gain(self._similarity, self._covered, self._weights)
        self._start, self._first = start, self._gains.max()


def _similarity(squared_distances: Floats) -> Floats:
    """1 for a copy, and 0 for unrelated rows. For rows of length 1, it is their cosine squared."""
    similarity: Floats = np.maximum(1 - squared_distances / 2, 0) ** 2
    return similarity
