"""The error for a caller's mistake, and the checks and wording that many modules share."""

import difflib
import math
import re
from collections.abc import Iterable
from importlib.util import find_spec
from numbers import Integral, Real
from typing import Any

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_LONGEST_NAME, _START_OF_NAME = 200, 30  # characters


class InputError(ValueError):
    """Something given to csframe is wrong. The message names the cause and the remedy."""


def visible(text: object) -> str:
    """Text with the characters that could steer a terminal spelt out."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def listing(names: Iterable[object], most: int = 12) -> str:
    """The first few names, quoted."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(_quoted, names[:most])) + more


def _quoted(name: object) -> str:
    """Cut short if it is long: a file that is misread can be one name from end to end."""
    long = isinstance(name, str) and len(name) > _LONGEST_NAME
    return f"{str(name)[:_START_OF_NAME]!r}..." if long else repr(name)


def unknown(what: str, name: object, choices: Iterable[object], heading: str = "Known") -> str:
    """Say that `name` is none of `choices`, and which of them is closest."""
    choices = list(choices)
    spelt = {str(choice).casefold(): choice for choice in choices}
    close = difflib.get_close_matches(str(name).casefold(), spelt, n=1, cutoff=0.5)
    hint = f"; did you mean {_quoted(spelt[close[0]])}?" if close else "."
    return f"unknown {what} {_quoted(name)}{hint} {heading}: {listing(choices) or 'none'}"


def require_extra(what: str, extra: str, *modules: str) -> None:
    """Refuse `what` unless the extra's `modules` are installed."""
    if not all(map(find_spec, modules)):
        raise InputError(
            f'{what} needs the extra `{extra}`: run pip install ".[{extra}]" at the top of your'
            " clone of csframe"
        )


def whole_number(name: str, value: Any, least: int = 1) -> int:
    """`value` as an int, if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def amount(name: str, value: Any, *, zero: bool = True, infinite: bool = False) -> float:
    """`value` as a float, if it is a number that is not negative."""
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (number >= 0 if zero else number > 0) or (math.isinf(number) and not infinite):
        kind = "a number" if infinite else "a finite number"
        raise InputError(
            f"{name} must be {kind} {'of 0 or more' if zero else 'above 0'}, not {value!r}"
        )
    return number
