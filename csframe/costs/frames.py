"""Read a cost table from a data frame, whether the user's own or one read from a file."""

import re
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import polars as pl

from csframe.costs import expressions
from csframe.costs.grid import Grid
from csframe.data.columns import read
from csframe.data.columns.spelling import MISSING, clean, match, spelt
from csframe.data.labels import plain
from csframe.data.table import Table
from csframe.utils.aliases import TableLike
from csframe.utils.errors import InputError, listing

if TYPE_CHECKING:
    import pandas as pd

Axis = Literal["actual", "predicted"]

_AXIS = re.compile(
    r"(?<![a-z])(?:(?P<actual>actuals?|truth|true|observed|reference)"
    r"|(?P<predicted>pred|predicted|predictions?|decided|decisions?|actions?))(?![a-z])"
)
# A number whose point is surely a decimal point. That excludes 1.500, which may mean 1500.
_PLAIN_DECIMAL = re.compile(r"(?![1-9]\d{0,2}\.\d{3}$)\d*\.?\d*([eE][-+]?\d+)?")


def from_frame(frame: TableLike) -> Grid:
    """Read a frame whose row labels are in its first column, or else in pandas' index."""
    table = Table(frame)
    keys, index = list(table.keys), getattr(table.native, "index", None)
    if not keys:
        raise InputError("a cost frame needs its rows' labels in its index or first column")
    if index is None or _has_labels_first(table, index):
        corner, rows = keys[0], table.cells(keys.pop(0))
    else:
        corner, rows = index.name, list(index)
    along_rows = axis_named(corner)
    along_columns = axis_named(getattr(getattr(table.native, "columns", None), "name", None))
    if along_rows is not None and along_rows == along_columns:
        raise InputError(f"both axes of the cost frame are named as the {along_rows} class")
    if table.origin is not None:
        rows = [spelt(label) or "" for label in rows]
    rows, columns = _aligned([plain(label) for label in rows], keys)
    if table.origin is not None and along_rows is None and set(rows) != set(columns):
        raise InputError(
            f"{table.origin.path} is not a cost table: its rows ({listing(rows)}) and its"
            f" columns ({listing(columns)}) must name the same classes. To have actions that"
            " are not classes, write 'actual' in its corner"
        )
    transposed = along_rows == "predicted" or along_columns == "actual"
    return Grid(_cells(table, keys), rows, columns, transposed)


def axis_named(name: object) -> Axis | None:
    """Whether a corner cell or axis name says true classes or decisions, or neither.

    In a name such as `actual / predicted`, the first word counts.
    """
    if (found := _AXIS.search(str(name).casefold())) is None:
        return None
    return "actual" if found["actual"] else "predicted"


def _has_labels_first(table: Table, index: "pd.Index") -> bool:
    """Whether a pandas frame's first column holds names, and its index only numbers the rows."""
    first, headings = table.keys[0], set(map(str, table.keys))
    if index.name is not None or index.dtype.kind not in "iu":
        return table.n_columns == len(table) + 1 and set(map(str, table.cells(first))) <= headings
    if set(map(str, index)) == headings:
        return False
    cells = table.cells(first)
    named = any(isinstance(cell, str) for cell in cells) or set(map(str, cells)) <= headings
    return (named and str(first) not in map(str, index)) or axis_named(first) is not None


def _aligned(rows: list[Any], columns: list[Any]) -> tuple[list[Any], list[Any]]:
    """The row and column labels, with a class that they spell differently spelt one way.

    A text takes the header's spelling, and a number stays a number.
    """
    free = [str(name) for name in columns if name not in rows]
    rows, renamed = list(rows), {}
    for at, label in enumerate(rows):
        if label not in columns and (heading := match(str(label), free)) is not None:
            rows[at] = renamed[heading] = heading if isinstance(label, str) else label
    return rows, [renamed.get(str(name), name) for name in columns]


def _cells(table: Table, keys: list[Any]) -> list[tuple[Any, ...]]:
    """The cells, with each number in their text read as it would be in a column of data."""
    columns = {str(key): list(map(_cleaned, table.cells(key))) for key in keys}
    texts = list({cell for cells in columns.values() for cell in cells if isinstance(cell, str)})
    alone = dict(zip(texts, read.is_number(pl.Series(texts, dtype=pl.String)), strict=True))
    within = {text: expressions.numbers_in(text) for text in texts if not alone[text]}
    # A plain decimal needs no conversion, but shows which decimal mark the other numbers use.
    decimals = [n for numbers in within.values() for n in numbers if _PLAIN_DECIMAL.fullmatch(n)]
    unread = {
        text: [n for n in ns if not _PLAIN_DECIMAL.fullmatch(n)] for text, ns in within.items()
    }
    found = {
        name: [
            (row, number)
            for row, cell in enumerate(cells)
            if isinstance(cell, str)
            for number in unread.get(cell, [cell])
        ]
        for name, cells in columns.items()
    }
    numbers = _padded({"": decimals} | {name: [n for _, n in own] for name, own in found.items()})
    for name, own in found.items():
        if own:
            origin = table.origin and table.origin.at(
                np.asarray(table.origin.lines)[[row for row, _ in own]]
            )
            values = read.numbers(Table(numbers, origin), name).tolist()
            value_of = {number: value for (_, number), value in zip(own, values, strict=False)}
            for row in {row for row, _ in own}:
                cell = columns[name][row]
                columns[name][row] = (
                    value_of[cell] if alone[cell] else expressions.with_numbers(cell, value_of)
                )
    return list(zip(*columns.values(), strict=True))


def _cleaned(cell: object) -> Any:
    if not isinstance(cell, str):
        return cell
    return None if clean(cell) in MISSING else clean(cell)


def _padded(columns: dict[str, list[str]]) -> pl.DataFrame:
    """A frame of these text columns, with the shorter ones padded with nulls."""
    length = max(map(len, columns.values()))
    padded = {name: [*cells, *[None] * (length - len(cells))] for name, cells in columns.items()}
    return pl.DataFrame(padded, dict.fromkeys(padded, pl.String))
