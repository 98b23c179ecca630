"""Recognise a cell after a spreadsheet has reformatted it."""

import re
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache

from csframe.data.columns.spelling import loose

_NUMBER = re.compile(
    r"(\W{0,3}?)([.,]?[0-9][0-9.,' \u00a0\u202f]{0,40})(e[-+]?[0-9]{1,3})?(\W{0,3})"
)
_UNIT = re.compile(r"^[a-z]{1,3}|[a-z]{1,3}$")
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = re.compile(rf"(?:{_MONTHS.replace(' ', '|')})[a-z]{{0,6}}")
_DATE = re.compile(r"[0-9]+(?:[-/:., t]+[0-9]+){1,7}(?: ?(?:[ap]m|z|utc|\+[0-9:]+))?")
_RELATIVE_PRECISION = Decimal("1e-14")  # a spreadsheet keeps 15 significant digits


def same_value(sent: str, returned: str, kind: str | None = None) -> bool:
    """Whether two cells differ only in case, spaces, rounding, or a number's or date's format."""
    if sent == returned or loose(sent) == loose(returned):
        return True
    originals, readings = (_numbers(text, kind == "number") for text in (sent, returned))
    if any(_rounds_to(a, b) for a in originals for b in readings):
        return True
    if originals and readings and kind != "date":
        return False
    sent_parts, returned_parts = _date_parts(sent), _date_parts(returned)
    if kind in ("date", "duration") and not returned_parts:
        return bool(readings)  # spreadsheets store a date as a count of days
    return bool(sent_parts and returned_parts) and (
        sent_parts <= returned_parts or returned_parts <= sent_parts
    )


def _rounds_to(a: Decimal, b: Decimal) -> bool:
    """Whether `a`, rounded to the digits that `b` shows, is `b`."""
    last_place = Decimal(1).scaleb(int(b.as_tuple().exponent))
    return abs(a - b) <= max(last_place / 2, abs(a) * _RELATIVE_PRECISION)


@lru_cache(2**14)
def _numbers(text: str, units: bool) -> list[Decimal]:
    """Return a cell's values under either decimal mark. `units` allows a currency in letters."""
    text = text.casefold().removeprefix("'")
    found = _NUMBER.fullmatch(_UNIT.sub("", text) if units else text)
    if not found:
        return []
    before, digits, power, after = found.groups("")
    sign = "-" if {*before, *after} & {"-", "(", "\u2212"} else ""
    readings = []
    for mark in ".,":
        whole, _, fraction = digits.strip().partition(mark)
        if re.fullmatch(r"[0-9]*|[1-9][0-9]{0,2}(\D[0-9]{2,3})*\D[0-9]{3}", whole):
            with suppress(ArithmeticError):
                readings.append(Decimal(f"{sign}{re.sub('[^0-9]', '', whole)}.{fraction}{power}"))
    return readings + [number.scaleb(-2) for number in readings if "%" in after]


def _date_parts(text: str) -> set[int]:
    """Return the nonzero numbers in a date or time, with two-digit years and a 12-hour clock."""
    months = _MONTHS.split()
    text = _MONTH.sub(lambda name: f" {months.index(name[0][:3]) + 1} ", loose(text)).strip()
    if not _DATE.fullmatch(text):
        return set()
    text = re.sub(r"(?<![0-9:])([0-9]{1,2}):", lambda hour: f"{int(hour[1]) % 12}:", text)
    return {int(part[-2:]) for part in re.findall("[0-9]+", text)} - {0}
