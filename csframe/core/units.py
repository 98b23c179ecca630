"""Features on a standard scale, for learners whose cuts depend on a feature's unit or origin.

Boosters round to float32, give zero a bin of its own, or take close values for equal.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe.core.jit import Floats
from csframe.core.trees import Matrix, Trees, before_rounding

_SAMPLE = 20_000
_FARTHEST_ORIGIN = 30  # spreads from the median; each doubling costs a bit of float32
_LARGEST = 1e27
_BLOCK_CELLS = 2**18


@dataclass(frozen=True)
class Units:
    """A standardiser: each feature's `center` and `scale`.

    Train on `apply(X)`, then `undo` that in the trees. A negative scale reverses a feature's order.
    """

    center: Floats
    scale: Floats

    @classmethod
    def of(cls, data: Any) -> "Units":
        """For a task's `data`. Category codes stay as they are, as do sparse zeros."""
        units: Units = data.share("units", lambda: cls._fit(data.X, list(data.categorical)))
        return units

    @classmethod
    def _fit(cls, X: Matrix, categorical: list[int]) -> "Units":
        center, scale = np.zeros(X.shape[1]), np.zeros(X.shape[1])
        if isinstance(X, np.ndarray):
            for at, column in enumerate(X[:: 1 + len(X) // _SAMPLE].T):
                values = np.unique(column[~np.isnan(column)]).astype(np.float64)
                if len(values):
                    center[at], scale[at] = _origin_and_spread(values)
        else:
            np.fmax.at(scale, X.indices, np.abs(X.data))
        center[categorical], scale[categorical] = 0.0, 1.0
        return cls(center, np.where(scale > 0, scale, 1.0))

    def apply(self, X: Matrix) -> Matrix:
        """X on the standard scale, as float32."""
        if not isinstance(X, np.ndarray):
            if self.center.any():
                return self.apply(X.toarray())
            X = X.copy()
            X.data = self._standard(X.data, X.indices)
            return X
        standard, step = np.empty(X.shape, np.float32), max(1, _BLOCK_CELLS // X.shape[1])
        for start in range(0, len(X), step):
            standard[start : start + step] = self._standard(X[start : start + step], slice(None))
        return standard

    def undo(self, trees: Trees) -> Trees:
        """Trees that send the user's own values where `trees` send the standard ones."""
        feature, cuts = trees.nodes[:, 0], before_rounding(trees.thresholds)
        center, scale = self.center[feature], self.scale[feature]
        nodes = trees.nodes
        if (reversed_ := scale < 0).any():
            # -x <= cut is the opposite of x <= the float just below -cut, so the sides swap.
            cuts = np.where(reversed_, np.nextafter(-cuts, -np.inf), cuts)
            nodes, scale = nodes.copy(), np.abs(scale)
            nodes[reversed_] = nodes[reversed_][:, [0, 2, 1, 3]]
            nodes[reversed_, 3] ^= 1  # the bit that sends a missing value left
        with np.errstate(over="ignore"):
            own = center + cuts * scale
            # Far from its origin a feature has few values near a cut, and rounding could cross one.
            over = (own - center) / scale > cuts
        thresholds = np.where(over, np.nextafter(own, -np.inf), own)
        return replace(trees, nodes=nodes, thresholds=thresholds)

    def _standard(self, values: Floats, features: Any) -> Floats:
        with np.errstate(over="ignore"):
            standard: Floats = (values - self.center[features]) / self.scale[features]
        return standard.clip(-_LARGEST, _LARGEST).astype(np.float32)


def _origin_and_spread(values: Floats) -> tuple[float, float]:
    """The center and scale for a feature with these distinct values, sorted.

    The origin lies just below the lowest value, since LightGBM always cuts at zero, and is quickest
    with all the values on one side of it. One low outlier, such as -999 for "unknown", is left on
    the other side. More of them move the origin to the median, to keep float32's precision.
    """
    middle = values[max(len(values) - 2, 0) // 2 :][:2].mean()
    spread = np.median(np.abs(values - middle))
    for lowest in values[:2]:
        if middle - (origin := lowest - spread / 64) < _FARTHEST_ORIGIN * spread:
            return origin, spread
    return middle, spread
