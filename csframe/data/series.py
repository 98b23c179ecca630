"""Convert a column from any library to a polars series, keeping the type of every cell."""

from collections.abc import Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
import polars as pl
from numpy.typing import NDArray

from csframe.data.labels import is_missing, plain

if TYPE_CHECKING:
    import pandas as pd

_POLARS_DTYPES: dict[type, Any] = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64}
_MAX_EXACT_INTEGER = 2**53  # a float cannot hold every integer above this


def is_sequence(cell: object) -> TypeGuard[Sequence[Any] | NDArray[Any]]:
    """Whether a cell holds a list, a tuple or an array."""
    return isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim > 0)


def spelt(cell: object) -> str | None:
    """The cell as a canonical string, or None if it is missing.

    7.0 gives "7", because pandas turns a column of integers into floats when it holds a NaN.
    """
    if isinstance(cell, str):
        return cell
    if is_sequence(cell):
        return str(cell.tolist() if isinstance(cell, np.ndarray) else cell)
    if is_missing(cell):
        return None
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def from_cells(cells: Sequence[Any]) -> pl.Series:
    """A series of Python values. Mixed or unusual types give a series of dtype Object."""
    if set(map(type, cells)) <= {str, type(None)}:
        return from_strings(cells)
    values = list(map(_as_python, cells))
    types = set(map(type, values)) - {type(None)}
    if int in types and any(
        type(value) is int and abs(value) > _MAX_EXACT_INTEGER for value in values
    ):
        return pl.Series(values, dtype=pl.Object)
    if types == {int, float}:
        return pl.Series(values, dtype=pl.Float64, strict=False)
    if types <= {str}:
        return from_strings(values)
    dtype = pl.Object if len(types) > 1 else _POLARS_DTYPES.get(types.pop(), pl.Object)
    return pl.Series(values, dtype=dtype)


def from_strings(cells: Sequence[str | None]) -> pl.Series:
    """A series of strings, in which any invalid Unicode is replaced by "?"."""
    try:
        return pl.Series(cells, dtype=pl.String)
    except UnicodeEncodeError:  # a lone surrogate, as when a text is cut inside an emoji
        return pl.Series([cell and cell.encode(errors="replace").decode() for cell in cells])


def from_array(array: NDArray[Any]) -> pl.Series:
    """A series from a 1-D NumPy array. NaN becomes null."""
    if array.dtype.kind in "mM":
        return pl.Series(array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind == "f":
        return pl.Series(array.astype(np.float64), nan_to_null=True)
    return pl.Series(array) if array.dtype.kind in "biu" else from_cells(array.tolist())


def from_polars(column: pl.Series) -> pl.Series:
    """The series without its name, and with pandas periods as the times at which they start."""
    column = column.alias("")  # polars would take a name such as ^a.*$ for a pattern
    if hasattr(column.dtype, "ext_name") and column.dtype.ext_name() == "pandas.period":
        return from_pandas(column.to_arrow().to_pandas())
    return column


def from_pandas(column: "pd.Series") -> pl.Series:
    """Convert a pandas series without pyarrow, which polars' own conversion would need."""
    dtype = column.dtype
    if dtype.name == "category":
        levels = list(map(spelt, dtype.categories.tolist()))
        codes = column.cat.codes.to_numpy().astype(np.int64)  # -1 (missing) picks the None below
        text = pl.Series([*levels, None], dtype=pl.String).gather(codes)
        order = pl.Series(levels, dtype=pl.String).unique(maintain_order=True)
        return text.cast(pl.Enum(order) if dtype.ordered else pl.Categorical)
    if dtype.name.startswith("period"):
        column = column.dt.to_timestamp()
    elif getattr(dtype, "tz", None) is not None:
        return from_array(column.dt.tz_convert(None).to_numpy()).dt.replace_time_zone("UTC")
    if isinstance(column.dtype, np.dtype):
        return from_array(column.to_numpy())
    if dtype.kind == "f":
        return from_array(column.to_numpy(float, na_value=np.nan))
    return from_cells(column.to_numpy(object, na_value=None).tolist())


def _as_python(cell: object) -> Any:
    """A NumPy scalar, an enum or a missing value as the built-in value that polars accepts."""
    if is_sequence(cell):
        return cell
    if is_missing(cell):
        return None
    if isinstance(cell, np.datetime64 | np.timedelta64):
        cell = cell.astype(f"{cell.dtype.kind}8[us]")
    if isinstance(cell, Enum) and not isinstance(cell, str | int):
        return str(cell)
    return str.__str__(cell) if isinstance(cell, str) else plain(cell)
