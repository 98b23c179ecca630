"""One column's cells, separated into strings, which are parsed, and typed values, which are not."""

import warnings
from collections.abc import Callable, Hashable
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
_MAX_QUOTED_CHARACTERS = 80
_SCREENING_VALUES = 200  # so many distinct values are enough to rule a kind out


class Cells:
    """The column `key` of a table, with cached views of it for inference and parsing.

    A "stored" or "typed" value is one that is not a string, such as a float or a timestamp.
    """

    def __init__(self, table: Table, key: Hashable) -> None:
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
        """Whether strings such as "NA" mean missing, as in CSV, which has no null of its own."""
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
        """The cleaned strings that might be a number, date or duration, and null for the rest."""
        if not self.may_hold_text:
            return self.strings
        text = _cleaned(self.strings)
        return text.set(text.str.to_lowercase().is_in(NO_QUANTITY).fill_null(False), None)

    @cached_property
    def distinct(self) -> pl.Series:
        """The distinct values of `text`, in order of first appearance."""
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
        """Every cell as a cleaned string, and null where it is missing."""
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
        """The typed values of that `quantity` as floats (times in seconds); NaN elsewhere."""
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
        """Apply `parse` to the distinct strings, and map the results back to the rows."""
        if self.distinct.is_empty():
            return np.full(len(self), np.nan)
        return floats(self.text.replace_strict(self.distinct, parse(self.distinct), default=None))

    def unread(self, values: Floats, lenient: bool = False) -> Bools:
        """A mask of the cells that failed to parse: they are not empty, but NaN in `values`.

        If `lenient`, strings are left out of the mask, with a warning that they count as missing.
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
                f" as {listing(examples.str.head(_MAX_QUOTED_CHARACTERS))}; it counts as missing",
            )
        return gaps & self.typed if lenient else written | (gaps & self.typed)

    def all_are(
        self,
        quantity: Quantity,
        recognise: Callable[[pl.Series], pl.Series],
        resemble: Callable[[pl.Series], pl.Series] | None = None,
    ) -> bool:
        """Whether every cell that is not empty is a `quantity`.

        `recognise` marks the strings that parse, and `resemble` those that at least look like one.
        If most cells resemble the quantity but some do not parse, those are probably typos, so this
        raises an InputError instead of returning False.
        """
        resemble = resemble or recognise
        stored = self.stored(quantity)
        strays = self.typed & np.isnan(stored)
        if self.distinct.is_empty() and not strays.any():
            return bool(self.typed.any())
        some = self.distinct.head(_SCREENING_VALUES)
        if np.isnan(stored).all() and not (
            some.str.contains(_DIGIT).any() and resemble(some).any()
        ):
            return False
        unparsed = self.distinct.filter(~recognise(self.distinct))
        if unparsed.is_empty() and not strays.any():
            return True
        like = resemble(self.distinct)
        n_alike = like.sum() + len(np.unique(stored[~np.isnan(stored)]))
        if n_alike > max(10, 2 * ((~like).sum() + strays.sum())):
            raise self.fault(
                strays | self.text.is_in(unparsed.to_list()).fill_null(False).to_numpy(),
                f"is not a plain {quantity}, as the column seems to hold. Correct or empty the"
                f" cell, or {self.remedy('category')}",
            )
        return False

    def holding(self, text: str) -> Bools:
        """A mask of the cells whose cleaned string is `text`."""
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
        if len(shown) > _MAX_QUOTED_CHARACTERS:
            shown = shown[:_MAX_QUOTED_CHARACTERS] + "..."
        return self.table.fault(row, self.key, f"{shown} {problem}")

    def remedy(self, kind: str) -> str:
        """Advice on how to declare the column's kind, for Python or for the command line."""
        if self.table.origin is None:
            return f"pass columns={{{self.key!r}: {kind!r}}}"
        return f"name the column with --{'drop' if kind == 'ignore' else kind}"

    def warn(self, topic: str, message: str) -> None:
        """Warn about this column, once for each `topic` however many chunks its file has."""
        if (self.key, topic) not in self.table.conventions.warned:
            self.table.conventions.warned.add((self.key, topic))
            warnings.warn(f"column {self.key!r} {message}", UserWarning, stacklevel=2)

    def _nulls(self) -> pl.Series:
        return pl.Series(dtype=pl.String).extend_constant(None, len(self))


def floats(series: pl.Series) -> Floats:
    """The series as a writable float array, with NaN for null."""
    return series.cast(pl.Float64).to_numpy(writable=True)


def _cleaned(strings: pl.Series) -> pl.Series:
    return strings.str.strip_chars(EDGES).str.normalize("NFC")


def _stored(cell: object, quantity: Quantity) -> float:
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
