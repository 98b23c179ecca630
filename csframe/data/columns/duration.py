"""Duration columns, in seconds. A time of day is the time since midnight."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, Self

import numpy as np
import polars as pl

from csframe.core.jit import Floats
from csframe.data.columns.cells import Cells, floats
from csframe.data.columns.column import Parsed

Unit = Literal["hour", "minute"]
Form = Literal["short", "long"]

_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
_SUBSECONDS = {"milli": 1e-3, "micro": 1e-6}
_AMOUNT = r"\d+(?:\.\d+)?"
_SECOND = r"(?<second>[0-5]\d(?:[.,]\d+)?)"
# As Python and pandas write them, where a minus belongs to the days alone: -1 days +23:00:00.
_CLOCK = (
    r"^(?:(?<day>-?\d+) days?,? \+?|(?<minus>-))?"
    rf"(?<hour>\d+):(?<minute>[0-5]\d)(?::{_SECOND})?(?:Z| UTC| GMT)?$"
)
_TWELVE_HOURS = (
    rf"^(?<hour>0?\d|1[0-2])(?:[:.](?<minute>[0-5]\d)(?:[:.]{_SECOND})?)?"
    r"\s?(?i:(?<half>[ap])\.?\s?m\.?)(?: UTC| GMT)?$"
)
_HOURS_AND_MINUTES = r"^(?<hour>\d\d?) ?h ?(?<minute>[0-5]\d)$"
_MINUTES = rf"^(?<minus>-)?(?<minute>\d+):{_SECOND}$"
_STOPWATCH = r"^(?<minus>-)?(?<minute>\d+):(?<second>[0-5]\d[.,]\d+)$"  # only seconds have decimals
_UNDER_A_MINUTE = r"^(?<second>[0-5]?\d[.,]\d+)$"
_ISO = (
    rf"^(?<minus>-)?P(?:(?<week>{_AMOUNT})W)?(?:(?<day>{_AMOUNT})D)?"
    rf"(?:T(?:(?<hour>{_AMOUNT})H)?(?:(?<minute>{_AMOUNT})M)?(?:(?<second>{_AMOUNT})S)?)?$"
)
_UNITS = {
    "week": "w|weeks?",
    "day": "d|days?",
    "hour": "h|hrs?|hours?",
    "minute": "m|mins?|minutes?",
    "second": "s|secs?|seconds?",
    "milli": "ms",
    "micro": "[µu]s",
}
_WORDS = "^" + "".join(rf"(?:(?<{u}>-?{_AMOUNT}) ?(?:{w}),? ?)?" for u, w in _UNITS.items()) + "$"
_OTHERS = (_TWELVE_HOURS, _ISO, _WORDS, _HOURS_AND_MINUTES)
_PATTERNS = {
    "hour": (_CLOCK, _STOPWATCH, *_OTHERS),
    "minute": (_MINUTES, _CLOCK, _UNDER_A_MINUTE, *_OTHERS),
}

_SHORT = r"^-?(\d+):[0-5]\d$"
_LONG_RACE_HOURS = 6
# The long form is a sign of minutes only with as few hours as a race or a recording has.
_FORMS = {"short": _SHORT, "long": rf"^0?[0-{_LONG_RACE_HOURS - 1}]:\d\d:\d\d"}
_REMEDY = "write hours, minutes and seconds in every cell, as in 0:04:30 or 4:30:00"


@dataclass(frozen=True)
class Duration(Parsed):
    """A duration column, in seconds. `leading_unit` is the unit of the 4 in a cell such as 4:30.

    Where the training rows did not settle that unit, `unseen_form` is the form that they lacked,
    "short" for 4:30 or "long" for 1:02:00. A cell in that form gets a warning.
    """

    leading_unit: Unit = "hour"
    unseen_form: Form | None = None

    kind = "duration"

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        return cells.all_are("duration", partial(is_duration, cells))

    @classmethod
    def fit(cls, cells: Cells, lenient: bool = False) -> Self:
        """With `lenient`, text that fails to parse counts as missing, and the caller must warn."""
        if lenient:
            cells.table.conventions.warned.add((cells.key, "unread"))
        if _has_stopwatch_times(cells):
            durations(cells, "minute", lenient)
            return cls("minute", lenient=lenient)
        hours = durations(cells, "hour", lenient) / _SECONDS["hour"]
        return cls(*_infer_unit(cells, hours), lenient=lenient)

    def read(self, cells: Cells) -> list[Floats]:
        if self.unseen_form is not None and len(cells.distinct):
            self._warn_of_new_form(cells, self.unseen_form)
        return [durations(cells, self.leading_unit, self.lenient)]

    def _warn_of_new_form(self, cells: Cells, form: Form) -> None:
        for cell in cells.distinct.filter(cells.distinct.str.contains(_FORMS[form])).head(1):
            cells.warn(
                "unit",
                f"has {cell!r}, a form that the training rows lacked. The model reads 4:30 as"
                f" {_describe_unit(self.leading_unit)}; if that is wrong, {_REMEDY}",
            )


def is_duration(cells: Cells, text: pl.Series) -> pl.Series:
    """Which of the strings `text`, taken from `cells`, are clearly durations."""
    # A bare 5m or 30s could be metres or an age, so a letter alone for a unit is no evidence.
    vague = text.str.contains(r"^[\d.]+ ?[a-z]$")
    return _parse(text, "minute" if _has_stopwatch_times(cells) else "hour").is_not_null() & ~vague


def durations(cells: Cells, unit: Unit | None = None, lenient: bool = False) -> Floats:
    """The column in seconds. `unit` is that of the 4 in 4:30; by default the cells decide it."""
    unit = unit or Duration.fit(cells).leading_unit
    values = cells.stored("duration")
    if cells.may_hold_text:
        values = np.fmax(values, cells.parsed(partial(_parse, unit=unit)))
    if (unread := cells.unread(values, lenient)).any():
        raise cells.fault(unread, "is not a duration; write it like 1:30:00 or 2 days 01:30:00")
    return values


def _has_stopwatch_times(cells: Cells) -> bool:
    """Whether some cell is like 4:30.5, which can only be minutes and seconds."""
    return cells.distinct.str.contains(_STOPWATCH).any()


def _infer_unit(cells: Cells, hours: Floats) -> tuple[Unit, Form | None]:
    """Decide whether 4:30 starts with hours or minutes: `leading_unit` and `unseen_form`.

    `hours` holds each cell's value in hours, parsed as if 4:30 were hours and minutes. The evidence
    is the size of the cells that have all three fields.
    """
    text = cells.distinct
    if cells.series.dtype == pl.Time or text.str.contains(_TWELVE_HOURS).any():
        return "hour", None
    is_short = cells.text.str.contains(_SHORT).fill_null(False).to_numpy()
    short, long = abs(hours[is_short]), abs(hours[~is_short & ~np.isnan(hours)])
    if len(long) == 0:
        on_a_clock = text.str.contains(r"^(?:[01]\d|2[0-3]):").all() and (short < 10).any()
        return "hour", None if on_a_clock else "long"
    has_clocks = text.str.contains(r"^\d+:\d\d:").any()
    like_a_race = has_clocks and long.max() < _LONG_RACE_HOURS
    like_a_day = has_clocks and not like_a_race and long.max() < 24
    if len(short) == 0:
        return "minute" if like_a_race else "hour", None if like_a_day else "short"
    if has_clocks and long.max() < 24 <= short.max() < 60:
        return "minute", None
    if like_a_day and short.max() < 24:
        return "hour", None
    # A stopwatch leaves the hours out only when there are none.
    unit: Unit = "minute" if like_a_race and long.min() >= 1 and short.max() < 60 else "hour"
    cell = cells.first(is_short)[1]
    cells.warn(
        "unit",
        f"has {cell!r}, which could be hours and minutes or minutes and seconds. It is read as"
        f" {_describe_unit(unit)}; if that is wrong, {_REMEDY}",
    )
    return unit, None


def _describe_unit(unit: Unit) -> str:
    return "hours and minutes" if unit == "hour" else "minutes and seconds"


def _parse(text: pl.Series, unit: Unit) -> pl.Series:
    """Seconds by the first pattern that fits each string, and null if none does."""
    seconds = np.full(len(text), np.nan)
    for pattern in _PATTERNS[unit]:
        if len(rows := np.flatnonzero(np.isnan(seconds))) == 0:
            break
        fields = text.gather(rows).str.extract_groups(pattern).struct.unnest()
        if any(field.count() for field in fields):
            seconds[rows] = floats(fields.select(_seconds(fields.columns)).to_series())
    return pl.Series(seconds, nan_to_null=True)


def _seconds(fields: list[str]) -> pl.Expr:
    """The expression that computes seconds from a pattern's named groups, `fields`."""
    sizes = {unit: size for unit, size in (_SECONDS | _SUBSECONDS).items() if unit in fields}
    amounts = {unit: pl.col(unit).str.replace(",", ".").cast(float, strict=False) for unit in sizes}
    if "half" in fields:
        amounts["hour"] = amounts["hour"] % 12 + 12 * pl.col("half").is_in(["p", "P"]).cast(int)
    total = pl.sum_horizontal(amounts[unit] * size for unit, size in sizes.items())
    if "minus" in fields:
        total = pl.when(pl.col("minus").is_null()).then(total).otherwise(-total)
    found = pl.any_horizontal(pl.col(unit).is_not_null() for unit in sizes)
    return pl.when(found).then(total.round(6))
