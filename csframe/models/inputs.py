"""Rows as a fitted model reads them."""

from dataclasses import dataclass, field, replace
from datetime import date, datetime
from importlib import import_module
from typing import Any

import numpy as np
import polars as pl

from csframe.core.jit import Bools, Floats, Ints
from csframe.core.trees import Matrix
from csframe.data.rows import Rows
from csframe.data.table import Table
from csframe.protocols.tasks import State
from csframe.utils.aliases import TableLike

_TIME_TYPES: dict[str, type[date]] = {"datetime": datetime, "date": date}


@dataclass(frozen=True)
class Answers:
    """The part of a cascade's rows that is bought.

    `recorded`, (n, S), says which sources have answered. `features` has a matrix for each model
    that reads answers, or None if no row has the answers for it.
    """

    recorded: Bools
    features: list[Matrix | None]

    def __getitem__(self, rows: Ints | slice) -> "Answers":
        return Answers(self.recorded[rows], [None if X is None else X[rows] for X in self.features])


@dataclass(frozen=True)
class Inputs:
    """Encoded rows: the schema's `features`, and the `amounts` in the known cost columns.

    If the backend reads the user's own X, that is the `source`, and `features` is None unless an
    outcome model needs it. A cascade's rows also have `answers`.
    """

    features: Matrix
    amounts: Floats
    source: Rows | None = field(default=None, metadata={"saved": False})
    answers: Answers | None = None

    def __len__(self) -> int:
        return len(self.amounts)

    def __getitem__(self, rows: Ints | slice) -> "Inputs":
        features = None if self.features is None else self.features[rows]
        source = None if self.source is None else self.source[rows]
        return Inputs(features, self.amounts[rows], source, self.answers and self.answers[rows])

    def unanswered(self) -> "Inputs":
        """The same rows before any source was asked."""
        if (own := self.answers) is None:
            return self
        blank = Answers(np.zeros_like(own.recorded), [None] * len(own.features))
        return replace(self, answers=blank)

    @property
    def X(self) -> Matrix:
        """What the model's backends take."""
        return self.features if self.source is None else self.source


@dataclass(frozen=True)
class InputForm:
    """The form of X on which a user's own estimator was fitted, so that new rows get the same.

    `columns` are the frame's, or None for an array or texts. `pandas` tells pandas from polars.
    """

    columns: list[Any] | None
    pandas: bool

    @classmethod
    def of(cls, X: TableLike, withheld: list[Any]) -> "InputForm":
        """The form of X, without the `withheld` columns."""
        table = as_table(X)
        named = table.names is not None and not is_texts(X)
        columns = [name for name in table.keys if name not in withheld] if named else None
        return cls(columns, hasattr(X, "iloc"))

    def rows(self, X: TableLike) -> Rows:
        """The rows of X in this form."""
        table = as_table(X)
        if self.columns is None or table.names is None:
            return Rows(X if is_texts(X) else table.native, table.n_rows)
        for name in self.columns:
            table.require(name, "the model reads")
        frame = table.native
        if not hasattr(frame, "columns") or hasattr(frame, "iloc") != self.pandas:
            library = import_module("pandas" if self.pandas else "polars")
            frame = library.DataFrame({name: table.cells(name) for name in self.columns})
        return Rows(frame[self.columns], table.n_rows)

    def restore(self, cells: State) -> Rows:
        """The rows that `plain_cells` was given."""
        if "rows" in cells:
            return self.rows(cells["rows"])
        columns = {name: [*map(_from_plain, column)] for name, column in cells["columns"].items()}
        if self.pandas:
            return self.rows(import_module("pandas").DataFrame(columns))
        return self.rows(pl.DataFrame(columns, strict=False))


def plain_cells(rows: Rows) -> State | None:
    """The user's own rows as values that a model file can hold; None if a cell is of another type.

    A frame gives a list for each of its "columns", and anything else gives its "rows".
    """
    table = as_table(rows.native)
    if table.all_numbers:
        return {"rows": table.array}
    try:
        columns = {name: [*map(_to_plain, table.cells(name))] for name in table.keys}
    except TypeError:
        return None
    if is_texts(rows.native):
        return {"rows": columns["text"]}
    if table.names is None:
        plain = not any(isinstance(cell, tuple) for cells in columns.values() for cell in cells)
        return {"rows": table.array} if plain else None
    return {"columns": columns}


def _to_plain(cell: object) -> object:
    """A date or a time becomes the pair of its type's name and its ISO form."""
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if type(cell).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return None
    if cell is None or isinstance(cell, bool | int | float | str):
        return cell
    for name, kind in _TIME_TYPES.items():
        if isinstance(cell, kind):
            return name, cell.isoformat()
    raise TypeError(type(cell))


def _from_plain(cell: object) -> object:
    return _TIME_TYPES[cell[0]].fromisoformat(cell[1]) if isinstance(cell, tuple) else cell


def as_table(X: TableLike) -> Table:
    """X as a table. Bare texts, which a pipeline with a vectoriser takes, make one column."""
    return Table({"text": list(X)} if is_texts(X) else X)


def is_texts(X: TableLike) -> bool:
    flat = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    return flat and len(X) > 0 and isinstance(next(iter(X)), str)
