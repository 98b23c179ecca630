"""Turn the user's columns into one matrix of floats, the same way at fit and at predict."""

import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from csframe.checks import limits
from csframe.checks.errors import InputError
from csframe.core.jit import Floats
from csframe.inputs.labels import is_missing
from csframe.inputs.table import Table
from csframe.protocols import Data
from csframe.trees.flat import Matrix


@dataclass(frozen=True)
class Schema:
    """The columns that a model was fitted on.

    `names` lists a frame's columns, and `withheld` the positions of those that are not features.
    `categories` maps a position to its values, each of which is coded by its place in the list.
    """

    n_columns: int
    names: list[Any] | None
    withheld: list[int]
    categories: dict[int, list[str]]

    def __post_init__(self) -> None:
        """One read from a file might be unsound."""
        special = [*self.withheld, *self.categories.keys()]
        if (
            (self.names is not None and len(set(self.names)) != self.n_columns)
            or not all(type(at) is int and at in range(self.n_columns) for at in special)
            or not all(type(v) is str for values in self.categories.values() for v in values)
            or len(self.features) == 0
        ):
            raise ValueError("its list of columns is unsound")

    @classmethod
    def fit(cls, table: Table, withhold: Collection[Any] = ()) -> "Schema":
        keys = table.keys
        withheld = [keys.index(key) for key in withhold]
        shape = (table.n_rows, table.n_columns - len(set(withheld)))
        for count, what in zip(shape, ("sample", "feature"), strict=True):
            if count == 0:
                raise InputError(
                    f"X has 0 {what}(s) (shape={shape}) while a minimum of 1 is required."
                )
        looked_at = () if table.all_numbers else enumerate(keys)
        empty: dict[int, list[str]] = {
            at: [] for at, key in looked_at if at not in withheld and table.is_categorical(key)
        }
        return cls(table.n_columns, table.names, withheld, empty).extended(table)

    def extended(self, table: Table) -> "Schema":
        """With the table's new categories too, while there is room. Old codes stay."""
        key_at = dict(zip(self.features, self._keys(table), strict=True)) if self.categories else {}
        categories = {}
        for at, old in self.categories.items():
            counts = Counter(map(_category, table.cells(key_at[at])))
            new = sorted(value for value in counts.keys() - set(old) if value is not None)
            if len(new) > limits.CATEGORIES - len(old):
                common = sorted((v for v in new if counts[v] > 1), key=lambda v: -counts[v])
                new = sorted(common[: limits.CATEGORIES - len(old)])
            categories[at] = old + new
        return replace(self, categories=categories)

    @property
    def features(self) -> Sequence[int]:
        """The positions of the columns that are features."""
        everything = range(self.n_columns)
        return [at for at in everything if at not in self.withheld] if self.withheld else everything

    def data(self, X: Matrix) -> Data:
        """An encoded matrix, with which of its columns are categories."""
        places = enumerate(self.features) if self.categories else ()
        return Data(X, tuple(place for place, at in places if at in self.categories))

    def transform(self, table: Table, owner: str = "the model") -> Matrix:
        keys = self._keys(table, owner)
        X: Matrix = None if self.categories else table.block(keys)
        if X is None:
            X = np.empty((table.n_rows, len(keys)))
            for place, (at, key) in enumerate(zip(self.features, keys, strict=True)):
                X[:, place] = (
                    self._codes(table, key, at) if at in self.categories else table.numbers(key)
                )
        elif X.dtype not in (np.float32, np.float64):
            X = X.astype(np.float64)
        if sparse.issparse(X) and not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        _refuse_infinity(X, keys)
        return X

    def _keys(self, table: Table, owner: str = "the model") -> Sequence[Any]:
        """Where in `table` each feature is."""
        features = self.features
        if self.names is not None and table.names is not None:
            keys = [self.names[at] for at in features]
            for key in keys:
                table.require(key, "the model reads")
            return keys
        if table.n_columns not in (self.n_columns, len(features)):
            raise InputError(
                f"X has {table.n_columns} features, but {owner} is expecting {self.n_columns}"
                " features as input"
            )
        if self.names is not None and isinstance(self.names[0], str):
            message = "X does not have valid feature names, so its columns are taken by position"
            warnings.warn(message, UserWarning, stacklevel=4)
        return table.keys if table.n_columns == len(features) else [table.keys[a] for a in features]

    def _codes(self, table: Table, key: Any, at: int) -> Floats:
        """A category that was not seen in training becomes missing."""
        code_of: dict[str | None, int] = {value: k for k, value in enumerate(self.categories[at])}
        cells = table.cells(key)
        spelt = (cell if type(cell) is str else _category(cell) for cell in cells)
        codes = np.fromiter(map(code_of.get, spelt, repeat(np.nan)), float, len(cells))
        for row in np.flatnonzero(np.isnan(codes))[:100]:
            cell = cells[row]
            number = isinstance(cell, Real) and not is_missing(cell)
            if number and code_of and not any(map(_is_number, self.categories[at])):
                raise InputError(
                    f"column {key!r} held text when the model was fitted, such as"
                    f" {self.categories[at][0]!r}, but row {row} has the number {cell!r}"
                )
        return codes


def _category(cell: Any) -> str | None:
    """One spelling for a value, though a column of whole numbers turns float around a NaN."""
    if isinstance(cell, str):
        return cell
    if is_missing(cell):
        return None
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _is_number(category: str) -> bool:
    try:
        return category in ("True", "False") or _category(float(category)) == category
    except ValueError:
        return False


def _refuse_infinity(X: Matrix, keys: Sequence[Any]) -> None:
    if np.isinf(X.data if sparse.issparse(X) else X).any():
        row, place = (int(where[0]) for where in (abs(X) == np.inf).nonzero())
        raise InputError(
            f"column {keys[place]!r} is infinite in row {row}; use a finite number, or NaN for"
            " a missing value"
        )
