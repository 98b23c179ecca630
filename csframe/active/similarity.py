"""Distances between rows, from their features alone."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from csframe.core import row_blocks
from csframe.core.distances import squared_distances
from csframe.core.jit import Floats, Ints
from csframe.core.trees import BLOCK_CELLS, Matrix
from csframe.protocols import Data, Space
from csframe.protocols.space import distance_cache


@dataclass(frozen=True)
class Points:
    """Rows as points, with one matrix for each part of their `Space`, such as a table or a text.

    The squared distance between two points is the mean of that in each part.
    """

    data: Data
    rows: Ints

    @classmethod
    def of(cls, data: Data, rows: Ints) -> "Points":
        return cls(data, np.asarray(rows, np.int64))

    @cached_property
    def parts(self) -> list[Matrix]:
        return Space.points(self.data, self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, at: Ints | slice) -> "Points":
        return Points(self.data, self.rows[at])

    def distances(self, others: "Points") -> Floats:
        """The squared distance from each point to each of the `others`."""
        if cache := distance_cache(self.data):
            total, *rest = cache.distances(self.rows, others.rows)
        else:
            total, *rest = map(squared_distances, self.parts, others.parts)
        return sum(rest, total) / (1 + len(rest)) if rest else total

    def nearest(self, others: "Points") -> Floats:
        """Each point's squared distance from the nearest of the `others`; without any, infinity."""
        nearest = np.full(len(self), np.inf)
        if len(others):
            for block in row_blocks(len(others), BLOCK_CELLS // len(self)):
                nearest = np.minimum(nearest, self.distances(others[block]).min(axis=1))
        return nearest

    def neighbor_distance(self) -> float:
        """The squared distance within which about one pair of points in ten lies."""
        some = self[:: max(1, len(self) // 200)]
        distances = some.distances(some)
        apart = distances[distances > 1e-5]
        return float(np.quantile(apart, 0.1)) if len(apart) else 1.0
