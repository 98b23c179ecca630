"""Operations on a file's cells: trimming, keeping types, and escaping against CSV injection."""

from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import polars as pl

from csframe.data.columns.spelling import EDGES, clean, spelt
from csframe.data.series import from_cells

# The start of a formula. Apostrophes before it are included, so that escaping is reversible.
_FORMULA = r"'*[=+\-@\t\r]"
_HARMLESS = r"^[-+](?:[0-9.,]+(?:[eE][-+]?[0-9]+)?)?$"


def tidied(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with its text trimmed and normalised (NFC), and null for an empty cell."""
    text = pl.col(pl.String).str.strip_chars(EDGES).str.normalize("NFC")
    return frame.with_columns(pl.when(text != "").then(text))


def guarded(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with an apostrophe before any text that a spreadsheet would run as a formula."""
    text = pl.col(pl.String)
    risky = text.str.contains(f"^{_FORMULA}") & ~text.str.contains(_HARMLESS)
    return frame.with_columns(pl.when(risky).then("'" + text).otherwise(text).name.keep())


def unguarded(frame: pl.DataFrame) -> pl.DataFrame:
    """Remove the apostrophes that `guarded` added."""
    return frame.with_columns(pl.col(pl.String).str.replace(f"^'({_FORMULA})", "${1}"))


def typed_frame(rows: Sequence[Sequence[Any]], width: int) -> pl.DataFrame:
    """Rows of Python values as a frame of `typed` columns, named "0", "1" and so on."""
    return pl.DataFrame([typed([row[at] for row in rows]).alias(str(at)) for at in range(width)])


def typed(cells: list[Any]) -> pl.Series:
    """Python values as a series of their own type. Mixed types give a series of dtype Object."""
    cells = [(clean(cell) or None) if isinstance(cell, str) else cell for cell in cells]
    types = set(map(type, cells)) - {type(None)}
    if types == {datetime} and all(cell is None or cell.time() == time() for cell in cells):
        return pl.Series(cells).dt.date()
    if len(types) == 1 and types <= {date, datetime, time, timedelta}:
        return pl.Series(cells)
    return from_cells(cells)


def shown(cell: object) -> str:
    """A value as the text that a spreadsheet would display."""
    if isinstance(cell, datetime) and cell.time() == time():
        cell = cell.date()
    return spelt(cell) or ""


def as_text(column: pl.Series) -> pl.Series:
    """A column of any type as text, null where it is empty."""
    cells = column.alias("")  # polars would take a name such as ^a.*$ for a pattern
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum, pl.Date) or cells.dtype.is_integer():
        text = cells.cast(pl.String)
    elif cells.dtype == pl.Float64:
        text = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    else:
        text = pl.Series([shown(cell) or None for cell in cells.to_list()], dtype=pl.String)
    return text.alias(column.name)
