"""Rows as a fitted model reads them."""

from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from csframe.core.jit import Floats
from csframe.core.trees import Matrix
from csframe.data.rows import Rows
from csframe.data.table import Table


@dataclass(frozen=True)
class Inputs:
    """The schema's `features`, and the `amounts` in the cost columns that are known.

    With a backend that reads the user's own X there is a `source`, and features only if needed.
    """

    features: Matrix
    amounts: Floats
    source: Rows | None = field(default=None, metadata={"saved": False})

    def __len__(self) -> int:
        return len(self.amounts)

    def __getitem__(self, rows: Any) -> "Inputs":
        features, source = (None if X is None else X[rows] for X in (self.features, self.source))
        return Inputs(features, self.amounts[rows], source)

    @property
    def X(self) -> Any:
        """What the model's backends take."""
        return self.features if self.source is None else self.source


@dataclass(frozen=True)
class Source:
    """The form in which a backend of the user's own met X: a frame's `columns`, or None."""

    columns: list[Any] | None
    pandas: bool

    @classmethod
    def of(cls, X: Any, withheld: list[Any]) -> "Source":
        table = as_table(X)
        named = table.names is not None and not is_texts(X)
        columns = [name for name in table.keys if name not in withheld] if named else None
        return cls(columns, hasattr(X, "iloc"))

    def rows(self, X: Any) -> Rows:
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


def as_table(X: Any) -> Table:
    """A pipeline that starts with a vectoriser takes bare texts, which make one column."""
    return Table({"text": list(X)} if is_texts(X) else X)


def is_texts(X: Any) -> bool:
    flat = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    return flat and len(X) > 0 and isinstance(next(iter(X)), str)
