"""How reports write numbers, money and names."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal

from csframe.utils.errors import InputError

_MAX_CURRENCY_CHARACTERS = 20


def figure(value: object) -> str:
    """A table's cell as text. A float gets about four digits, and None or NaN is left blank."""
    if isinstance(value, list):
        return ", ".join(map(figure, value))
    if not isinstance(value, float):
        return "" if value is None else f"{value:,}" if type(value) is int else str(value)
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value + 0.0:.4g}"


@dataclass(frozen=True)
class Money:
    """Writes amounts in a `currency`: a symbol goes before the number, and a word after it.

    >>> Money("$")(-1234.5), Money("EUR").exact(1672.25), Money()(0.12345)
    ('-$1,230', '1,672.25 EUR', '0.123')
    """

    currency: str | None = None

    def __post_init__(self) -> None:
        unit = self.currency
        if unit is not None and (not isinstance(unit, str) or len(unit) > _MAX_CURRENCY_CHARACTERS):
            raise InputError(f"currency must be a symbol or a short word, like EUR, not {unit!r}")

    def __call__(self, value: float) -> str:
        """An estimate, to three significant digits."""
        return self._with_unit(figure(three_digits(value)))

    def exact(self, value: float) -> str:
        """An amount that is paid, with every digit but the noise of floating point."""
        digits = f"{Decimal(f'{value + 0.0:.15g}'):,f}"
        return self._with_unit(f"{digits}0" if digits[-2:-1] == "." else digits)

    def total(self, value: float) -> str:
        """A sum over rows, with the digits that a table shows."""
        return self._with_unit(figure(float(value)))

    def span(self, low: float, high: float) -> str:
        """An interval. One that holds zero shows both its signs."""
        if math.isnan(low):
            return ""
        if low == high:
            return self(low)
        return f"{self(low)} to {'+' if low < 0 < high else ''}{self(high)}"

    def heading(self, name: str) -> str:
        """The heading of a table's column, or of a plot's axis, whose numbers are money."""
        return f"{name} ({self.currency})" if self.currency else name

    def _with_unit(self, digits: str) -> str:
        if not self.currency or not digits:
            return digits
        if digits[-2:-1] == ".":
            digits += "0"
        if self.currency.rstrip(".")[-1:].isalpha():
            return f"{digits} {self.currency}"
        return f"-{self.currency}{digits[1:]}" if digits[0] == "-" else self.currency + digits


money = Money()
"""Writes an estimate with no unit, as a table's cell has it."""

span = money.span


def three_digits(value: float) -> float:
    """An estimate rounded as sentences give it, so that a table beside them shows the same."""
    return float(f"{value:.3g}")


def with_interval(estimate: float, low: float, high: float) -> str:
    """A table's cell with an estimate, and its interval on a second line."""
    return f"{money(estimate)}\n({span(low, high)})" if low < high else money(estimate)


def percent(share: float) -> str:
    """A share as a percentage: two digits below 10%, and otherwise one decimal at most."""
    if math.isnan(share):
        return ""
    return f"{100 * share:.2g}%" if 0 < share < 0.1 else f"{100 * share:.1f}%".replace(".0%", "%")


def counted(count: float, noun: str) -> str:
    """A number with its noun: "1 row", "1,200 rows"."""
    return f"{count:,.0f} {noun}" if round(count) == 1 else f"{count:,.0f} {noun}s"


def quoted(name: object) -> str:
    return f"\u201c{name}\u201d"


def series(items: Iterable[str]) -> str:
    """Items as a sentence lists them: "a, b and c"."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def sentences(*parts: str) -> str:
    """Those of the sentences that are not empty, as a paragraph."""
    return " ".join(filter(None, parts))


def first_of(shown: int, total: int, kind: str) -> str:
    """A note that a table was cut short, such as "These are the largest 10 of 77."; or nothing."""
    return f"These are the {kind} {shown:,} of {total:,}." if shown < total else ""
