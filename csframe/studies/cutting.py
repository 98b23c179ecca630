"""Cut rows into segments or periods by a column: the `by` of `evaluate` and `monitor`."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from csframe.core.jit import Floats, Ints
from csframe.data.columns import read
from csframe.data.columns.cells import Cells
from csframe.data.columns.date import Date, dates
from csframe.data.columns.number import Number
from csframe.data.rows import same_length
from csframe.data.table import Table
from csframe.studies.ordering import reading_order
from csframe.utils.errors import InputError

ByLike: TypeAlias = Any
"""A column of X, a list of them, a value for each row, or a dict or frame of such values."""

MISSING, OTHERS = "(missing)", "(others)"
MAX_SEGMENTS = 50  # of one column; its rarer values are taken together
MAX_PERIODS = 2_000

_MAX_NUMBERS_AS_SEGMENTS = 24  # a column with more distinct numbers is cut into bands
_MIN_MEAN_ROWS_PER_PERIOD = 30  # for each distinct number to be a period
_N_SEGMENT_BANDS, _N_PERIOD_BANDS = 5, 10
_ROWS_TO_INFER_THE_KIND = 10_000
_SECONDS_PER_DAY = 86_400
# Each length of period, with the longest span of dates, in days, that is cut into it.
_PERIODS = {"day": 31, "week": 92, "month": 1_096, "quarter": 2_922, "year": np.inf}


@dataclass(frozen=True)
class Cut:
    """A partition of the rows by `column`. `codes` holds each row's position in `values`."""

    column: str
    values: list[str]
    codes: Ints

    def rows(self) -> list[Ints]:
        """The positions of each part's rows."""
        ends = np.bincount(self.codes, minlength=len(self.values)).cumsum()
        return np.split(np.argsort(self.codes.astype(np.int32), kind="stable"), ends[:-1])


def segments_by(by: ByLike, X: Table) -> list[Cut]:
    """A cut for each column of `by`. Numbers go into five bands, and dates into periods."""
    cuts = []
    for name, cells in _columns(by, X):
        cut = _cut(name, cells, _MAX_NUMBERS_AS_SEGMENTS, _N_SEGMENT_BANDS)
        cuts.append(_with_rare_values_merged(cut))
    return cuts


def periods_by(by: ByLike, X: Table) -> Cut:
    """Cut the rows into periods, in time order.

    `by` may be "day", "week", "month", "quarter" or "year". Unless X has a column of that name, its
    only date column is then cut into such periods.
    """
    if by is None:
        return Cut("period", ["all"], np.zeros(len(X), np.int64))
    if isinstance(by, str) and by in _PERIODS and by not in X.keys and (key := _only_date(X)):
        return _by_date(key, dates(Cells(X, key)), by)
    columns = list(_columns(by, X))
    if len(columns) != 1:
        raise InputError("by must be one column, which gives each row's date or period")
    [(name, cells)] = columns
    most = min(MAX_PERIODS, max(len(X) // _MIN_MEAN_ROWS_PER_PERIOD, _MAX_NUMBERS_AS_SEGMENTS))
    cut = _cut(name, cells, most, _N_PERIOD_BANDS, in_row_order=True)
    if len(cut.values) > MAX_PERIODS:
        raise InputError(
            f"{name!r} has {len(cut.values):,} distinct values, and the limit is {MAX_PERIODS:,}"
            " periods; give a column of dates, or one that names each row's period"
        )
    return cut


def _columns(by: ByLike, X: Table) -> Iterator[tuple[str, Cells]]:
    """The name and the cells of each column that `by` stands for."""
    if isinstance(by, Mapping) or hasattr(by, "columns") or isinstance(by, Table):
        table = Table(by)
        same_length(X=len(X), by=len(table))
        yield from ((str(key), Cells(table, key)) for key in table.keys)
    elif isinstance(by, str | int | np.integer) or _lists_columns(by, X):
        for key in dict.fromkeys(by if isinstance(by, list | tuple) else [by]):
            X.require(key, "by names")
            yield str(key), Cells(X, key)
    elif np.ndim(by) != 1:
        raise InputError("by must be a column of X, a list of them, or one value for each row")
    else:
        same_length(X=len(X), by=len(by))
        column = Table(by[:, None]) if isinstance(by, np.ndarray) else Table({"by": by})
        yield str(getattr(by, "name", None) or "by"), Cells(column, column.keys[0])


def _lists_columns(by: ByLike, X: Table) -> bool:
    """Whether `by` is a list of columns, and not a list with a value for each row."""
    if not isinstance(by, list | tuple) or not all(isinstance(key, Hashable) for key in by):
        return False
    if len(by) == len(X):
        return X.names is not None and len(set(by)) == len(by) and set(by) <= set(X.names)
    return len(by) <= X.n_columns


def _cut(name: str, cells: Cells, most: int, n_bands: int, *, in_row_order: bool = False) -> Cut:
    """Cut by one column. Numbers go into `n_bands` if they take more than `most` values."""
    kind = _kind(cells)
    if kind is Date:
        return _by_date(name, dates(cells))
    if kind is Number:
        return _by_number(name, read.numbers(cells.table, cells.key), most, n_bands)
    return _by_category(name, cells, in_row_order)


def _kind(cells: Cells) -> type[Date] | type[Number] | None:
    """Whether a column holds dates or numbers, stored or written; None for categories."""
    if cells.series.dtype.is_numeric():
        return Number
    if cells.series.dtype in (pl.Boolean, pl.Categorical, pl.Enum):
        return None
    step = -(-len(cells) // _ROWS_TO_INFER_THE_KIND)
    sample = Cells(Table(cells.table.take(np.arange(0, len(cells), step))), cells.key)
    with suppress(InputError):  # a column that is only nearly of a kind holds categories
        return Date if Date.suits(sample) else Number if Number.suits(sample) else None
    return None


def _only_date(X: Table) -> str | None:
    found = [key for key in X.names or () if _kind(Cells(X, key)) is Date]
    return found[0] if len(found) == 1 else None


def _by_date(name: str, seconds: Floats, period: str | None = None) -> Cut:
    """Calendar periods. By default their length follows from the span of the dates."""
    known = ~np.isnan(seconds)
    days = (seconds[known] // _SECONDS_PER_DAY).astype(np.int64)
    span = np.ptp(days) if len(days) else 0
    period = period or next(name for name, longest in _PERIODS.items() if span < longest)
    if period in ("day", "week"):
        starts = days if period == "day" else days - (days + 3) % 7  # 1970 began on a Thursday
        distinct, codes = np.unique(starts, return_inverse=True)
        prefix = "" if period == "day" else "week of "
        values = [f"{prefix}{day}" for day in distinct.astype("M8[D]")]
    else:
        months = days.astype("M8[D]").astype("M8[M]").astype(np.int64)
        length = {"month": 1, "quarter": 3, "year": 12}[period]
        distinct, codes = np.unique(months - months % length, return_inverse=True)
        form = {"month": "{0}-{1:02}", "quarter": "{0} Q{2}", "year": "{0}"}[period]
        values = [form.format(1970 + m // 12, m % 12 + 1, m % 12 // 3 + 1) for m in distinct]
    return _with_missing(name, values, codes, known)


def _by_number(name: str, numbers: Floats, most: int, n_bands: int) -> Cut:
    """Each distinct number, or else bands of about equal size, named by the values in them."""
    known = ~np.isnan(numbers)
    ordered = np.sort(numbers[known])
    starts = np.unique(ordered)
    if len(starts) > most:
        starts = np.unique(ordered[np.arange(n_bands) * len(ordered) // n_bands])
    firsts = [*np.searchsorted(ordered, starts), len(ordered)]
    ranges = [(ordered[first], ordered[after - 1]) for first, after in pairwise(firsts)]
    codes = np.searchsorted(starts, numbers[known], side="right") - 1
    return _with_missing(name, _range_names(ranges), codes, known)


def _range_names(ranges: Sequence[tuple[float, float]]) -> list[str]:
    """Each (low, high) as text, with as few digits as tell the ranges apart."""

    def text(number: float, digits: int) -> str:
        return f"{number:.0f}" if 10**digits <= abs(number) < 1e15 else f"{number:.{digits}g}"

    for digits in range(4, 18):
        ends = [dict.fromkeys(text(end, digits) for end in own) for own in ranges]
        if len(set(names := [" to ".join(own) for own in ends])) == len(names):
            break
    return names


def _by_category(name: str, cells: Cells, in_row_order: bool) -> Cut:
    """Cut by category, in the order of an ordered categorical, or else in natural order.

    With `in_row_order`, names that do not start with a digit ("Jan") come as they first appear.
    """
    column = cells.series.cast(pl.String) if cells.series.dtype == pl.Boolean else cells.values
    values = column.drop_nulls().unique(maintain_order=True).to_list()
    if isinstance(cells.series.dtype, pl.Enum):
        values = [values[at] for at in reading_order(values, list(cells.series.dtype.categories))]
    elif not in_row_order or len({re.split("[0-9]", value)[0] for value in values}) == 1:
        values = [values[at] for at in reading_order(values)]
    codes = column.drop_nulls().cast(pl.Enum(values)).to_physical().to_numpy()
    return _with_missing(name, values, codes, column.is_not_null().to_numpy())


def _with_missing(name: str, values: list[str], codes: Ints, known: np.ndarray) -> Cut:
    """The cut, given the `codes` of the `known` rows. The others make one more part."""
    every = np.full(len(known), len(values), np.int64)
    every[known] = codes
    return Cut(name, values if known.all() else [*values, MISSING], every)


def _with_rare_values_merged(cut: Cut) -> Cut:
    if len(cut.values) <= MAX_SEGMENTS:
        return cut
    kept = np.sort(np.argsort(-np.bincount(cut.codes), kind="stable")[: MAX_SEGMENTS - 1])
    recoded = np.full(len(cut.values), len(kept))
    recoded[kept] = np.arange(len(kept))
    return Cut(cut.column, [*(cut.values[at] for at in kept), OTHERS], recoded[cut.codes])
