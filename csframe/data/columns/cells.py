"""One column's cells, parted into text, which is parsed, and stored values, which never are."""

import warnings
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
import polars as pl

from csframe.core.jit import Bools, Floats
from csframe.data.columns.spelling import EDGES, MISSING, NO_QUANTITY, spelt
from csframe.data.series import from_strings
from csframe.data.table import Table
from csframe.utils.errors import InputError, listing

Quantity = Literal["number", "date", "duration"]

_EPOCH = datetime(1970, 1, 1)
_DIGIT = r"\d|^(?i:true|false)$"
_SHOWN_LENGTH = 80
_GLANCE = 200  # distinct values, enough to tell that a column is not of some kind


class Cells:
    """The column `key` of a table."""

    def __init__(self, table: Table, key: Any) -> None:
        self.table, self.key = table, key
        self.series = table.column(key)

    def __len__(self) -> int:
        return len(self.series)

    @property
    def is_text(self) -> bool:
        return self.series.dtype in (pl.String, pl.Categorical, pl.Enum)

    @property
    def may_hold_text(self) -> bool:
        return self.is_text or self.series.dtype == pl.Object

    @property
    def spells_gaps(self) -> bool:
        """Whether "NA" is how a gap is written, for want of a missing value of the source's own."""
        return self.table.origin is not None and not self.table.origin.stored

    @cached_property
    def strings(self) -> pl.Series:
        """The cells that are strings, as they are, and null for the rest."""
        if self.series.dtype == pl.Object:
            strings = [cell if isinstance(cell, str) else None for cell in self.series.to_list()]
            return from_strings(strings)
        return self.series.cast(pl.String) if self.is_text else self._nulls()

    @cached_property
    def text(self) -> pl.Series:
        """The strings that could stand for a quantity, cleaned, and null for the rest."""
        if not self.may_hold_text:
            return self.strings
        text = _cleaned(self.strings)
        return text.set(text.str.to_lowercase().is_in(NO_QUANTITY).fill_null(False), None)

    @cached_property
    def distinct(self) -> pl.Series:
        """The distinct `text`, in the order of the rows."""
        if not self.may_hold_text:
            return self.strings.clear()
        return self.text.drop_nulls().unique(maintain_order=True)

    @cached_property
    def spellings(self) -> pl.Series:
        """Every cell as a string, and null where there is none."""
        if self.is_text or self.series.dtype.is_integer():
            return self.series.cast(pl.String)
        return from_strings(list(map(spelt, self.table.cells(self.key))))

    @cached_property
    def values(self) -> pl.Series:
        """The cleaned spellings, and null for a gap."""
        values = _cleaned(self.spellings)
        return values.set(
            values.is_in(MISSING if self.spells_gaps else [""]).fill_null(False), None
        )

    @cached_property
    def typed(self) -> Bools:
        """Which cells hold a stored value that is not a string."""
        if self.series.dtype.is_numeric():
            return ~np.isnan(floats(self.series))
        return (self.series.is_not_null() & self.strings.is_null()).to_numpy()

    @cached_property
    def count(self) -> int:
        """How many cells are not empty."""
        return self.values.count() if self.may_hold_text else int(self.typed.sum())

    def stored(self, quantity: Quantity) -> Floats:
        """The stored values of that sort as floats, times in seconds, and NaN for other cells."""
        series, dtype = self.series, self.series.dtype
        if dtype == pl.Object:
            return np.array([_stored(cell, quantity) for cell in series.to_list()], float)
        if quantity == "number" and (dtype.is_numeric() or dtype == pl.Boolean):
            return floats(series)
        if quantity == "date" and dtype in (pl.Date, pl.Datetime):
            return floats(series.dt.epoch("us")) / 1e6
        if quantity == "duration" and dtype in (pl.Duration, pl.Time):
            return floats(series.cast(pl.Duration("us")).dt.total_microseconds()) / 1e6
        return np.full(len(series), np.nan)

    def parsed(self, parse: Callable[[pl.Series], pl.Series]) -> Floats:
        """What `parse` makes of each cell's text. It sees each spelling once."""
        if self.distinct.is_empty():
            return np.full(len(self), np.nan)
        return floats(self.text.replace_strict(self.distinct, parse(self.distinct), default=None))

    def unread(self, values: Floats, lenient: bool = False) -> Bools:
        """Which cells hold something, though `values` has a gap there.

        If `lenient`, text is not marked, but gets a warning that it counts as missing.
        """
        gaps: Bools = np.isnan(values)
        if not gaps.any():
            return gaps
        written: Bools = gaps & self.text.is_not_null().to_numpy()
        if lenient and written.any():
            examples = self.text.filter(written).unique(maintain_order=True).head(3)
            self.warn(
                "unread",
                "has text that cannot be read like the values that the model was fitted on, such"
                f" as {listing(examples.str.head(_SHOWN_LENGTH))}; it counts as missing",
            )
        return gaps & self.typed if lenient else written | (gaps & self.typed)

    def all_are(
        self,
        quantity: Quantity,
        recognise: Callable[[pl.Series], pl.Series],
        resemble: Callable[[pl.Series], pl.Series] | None = None,
    ) -> bool:
        """Whether every cell is such a quantity. Where most are, that is an error, not a guess."""
        resemble = resemble or recognise
        stored = self.stored(quantity)
        strays = self.typed & np.isnan(stored)
        if self.distinct.is_empty() and not strays.any():
            return bool(self.typed.any())
        some = self.distinct.head(_GLANCE)
        if np.isnan(stored).all() and not (
            some.str.contains(_DIGIT).any() and resemble(some).any()
        ):
            return False
        odd = self.distinct.filter(~recognise(self.distinct))
        if odd.is_empty() and not strays.any():
            return True
        like = resemble(self.distinct)
        for_it = like.sum() + len(np.unique(stored[~np.isnan(stored)]))
        if for_it > max(10, 2 * ((~like).sum() + strays.sum())):
            raise self.fault(
                strays | self.text.is_in(odd.to_list()).fill_null(False).to_numpy(),
                f"is not a plain {quantity}, as the column seems to hold. Mend or empty the cell,"
                f" or {self.remedy('category')}",
            )
        return False

    def holding(self, text: str) -> Bools:
        return (self.text == text).fill_null(False).to_numpy()

    def first(self, marked: Bools) -> tuple[int, Any]:
        """The first of the marked rows, and its cell."""
        row = int(np.argmax(marked))
        cell = self.series[row]
        return row, cell.to_list() if isinstance(cell, pl.Series) else cell

    def fault(self, marked: Bools, problem: str) -> InputError:
        """An error about the first of the marked cells, which `problem` goes on to describe."""
        row, cell = self.first(marked)
        shown = repr(cell if isinstance(cell, str | Real) else spelt(cell))
        shown = shown[:_SHOWN_LENGTH] + "..." * (len(shown) > _SHOWN_LENGTH)
        return self.table.fault(row, self.key, f"{shown} {problem}")

    def remedy(self, kind: str) -> str:
        """How to say what kind the column is, in Python or at the command line."""
        if self.table.origin is None:
            return f"pass columns={{{self.key!r}: {kind!r}}}"
        return f"name the column with --{'drop' if kind == 'ignore' else kind}"

    def warn(self, topic: str, message: str) -> None:
        """Once for a file, however many chunks it has."""
        if (self.key, topic) not in self.table.conventions.warned:
            self.table.conventions.warned.add((self.key, topic))
            warnings.warn(f"column {self.key!r} {message}", UserWarning, stacklevel=2)

    def _nulls(self) -> pl.Series:
        return pl.Series(dtype=pl.String).extend_constant(None, len(self))


def floats(series: pl.Series) -> Floats:
    return series.cast(pl.Float64).to_numpy(writable=True)


def _cleaned(strings: pl.Series) -> pl.Series:
    return strings.str.strip_chars(EDGES).str.normalize("NFC")


def _stored(cell: Any, quantity: Quantity) -> float:
    if quantity == "number":
        return float(cell) if isinstance(cell, Real | Decimal | np.bool_) else np.nan
    if quantity == "date":
        cell = getattr(cell, "start_time", cell)  # a pandas Period
        if isinstance(cell, datetime):
            return cell.timestamp() if cell.tzinfo else (cell - _EPOCH).total_seconds()
        return (cell - _EPOCH.date()).total_seconds() if isinstance(cell, date) else np.nan
    if isinstance(cell, time):
        cell = datetime.combine(_EPOCH, cell, None) - _EPOCH
    return cell.total_seconds() if isinstance(cell, timedelta) else np.nan
