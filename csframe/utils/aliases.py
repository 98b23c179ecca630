"""Names for what a user may pass.

They belong only in signatures that take a user's input before it is validated. Those that are `Any`
stand for objects of several libraries, which may not be installed, so their types cannot be listed.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

TableLike: TypeAlias = Any
"""Rows: a pandas, polars, Arrow or Dask frame, an array, a sparse matrix, dicts, or texts."""

LabelsLike: TypeAlias = Any
"""One class or action for each row: a list, an array or a series."""

CostsLike: TypeAlias = Any
"""Costs in any form of docs/costs.md: a `CostMatrix`, a dict, a frame or an array."""

NumbersLike: TypeAlias = Any
"""One number for each row, such as its weight: a list, an array or a series."""

PriorsLike: TypeAlias = Mapping[Any, float] | ArrayLike | None
"""The classes' shares: a dict or series from class to share, or a share for each class in order."""

CapacityLike: TypeAlias = Mapping[Any, float] | None
"""For some actions, the largest share of the rows (a float) or count (an int) that may get it."""
