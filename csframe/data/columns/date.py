"""Date and time columns, typed or written as text. Times with a zone are converted to UTC."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Self

import numpy as np
import polars as pl

from csframe.core.jit import Floats, Ints
from csframe.data.columns.cells import Cells, floats
from csframe.data.columns.column import Block, Parsed
from csframe.utils.errors import InputError

PARTS = {"hour": 24, "weekday": 7, "month": 12, "day": 0}
"""The calendar features, counted from 0, with their numbers of levels. 0 marks a numeric one."""

_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_MONTHS = {"sept": 9} | {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES, start=1)
    for spelling in (name, name[:3], str(number), f"{number:02}")
}
_NAME = "|".join(name for name in _MONTHS if name.isalpha())
_YEAR, _DAY = r"(?<year>\d{4}|\d\d)", r"(?<day>\d\d?)(?:st|nd|rd|th)?"
_TIME_OF_DAY = (
    r"(?:(?:t|,? +(?:at )?)(?<hour>\d\d?):(?<minute>\d\d?)(?::(?<second>\d\d?(?:[.,]\d+)?))?"
    r"\s?(?<half>[ap]\.?\s?m\.?)?)? ?(?:z|utc|gmt)?(?:(?<zone>[-+]\d\d):?(?<zone_minute>\d\d)?)?"
)
_PLAIN_DAYS = (
    rf"(?<year>\d{{4}})[-/.](?<month>\d\d?|{_NAME})[-/.](?<day>\d\d?)",
    rf"{_DAY}[-/. ]+(?<month>{_NAME})[-/., ]+{_YEAR}",
    rf"(?<month>{_NAME})[-/. ]+{_DAY}[-/., ]+{_YEAR}",
    r"(?<year>\d{4})[年년] ?(?<month>\d\d?)[月월] ?(?<day>\d\d?)[日일]",
    r"(?<day>\d\d?)\.(?<month>\d\d?)\.(?<year>\d{4})",
    r"(?<day>\d\d)\.(?<month>\d\d)\.(?<year>\d\d)",
)
_ORDERED_DAYS = {
    order: (
        rf"(?<{first}>\d\d?)/(?<{second}>\d\d?)/{_YEAR}",
        rf"(?<{first}>\d\d?)-(?<{second}>\d\d?)-(?<year>\d{{4}})",
        rf"(?<{first}>\d\d)-(?<{second}>\d\d)-(?<year>\d\d)",
    )
    for order, first, second in (("day first", "day", "month"), ("month first", "month", "day"))
}
# These could as well be codes, so they are read only in a column that is known to hold dates.
_TERSE_DAYS = (
    r"(?<year>\d{4})-(?<month>\d\d)(?<day>)",
    r"(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)",
)
_THREE_FIELDS = r"\d\D+\w+\D+\d|^\D+\d+\D+\d\d"
_WITH_A_CLOCK = r"^(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[-/.]\w+[-/.]\d{4})[T ]\d\d?:\d\d.{0,24}$"
_ZONE = r"(?i)(?:z|utc|gmt)$|[-+]\d\d:\d\d$|(?:utc|gmt|\d:\d[^-+]*)[-+]\d\d(?:\d\d)?$"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_ZONE_CHANGED = {
    True: "has times without a time zone, though the training rows had one. They are taken to be"
    " in UTC; if they are local times, give them their zone",
    False: "has times with a time zone, though the training rows had none. They are converted to"
    " UTC; if the training rows were in local time, leave the zone out",
}


@dataclass(frozen=True)
class Date(Parsed):
    """A date column. Its features are the seconds since 1970, followed by its calendar `parts`.

    `parts` lists those of `PARTS` that varied in training. `order` is "day first" or "month first",
    if the training text settled that. `zoned` says whether the training rows had a time zone, and
    is None if that is not known.
    """

    parts: list[str]
    order: str | None = None
    zoned: bool | None = None

    kind = "date"

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        return cells.all_are("date", is_date, lambda t: is_date(t) | t.str.contains(_WITH_A_CLOCK))

    @classmethod
    def fit(cls, cells: Cells) -> Self:
        seconds = dates(cells)
        known = _parts(seconds[~np.isnan(seconds)])
        varied = [part for part in PARTS if len(np.unique(known[part])) > 1]
        if len(zoned := _zoned(cells, seconds)) > 1:
            cells.warn(
                "zone",
                "has times with a time zone and times without one, which are taken to be in UTC;"
                " if they are not, give them their zone",
            )
        order = cells.table.conventions.date_orders.get(cells.key)
        return cls(varied, order, zoned.pop() if len(zoned) == 1 else None)

    @property
    def blocks(self) -> list[Block]:
        parts = (Block("category" if PARTS[part] else "number") for part in self.parts)
        return [Block("number"), *parts]

    def read(self, cells: Cells) -> list[Floats]:
        seconds = dates(cells, self.order, self.lenient)
        if self.zoned is not None and (not self.zoned) in _zoned(cells, seconds):
            cells.warn("zone", _ZONE_CHANGED[self.zoned])
        gaps, parts = np.isnan(seconds), _parts(np.nan_to_num(seconds))
        return [seconds, *(np.where(gaps, np.nan, parts[part]) for part in self.parts)]


def is_date(text: pl.Series) -> pl.Series:
    """Which strings are dates, with either the day or the month first."""
    if not (possible := text.str.contains(_THREE_FIELDS)).any():
        return possible
    either = (*_PLAIN_DAYS, *_ORDERED_DAYS["day first"], *_ORDERED_DAYS["month first"])
    return _parse(text, either).is_not_null()


def dates(cells: Cells, trained_order: str | None = None, lenient: bool = False) -> Floats:
    """Parse the column as seconds since 1970. `trained_order` settles dates such as 01/02/2024."""
    values = cells.stored("date")
    if cells.may_hold_text:
        try:
            ordered: tuple[str, ...] = _ORDERED_DAYS[_day_month_order(cells, trained_order)]
        except InputError:
            if not lenient:
                raise
            ordered = ()
        days = (*_PLAIN_DAYS, *ordered, *_TERSE_DAYS)
        values = np.fmax(values, cells.parsed(partial(_parse, days=days)))
    if (unread := cells.unread(values, lenient)).any():
        raise cells.fault(unread, "is not a date, or not like the others; write it like 2024-01-31")
    return values


def _zoned(cells: Cells, seconds: Floats) -> set[bool]:
    """A set that holds True if some parsed cell has a time zone, and False if some has none."""
    read, dtype = ~np.isnan(seconds), cells.series.dtype
    if not cells.may_hold_text:
        return {getattr(dtype, "time_zone", None) is not None} if read.any() else set()
    text = cells.distinct if read.all() else cells.text.filter(read).drop_nulls()
    found = set(text.str.contains(_ZONE).unique())
    if dtype == pl.Object:
        stored = cells.series.filter(cells.typed).to_list()
        found |= {isinstance(cell, datetime) and cell.tzinfo is not None for cell in stored}
    return found


def _day_month_order(cells: Cells, trained_order: str | None) -> str:
    """Choose "day first" or "month first", and remember it for the file's later chunks."""
    settled = cells.table.conventions.date_orders
    if cells.key not in settled:
        text = cells.distinct.filter(cells.distinct.str.contains(r"^\D*\d\d?[-/]\d\d?[-/]"))
        if text.is_empty():
            return "day first"
        if _could_begin_with_the_year(text):
            problem = "could have the day or the year first; write it like 2024-01-31"
            raise cells.fault(cells.holding(text[0]), problem)
        day, month = (_parse(text, days) for days in _ORDERED_DAYS.values())
        if day.null_count() != month.null_count():
            trained_order = "day first" if day.null_count() < month.null_count() else "month first"
        elif not (day != month).any():
            return trained_order or "day first"
        elif trained_order is None:
            problem = "could have the day or the month first; write it like 2024-01-31"
            raise cells.fault(cells.holding(text.filter(day != month)[0]), problem)
        settled[cells.key] = trained_order
    return settled[cells.key]


def _could_begin_with_the_year(text: pl.Series) -> bool:
    """Whether dates such as 24-01-31 may start with the year: the last field varies like a day."""
    fields = text.str.extract_groups(
        r"^(\d\d)[-/](0\d|1[0-2])[-/]([0-2]\d|3[01])\b"
    ).struct.unnest()
    first, _, last = fields
    return not first.has_nulls() and last.n_unique() > max(12, first.n_unique())


def _parts(seconds: Floats) -> dict[str, Floats | Ints]:
    days = (seconds // 86_400).astype(np.int64)
    months = days.astype("M8[D]").astype("M8[M]")
    return {
        "hour": seconds % 86_400 // 3_600,
        "weekday": (days + 3) % 7,  # 1970 began on a Thursday, and Monday is 0
        "month": months.astype(np.int64) % 12,
        "day": days - months.astype("M8[D]").astype(np.int64),
    }


def _parse(text: pl.Series, days: tuple[str, ...]) -> pl.Series:
    """Seconds by the first of the patterns that fits each string, and null if none does."""
    seconds = np.full(len(text), np.nan)
    for day in days:
        if len(rows := np.flatnonzero(np.isnan(seconds))) == 0:
            break
        pattern = f"^{_WEEKDAY}{day}{_TIME_OF_DAY}$"
        fields = text.gather(rows).str.to_lowercase().str.extract_groups(pattern).struct.unnest()
        if fields["year"].null_count() < len(rows):
            seconds[rows] = floats(fields.select(_seconds()).to_series())
    return pl.Series(seconds, nan_to_null=True)


def _seconds() -> pl.Expr:
    """The expression that computes seconds since 1970 from a pattern's named groups."""

    def number(name: str, default: int = 0) -> pl.Expr:
        digits = pl.col(name).str.replace(",", ".")
        return digits.cast(pl.Float64, strict=False).fill_null(default)

    year, hour, half = number("year").cast(int), number("hour"), pl.col("half")
    century = pl.when(pl.col("year").str.len_bytes() == 2).then(1900 + 100 * (year < 69).cast(int))
    month = pl.col("month").replace_strict(_MONTHS, default=None, return_dtype=pl.Int64)
    iso = pl.format("{}-{}-{}", year + century.otherwise(0), month, number("day", 1).cast(int))
    midnight = iso.str.to_date("%Y-%m-%d", strict=False).dt.epoch("s")
    afternoon = 12 * half.str.starts_with("p").cast(int)
    hours = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + afternoon)
    west = pl.col("zone").str.starts_with("-").fill_null(False).cast(int)
    minutes = (
        60 * (hours - number("zone")) + number("minute") - (1 - 2 * west) * number("zone_minute")
    )
    micros = (midnight + 60 * minutes) * 1e6 + (number("second") * 1e6).round()
    valid = (hour < 24) & (number("minute") < 60) & (number("second") < 61)
    return pl.when(valid).then(micros / 1e6)
