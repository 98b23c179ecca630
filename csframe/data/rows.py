"""Validation of arguments that have one entry for each row."""

import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from csframe.core.jit import Bools, Floats, Ints
from csframe.utils.aliases import NumbersLike, TableLike
from csframe.utils.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


def row_weights(sample_weight: NumbersLike, n_rows: int) -> Floats:
    """`sample_weight` as finite, non-negative floats that are not all 0. None gives ones."""
    if sample_weight is None:
        return np.ones(n_rows)
    try:
        weights = np.array(np.asarray(sample_weight), dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight must hold numbers") from None
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight must have shape ({n_rows},), not {weights.shape}")
    bad = ~np.isfinite(weights) | (weights < 0)
    if bad.any():
        row = bad.argmax()
        raise InputError(f"sample_weight[{row}] is {weights[row]}; it must be finite and 0 or more")
    if not weights.any():
        raise InputError("every sample weight is zero; at least one must be positive")
    return weights


def same_length(**counts: int) -> None:
    """Raise unless all the arguments, given as name=length, have the same length."""
    if len(set(counts.values())) > 1:
        sizes = " and ".join(f"{name} has {count:,}" for name, count in counts.items())
        raise InputError(f"inconsistent numbers of samples: {sizes} rows")


def warn_if_reordered(X: TableLike, arguments: Mapping[str, object]) -> None:
    """Warn of each argument, by name, whose pandas index holds X's labels in another order."""
    if (rows := _pandas_index(X)) is None:
        return
    for name, argument in arguments.items():
        own = _pandas_index(argument)
        if own is None or len(own) != len(rows) or own.equals(rows):
            continue
        if own.is_unique and rows.is_unique and own.isin(rows).all():
            warnings.warn(
                f"{name} has the same index as the table, in another order. Rows are matched by"
                " position; to match them by index, reorder it with .loc[table.index] first",
                stacklevel=3,
            )


def _pandas_index(value: object) -> "pd.Index | None":
    index = getattr(value, "index", None)
    return index if hasattr(index, "get_indexer") else None


class Rows:
    """The user's original X, for a backend that reads it unconverted. It slices like a matrix."""

    def __init__(self, native: TableLike, n_rows: int) -> None:
        self.native = native
        self.shape = n_rows, 1

    def __getitem__(self, rows: slice | Ints | Bools) -> "Rows":
        from sklearn.utils import _safe_indexing  # public API, despite the underscore

        positions = np.arange(self.shape[0])[rows]
        return Rows(_safe_indexing(self.native, positions), len(positions))
