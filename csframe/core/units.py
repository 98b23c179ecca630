"""A standardiser for tree learners whose splits depend on a feature's unit or origin.

In theory trees ignore both. In practice boosters round to float32, give zero a bin of its own, or
treat close values as equal.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

import numpy as np

from csframe.core.blocks import row_blocks
from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix, Trees, before_rounding

_SAMPLE_ROWS = 20_000  # from which the center and scale are estimated
_MAX_ORIGIN_SPREADS = 30  # from the median to the origin; each doubling loses a bit of float32
_MAX_STANDARD_VALUE = 1e27
_BLOCK_CELLS = 2**18


T = TypeVar("T")


class _Features(Protocol):
    """The part of `csframe.protocols.Data` that is used here."""

    @property
    def X(self) -> Matrix: ...

    @property
    def categorical(self) -> tuple[int, ...]: ...

    def share(self, key: str, make: Callable[[], T], /) -> T: ...


@dataclass(frozen=True)
class Units:
    """A standardiser, which holds each feature's `center` and `scale`.

    Train trees on `apply(X)`, then call `undo` on them, so that they predict from the original X. A
    negative scale reverses a feature's order.
    """

    center: Floats
    scale: Floats

    @classmethod
    def of(cls, data: _Features) -> "Units":
        """Fit to a task's `data`, or reuse that fit. Category codes and sparse zeros stay as they
        are.
        """
        return data.share("units", lambda: cls._fit(data.X, list(data.categorical)))

    @classmethod
    def _fit(cls, X: Matrix, categorical: list[int]) -> "Units":
        center, scale = np.zeros(X.shape[1]), np.zeros(X.shape[1])
        if isinstance(X, np.ndarray):
            for at, column in enumerate(X[:: 1 + len(X) // _SAMPLE_ROWS].T):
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
        standard = np.empty(X.shape, np.float32)
        for block in row_blocks(len(X), _BLOCK_CELLS // X.shape[1]):
            standard[block] = self._standard(X[block], slice(None))
        return standard

    def undo(self, trees: Trees) -> Trees:
        """Convert `trees` trained on standardised features into trees for the original features."""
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
            # Far from the origin floats are sparse, so rounding could move a cut past a value.
            over = (own - center) / scale > cuts
        thresholds = np.where(over, np.nextafter(own, -np.inf), own)
        return replace(trees, nodes=nodes, thresholds=thresholds)

    def _standard(self, values: Floats, features: Ints | slice) -> Floats:
        with np.errstate(over="ignore"):
            standard: Floats = (values - self.center[features]) / self.scale[features]
        return standard.clip(-_MAX_STANDARD_VALUE, _MAX_STANDARD_VALUE).astype(np.float32)


def _origin_and_spread(values: Floats) -> tuple[float, float]:
    """The center and scale for a feature with these distinct values, sorted.

    The origin lies just below the lowest value, since LightGBM always cuts at zero, and is quickest
    with all the values on one side of it. One low outlier, such as -999 for "unknown", is left on
    the other side. More of them move the origin to the median, to keep float32's precision.
    """
    middle = values[max(len(values) - 2, 0) // 2 :][:2].mean()
    spread = np.median(np.abs(values - middle))
    for lowest in values[:2]:
        if middle - (origin := lowest - spread / 64) < _MAX_ORIGIN_SPREADS * spread:
            return origin, spread
    return middle, spread
