"""Schemas of format 1, in which a column was a category or else one float."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe.checks import limits
from csframe.columns.category import Category
from csframe.columns.cells import Cells
from csframe.columns.column import Column
from csframe.columns.date import Date, dates
from csframe.columns.duration import Duration, durations
from csframe.columns.number import Number
from csframe.columns.schema import Schema
from csframe.core.jit import Floats


@dataclass(frozen=True)
class Quantity(Number):
    """A number, or the seconds of a date or a duration: Python's models did not record which."""

    def read(self, cells: Cells) -> list[Floats]:
        if np.isnan(cells.stored("number")).all():
            if Date.suits(cells):
                return [dates(cells)]
            if Duration.suits(cells):
                return [durations(cells)]
        return super().read(cells)


@dataclass(frozen=True)
class Seconds(Date):
    """A date that the command line read, and that Python could give as a number of seconds."""

    def read(self, cells: Cells) -> list[Floats]:
        if cells.table.origin is None and cells.series.dtype.is_numeric():
            return [cells.stored("number")]
        return super().read(cells)


def schema(
    n_columns: int, names: list[Any] | None, withheld: list[int], categories: dict[int, list[str]]
) -> Schema:
    """From the fields of the record "encoder"."""
    listed = range(n_columns if names is not None or n_columns <= limits.COLUMNS else 0)
    columns: dict[int, Column] = {at: Quantity() for at in listed if at not in withheld}
    columns |= {at: Category(levels) for at, levels in categories.items()}
    return Schema(n_columns, names, withheld, columns)


def with_kinds(old: Schema, kinds: Mapping[str, str]) -> Schema:
    """Told which of the floats the command line read as a "number", and which as a "date"."""
    exact: dict[str | None, Column] = {"number": Number(), "date": Seconds([])}
    names = old.names or []
    columns = {at: exact.get(kinds.get(names[at]), own) for at, own in old.columns.items()}
    return replace(old, columns=columns)
