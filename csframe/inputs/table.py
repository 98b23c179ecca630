"""One view of the user's X, be it an array, a frame or a sparse matrix."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from numbers import Number
from typing import Any

import narwhals as nw
import numpy as np
from scipy import sparse

from csframe.checks.errors import InputError, unknown
from csframe.core.jit import Floats, Ints
from csframe.inputs.labels import is_missing, plain

_EPOCH = datetime(1970, 1, 1)


class Table:
    """Columns by name in a frame, and by position otherwise."""

    def __init__(self, X: Any) -> None:
        if isinstance(X, Table):
            vars(self).update(vars(X))
            return
        self.frame: Any = None
        self.array: Any = None
        self.names: list[Any] | None = None
        if not isinstance(X, np.ndarray) and not sparse.issparse(X):
            self.frame = _as_frame(X)
        if self.frame is not None:
            self.names = self.frame.columns
            self.n_rows, self.n_columns = self.frame.shape
            self._dtypes = dict(self.frame.schema)
        else:
            self.array = _as_array(X)
            self.n_rows, self.n_columns = self.array.shape

    @property
    def keys(self) -> Sequence[Any]:
        return range(self.n_columns) if self.names is None else self.names

    @property
    def all_numbers(self) -> bool:
        """Whether this is an array whose columns need no look one by one."""
        return self.array is not None and self.array.dtype.kind in "biuf"

    def require(self, key: Any, why: str) -> None:
        if self.names is None and isinstance(key, str):
            raise InputError(f"{why} the column {key!r}, so X must be a data frame that has it")
        if key not in (self.keys if self.names is None else self._dtypes):
            raise InputError(
                f"{why} a column that X lacks: {unknown('column', key, self.keys, 'X has')}"
            )

    def cells(self, key: Any) -> list[Any]:
        column = self.array[:, key].tolist() if self.frame is None else self._series(key).to_list()
        return list(column)

    def is_categorical(self, key: Any) -> bool:
        if self.frame is not None:
            dtype = self._dtypes[key]
            if self._is_number(key) or dtype in (nw.Datetime, nw.Date, nw.Duration):
                return False
            if dtype in (nw.Categorical, nw.Enum):
                return True
        quantities = (Number, np.bool_, date, timedelta)
        return not all(isinstance(cell, quantities) or is_missing(cell) for cell in self.cells(key))

    def numbers(self, key: Any) -> Floats:
        """A column as floats: NaN where it is missing, and seconds for a time."""
        if self.all_numbers:
            column = self.array[:, [key]]
            return np.ravel(column.toarray() if sparse.issparse(column) else column).astype(float)
        if self.frame is not None and self._is_number(key):
            return np.asarray(self._series(key).cast(nw.Float64).to_numpy(), dtype=float)
        values = np.empty(self.n_rows)
        for row, cell in enumerate(self.cells(key)):
            try:
                values[row] = _number(cell)
            except (TypeError, ValueError):
                raise InputError(
                    f"column {key!r} must hold numbers, but row {row} has {plain(cell)!r}"
                ) from None
        return values

    def block(self, keys: Sequence[Any]) -> Any:
        """Those columns as one array if the library can give that in one step, or else None."""
        if self.all_numbers:
            whole = len(keys) == self.n_columns
            return self.array if whole else self.array[:, list(keys)]
        if self.frame is None or not all(self._dtypes[key].is_numeric() for key in keys):
            return None
        if list(keys) == self.names:
            block = self.frame.to_numpy()
        elif all(isinstance(key, str) for key in keys):
            block = self.frame[:, list(keys)].to_numpy()
        else:
            return None
        return block if block.dtype.kind in "iuf" else None

    def take(self, rows: Ints) -> Any:
        """Some rows, in the user's own type."""
        return self.array[rows] if self.frame is None else self.frame[rows].to_native()

    def _series(self, key: Any) -> Any:
        return self.frame.get_column(key)

    def _is_number(self, key: Any) -> bool:
        return bool(self._dtypes[key].is_numeric() or self._dtypes[key] == nw.Boolean)


def _as_frame(X: Any) -> Any:
    try:
        frame = nw.from_native(X, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"X has two columns of one name; rename one. {error}") from None
    if isinstance(frame, nw.LazyFrame):
        raise InputError("X is a lazy frame; collect it first, or predict partition by partition")
    return frame if isinstance(frame, nw.DataFrame) else None


def _as_array(X: Any) -> Any:
    if sparse.issparse(X):
        array = sparse.csr_matrix(X) if X.ndim == 2 else X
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
    if array.ndim != 2:
        raise InputError(
            f"X must be 2-D, with a row for each case, not of shape {array.shape}. Reshape your"
            " data: X.reshape(1, -1) is one row and X.reshape(-1, 1) one feature"
        )
    return array


def _number(cell: Any) -> float:
    if is_missing(cell):
        return np.nan
    if isinstance(cell, datetime):
        return cell.timestamp() if cell.tzinfo else (cell - _EPOCH).total_seconds()
    if isinstance(cell, date):
        return (cell - _EPOCH.date()).total_seconds()
    return cell.total_seconds() if isinstance(cell, timedelta) else float(cell)
