"""Lengths of time, in seconds. A time of day is the time since midnight."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from csframe.columns.cells import Cells
from csframe.columns.column import Column
from csframe.core.jit import Floats

_SECONDS = {"week": 604_800, "day": 86_400, "hour": 3_600, "minute": 60, "second": 1}
_SECONDS_BELOW = {"milli": 1e-3, "micro": 1e-6}
_AMOUNT = r"\d+(?:\.\d+)?"
# As Python and pandas write them, where a minus belongs to the days alone: -1 days +23:00:00.
_CLOCK = (
    r"^(?:(?<day>-?\d+) days?,? \+?|(?<minus>-))?"
    r"(?<hour>\d+):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:\.\d+)?))?$"
)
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


@dataclass(frozen=True)
class Duration(Column):
    kind = "duration"

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        # A bare 5m or 30s could be metres or an age, so a letter alone for a unit is no evidence.
        vague = r"^[\d.]+ ?[a-z]$"
        return cells.all_are("duration", lambda t: _parse(t).is_not_null() & ~t.str.contains(vague))

    @classmethod
    def fit(cls, cells: Cells) -> Self:
        durations(cells)
        return cls()

    def read(self, cells: Cells) -> list[Floats]:
        return [durations(cells)]


def durations(cells: Cells) -> Floats:
    values = cells.stored("duration")
    if cells.may_hold_text:
        values = np.fmax(values, cells.parsed(_parse))
    if (unread := cells.unread(values)).any():
        raise cells.fault(unread, "is not a duration; write it like 1:30:00 or 2 days 01:30:00")
    return values


def _parse(text: pl.Series) -> pl.Series:
    readings = []
    for pattern in (_CLOCK, _ISO, _WORDS):
        fields = text.str.extract_groups(pattern).struct.unnest()
        sizes = {u: size for u, size in (_SECONDS | _SECONDS_BELOW).items() if u in fields}
        total = pl.sum_horizontal(pl.col(u).cast(float, strict=False) * s for u, s in sizes.items())
        if "minus" in fields:
            total = pl.when(pl.col("minus").is_null()).then(total).otherwise(-total)
        found = pl.any_horizontal(pl.col(unit).is_not_null() for unit in sizes)
        readings.append(fields.select(pl.when(found).then(total.round(6))).to_series())
    return pl.select(pl.coalesce(readings)).to_series()
