"""One interface to the user's X: an array, a frame, a sparse matrix, dicts or texts."""

import sys
from collections.abc import Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from csframe.core.jit import Ints
from csframe.core.trees import dense
from csframe.data import series
from csframe.data.origin import Conventions, Origin
from csframe.utils.aliases import TableLike
from csframe.utils.errors import InputError, listing, unknown


class Table:
    """Column-wise and row-wise access to any X, without converting all of it.

    A column's key is its name in a frame or in dicts, and its position otherwise. `native` is the
    object that was given, and `origin` the file that it was read from, if any.
    """

    def __init__(self, X: TableLike, origin: Origin | None = None) -> None:
        if isinstance(X, Table) and origin is not None:
            X = X.native
        if isinstance(X, Table):
            vars(self).update(vars(X))
            return
        self.native: Any = X
        self.origin = origin
        self.conventions = Conventions() if origin is None else origin.conventions
        self.array: Any = None
        self.names: list[Any] | None = None
        self._pandas: Any = None
        self._polars: Any = None
        self._records = None if isinstance(X, np.ndarray) else _as_records(X)
        if isinstance(X, np.ndarray):  # first: type checks dominate the latency of one row
            self.array = _as_array(X)
            self.n_rows = len(X)
        elif self._records is not None:
            self.names = list({name: None for record in self._records for name in record})
            self.n_rows = len(self._records)
        elif _is_pandas(X):
            if not X.columns.is_unique:
                repeated = listing(X.columns[X.columns.duplicated()])
                raise InputError(f"X has two columns of one name, {repeated}; rename one")
            self._pandas, self.names, self.n_rows = X, X.columns.tolist(), len(X)
        elif (frame := _as_polars(X)) is not None:
            self._polars, self.names, self.n_rows = frame, frame.columns, frame.height
        else:
            self.array = _as_array(X)
            self.n_rows = self.array.shape[0]
        self.n_columns: int = self.array.shape[1] if self.names is None else len(self.names)

    def __len__(self) -> int:
        return int(self.n_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._polars is None or pl.Object not in self._polars.dtypes:
            return Table, (self.native, self.origin)
        # polars cannot pickle a column of objects.
        columns = {c.name: c.to_list() if c.dtype == pl.Object else c for c in self._polars}
        return Table, (columns, self.origin)

    @property
    def keys(self) -> Sequence[Any]:
        """The columns' names, or their positions if they have no names."""
        return range(self.n_columns) if self.names is None else self.names

    @property
    def all_numbers(self) -> bool:
        """Whether X is a numeric array or sparse matrix, whose columns need no inference."""
        return self.array is not None and self.array.dtype.kind in "biuf"

    def require(self, key: Hashable, why: str) -> None:
        """Raise if the column is absent. `why` starts the message, as in "the model reads"."""
        if self.names is None and isinstance(key, str):
            raise InputError(f"{why} the column {key!r}, so X must be a data frame that has it")
        if key not in (self.keys if self.names is None else self._places):
            raise InputError(
                f"{why} a column that X lacks: {unknown('column', key, self.keys, 'X has')}"
            )

    def fault(self, row: int, key: Hashable, problem: str) -> InputError:
        """An error about one cell, which names its column and its row or line."""
        where = f"{self.origin.path}, line {self.origin.lines[row]}" if self.origin else None
        return InputError(f"{where or f'row {row}'}, column {key!r}: {problem}")

    def cells(self, key: Hashable) -> list[Any]:
        """A column as the Python values that it holds."""
        if self._records is not None:
            return [record.get(key) for record in self._records]
        return list(self._pandas[key] if self._pandas is not None else self.column(key).to_list())

    def column(self, key: Hashable) -> pl.Series:
        if self._polars is not None:
            return series.from_polars(self._polars.get_column(key))
        if self._pandas is not None:
            return series.from_pandas(self._pandas[key])
        if self._records is not None:
            return series.from_cells(self.cells(key))
        if isinstance(self.array, np.ndarray):
            return series.from_array(self.array[:, cast(int, key)])
        return series.from_array(dense(self.array[:, [key]])[:, 0])

    def rows(self, keys: Sequence[Any]) -> list[list[Any]]:
        """The columns `keys` as a list of rows. For a few rows it is much faster than `column`."""
        if self._records is not None:
            return [list(map(record.get, keys)) for record in self._records]
        if self._pandas is not None:
            one = self.n_rows == 1
            rows = [self._pandas.iloc[0].tolist()] if one else self._pandas.to_numpy(object)
        else:
            rows = self.array if self._polars is None else self._polars.rows()
        places = keys if self.names is None else [self._places[key] for key in keys]
        return [[row[place] for place in places] for row in rows]

    def block(self, keys: Sequence[Any]) -> Any:
        """The columns `keys` as one array, or None unless all have a numeric dtype."""
        whole = len(keys) == self.n_columns and (self.names is None or keys == self.names)
        if self.all_numbers:
            return self.array if whole else self.array[:, list(keys)]
        if self._pandas is not None:
            frame = self._pandas if whole else self._pandas[list(keys)]
            numeric = all(isinstance(t, np.dtype) and t.kind in "iuf" for t in frame.dtypes)
        elif self._polars is not None:
            frame = self._polars if whole else self._polars[:, [self._places[key] for key in keys]]
            numeric = all(dtype.is_integer() or dtype.is_float() for dtype in frame.dtypes)
        else:
            return None
        return frame.to_numpy() if numeric else None

    def take(self, rows: Ints) -> Any:
        """The `rows`, in the type of the user's X. A file's stay a `Table`, with their lines."""
        if self._records is not None:
            taken: Any = [self._records[row] for row in np.arange(self.n_rows)[rows]]
        elif self._pandas is not None:
            taken = self._pandas.iloc[rows]
        elif self._polars is None:
            taken = self.array[rows]
        elif isinstance(self.native, pl.DataFrame | Mapping):
            taken = self._polars[rows]
        else:
            taken = _narwhals().from_native(self.native)[rows].to_native()
        if self.origin is None:
            return taken
        return Table(taken, self.origin.at(np.asarray(self.origin.lines)[rows]))

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {key: place for place, key in enumerate(self.keys)}


def is_sparse(X: TableLike) -> bool:
    """Whether X is a SciPy sparse matrix. It avoids importing SciPy, which is slow to load."""
    sparse = None if isinstance(X, np.ndarray) else sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def _is_pandas(X: TableLike) -> bool:
    return isinstance(X, getattr(sys.modules.get("pandas"), "DataFrame", ()))


def _narwhals() -> Any:
    import narwhals.stable.v2

    return narwhals.stable.v2


def _as_records(X: TableLike) -> Sequence[Mapping[Any, Any]] | None:
    """X as a list of dicts, or None. One dict is one row, unless all its values are columns."""
    if isinstance(X, Mapping):
        return None if is_sparse(X) or (X and all(map(_is_column, X.values()))) else [X]
    if not isinstance(X, list | tuple) or not X or not isinstance(X[0], Mapping):
        return None
    for row, record in enumerate(X):
        if not isinstance(record, Mapping):
            raise InputError(f"X is a list of dicts, but row {row} is {record!r}")
    return X


def _is_column(value: object) -> bool:
    return isinstance(value, list | tuple | range) or bool(getattr(value, "shape", ()))


def _as_polars(X: TableLike) -> pl.DataFrame | None:
    """X as a polars frame if it is a data frame or a dict of columns, and otherwise None."""
    if isinstance(X, pl.DataFrame):
        return X
    if isinstance(X, list | tuple) or is_sparse(X):
        return None
    if isinstance(X, Mapping):
        if len(lengths := set(map(len, X.values()))) > 1:
            raise InputError(
                f"X's columns differ in length ({listing(sorted(lengths))}); if it is one row of"
                " vectors, put the dict in a list"
            )
        return pl.DataFrame({str(name): _as_series(column) for name, column in X.items()})
    nw = _narwhals()
    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"X has two columns of one name; rename one. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise InputError("X is a lazy frame; collect it first, or predict partition by partition")
    return frame.to_polars() if isinstance(frame, nw.DataFrame) else None


def _as_series(column: TableLike) -> pl.Series:
    if isinstance(column, pl.Series):
        return column
    return series.from_pandas(column) if hasattr(column, "iloc") else series.from_cells([*column])


def _as_array(X: TableLike) -> Any:
    """X as a 2-D array or CSR matrix. A 1-D sequence of strings becomes one column."""
    if is_sparse(X):
        array = sys.modules["scipy.sparse"].csr_matrix(X) if X.ndim == 2 else X
    else:
        try:
            array = np.asarray(X)
        except ValueError:
            raise InputError("X's rows differ in length") from None
        if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
            array = np.array(X, dtype=object)  # so that the numbers among the text stay numbers
        if isinstance(X, np.ma.MaskedArray):
            array = np.where(np.ma.getmaskarray(X), np.nan, array)
    if array.dtype.kind == "c":
        raise InputError("Complex data not supported: X must hold real numbers")
    if array.ndim == 1 and _are_texts(array):
        return array[:, None]
    if array.ndim != 2:
        raise InputError(
            f"X must be 2-D, with a row for each sample, not of shape {array.shape}. Reshape your"
            " data: X.reshape(1, -1) is one row and X.reshape(-1, 1) one feature"
        )
    return array


def _are_texts(array: NDArray[Any]) -> bool:
    cells = array.tolist() if array.dtype.kind in "OUT" else ()
    texts = sum(isinstance(cell, str) for cell in cells)
    return 0 < texts == len(cells) - sum(series.spelt(cell) is None for cell in cells)
