"""`predict(X, ask=...)`: call the user's functions for the answers that a cascade wants to buy."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from csframe.core.jit import Ints
from csframe.data.series import from_cells, is_sequence
from csframe.data.table import Table, is_sparse
from csframe.decisions.policy import Batch
from csframe.models.cascade import CascadeModel
from csframe.models.inputs import as_table
from csframe.models.sources import PricedSource
from csframe.utils.aliases import TableLike
from csframe.utils.errors import InputError, listing, unknown

AskFunctions: TypeAlias = Mapping[str, Callable[[TableLike], TableLike]]


class AskError(InputError):
    """An `ask` function raised, or what it returned cannot be used.

    `answers` is X with all the answers bought so far, so that predicting on it buys none of them
    again. `rows` are the positions that the failed call was for, and `returned` is its result, if
    any.
    """

    answers: TableLike
    rows: Ints
    returned: object


def check_functions(ask: object, model: CascadeModel) -> None:
    """Raise unless `ask` maps names of the model's sources to functions."""
    names = [source.name for source in model.sources]
    if not isinstance(ask, Mapping):
        raise InputError(
            f"ask must be a dict of functions, such as {{{names[0]!r}: function}}, not {ask!r}"
        )
    for name, function in ask.items():
        if name not in names:
            raise InputError(f"ask: {unknown('source', name, names, 'Sources')}")
        if not callable(function):
            raise InputError(f"ask[{name!r}] must be a function of rows, not {function!r}")


class Purchases:
    """Buys answers for the rows of X, and adds them to their `batch` and to a copy of X."""

    def __init__(self, model: CascadeModel, X: TableLike, batch: Batch, ask: AskFunctions) -> None:
        self._model, self._batch, self._ask = model, batch, ask
        self._given = self._filled = as_table(X)
        if not model.keys_in(self._given, model.sources[0].columns):
            raise InputError(
                f"X has {self._given.n_columns} columns, and so no place for the answers; give it"
                f" all the {model.schema.n_columns} of training, with NaN where there is no answer"
            )

    def buy(self, at: int, rows: Ints) -> None:
        """Call the function of the source at position `at` on these rows."""
        source, returned = self._model.sources[at], None
        try:
            problem = "raised an error"
            returned = self._ask[source.name](taken := self._given.take(rows))
            problem = "returned something that cannot be used"
            columns = _columns_in(_aligned(returned, taken), source, len(rows))
            keys = self._model.keys_in(self._given, source.columns)
            filled = Table(_filled(self._filled, rows, dict(zip(keys, columns, strict=True))))
            answers = self._model.answers_in(filled)
        except Exception as error:
            failure = AskError(
                f"the function for {source.name!r}, called on {len(rows):,} rows, {problem}:"
                f" {error if isinstance(error, InputError) else repr(error)}. Nothing that was"
                " bought is lost: this error's `answers` is X with the answers so far, to predict"
                " on again, and its `returned` is what this call gave"
            )
            failure.answers, failure.rows, failure.returned = self._filled.native, rows, returned
            raise failure from error
        self._filled = filled
        self._batch.recorded, self._batch.scores = answers.recorded, self._model.scores_of(answers)


def _aligned(returned: TableLike, taken: TableLike) -> TableLike:
    """Put a pandas result back in the order of the rows, if it has their index in another order."""
    if not (hasattr(returned, "iloc") and hasattr(taken, "iloc")) or len(returned) != len(taken):
        return returned
    renumbered = list(returned.index) == list(range(len(taken)))
    same_rows = taken.index.is_unique and set(returned.index) == set(taken.index)
    return returned.loc[taken.index] if same_rows and not renumbered else returned


def _columns_in(returned: TableLike, source: PricedSource, n_rows: int) -> list[list[Any]]:
    """The cells of each of the source's columns, from a frame, dicts, rows or a lone column."""
    wanted = f"it must return {listing(source.columns)} for each row, in order"
    if isinstance(returned, str) or not hasattr(returned, "__len__"):
        raise InputError(f"{wanted}, not {type(returned).__name__}")
    if not isinstance(returned, Mapping) and not hasattr(returned, "columns"):
        rows = list(returned)
        if not any(isinstance(row, Mapping) for row in rows):
            return _checked(_by_position(rows, len(source.columns), wanted), n_rows, wanted)
        returned = [{} if row is None else row for row in rows]
    table = Table(returned)
    if lacking := [name for name in source.columns if name not in table.keys]:
        raise InputError(f"{wanted}, and {listing(lacking)} is not among {listing(table.keys)}")
    return _checked([table.cells(name) for name in source.columns], n_rows, wanted)


def _by_position(rows: list[Any], width: int, wanted: str) -> list[list[Any]]:
    if width == 1:
        return [[row[0] if is_sequence(row) and len(row) == 1 else row for row in rows]]
    rows = [[None] * width if row is None else row for row in rows]
    if not all(is_sequence(row) and len(row) == width for row in rows):
        raise InputError(f"{wanted}, and some rows do not have {width} values")
    return [[row[at] for row in rows] for at in range(width)]


def _checked(columns: list[list[Any]], n_rows: int, wanted: str) -> list[list[Any]]:
    if len(columns[0]) != n_rows:
        raise InputError(f"{wanted}, and it has {len(columns[0]):,} rows")
    return columns


def _filled(table: Table, rows: Ints, answers: dict[Hashable, list[Any]]) -> TableLike:
    """A copy of the table with the `answers` in those rows, of the user's own type if possible."""
    columns = {}
    for key, cells in answers.items():
        columns[key] = column = table.cells(key) if key in table.keys else [None] * len(table)
        for row, cell in zip(rows.tolist(), cells, strict=True):
            column[row] = cell
    X = table.native
    if hasattr(X, "iloc"):
        X = X.copy()
        for key, column in columns.items():
            X[key] = column
        return X
    if table.names is None:
        X = np.array(table.array.toarray() if is_sparse(table.array) else table.array, object)
        for key, column in columns.items():
            X[:, table.keys.index(key)] = column
        return X
    if isinstance(records := table.take(np.arange(len(table))), list):
        return [
            {**record, **{key: column[at] for key, column in columns.items()}}
            for at, record in enumerate(records)
        ]
    series = {key: table.column(key) for key in table.keys}
    return pl.DataFrame(series | {key: from_cells(column) for key, column in columns.items()})
