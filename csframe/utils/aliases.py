"""Names for what a user may pass.

Each stands for objects of several libraries, some of which may not be installed, so no type checker
can list them. They belong only in signatures that take a user's input before it is validated.
"""

from typing import Any, TypeAlias

TableLike: TypeAlias = Any
"""Rows: a pandas, polars, Arrow or Dask frame, an array, a sparse matrix, dicts, or texts."""

LabelsLike: TypeAlias = Any
"""One class or action for each row: a list, an array or a series."""

CostsLike: TypeAlias = Any
"""Costs in any form of docs/costs.md: a `CostMatrix`, a dict, a frame or an array."""

NumbersLike: TypeAlias = Any
"""One number for each row, such as its weight: a list, an array or a series."""

PriorsLike: TypeAlias = Any
"""The classes' shares: a dict or series from class to share, or a share for each class in order."""
