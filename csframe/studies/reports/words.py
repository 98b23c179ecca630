"""Numbers and names as a report writes them."""

import math
from collections.abc import Iterable
from typing import Any


def figure(value: Any) -> str:
    """A table's cell for people: about four digits, and no exponent for everyday money."""
    if not isinstance(value, float):
        return "" if value is None else f"{value:,}" if type(value) is int else str(value)
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value + 0.0:.4g}"


def money(value: float) -> str:
    """An estimate, to the three digits that it can bear."""
    return figure(float(f"{value:.3g}"))


def span(low: float, high: float) -> str:
    """An interval. One that holds zero shows both its signs."""
    if math.isnan(low):
        return ""
    if low == high:
        return money(low)
    return f"{money(low)} to {'+' * (low < 0 < high)}{money(high)}"


def percent(share: float) -> str:
    if math.isnan(share):
        return ""
    return f"{100 * share:.2g}%" if 0 < share < 0.1 else f"{100 * share:.1f}%".replace(".0%", "%")


def quoted(name: object) -> str:
    return f"\u201c{name}\u201d"


def series(items: Iterable[str]) -> str:
    """Items as a sentence lists them: "a, b and c"."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last
