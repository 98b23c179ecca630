"""`InputError`, and the argument checks and message helpers that many modules share."""

import difflib
import math
import re
from collections.abc import Iterable
from importlib.util import find_spec
from numbers import Integral, Real

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_MAX_NAME_CHARS, _SHORTENED_NAME_CHARS = 200, 30


class InputError(ValueError):
    """Something given to csframe is wrong. The message names the cause and the remedy."""


def visible(text: object) -> str:
    """The text with its control characters escaped, so that it is safe to print to a terminal."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], str(text))


def listing(names: Iterable[object], most: int = 12) -> str:
    """The first `most` names, quoted and joined by commas, and a count of the rest."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(_quoted, names[:most])) + more


def _quoted(name: object) -> str:
    """The name's repr, shortened if it is long: a misread file can be one name from end to end."""
    long = isinstance(name, str) and len(name) > _MAX_NAME_CHARS
    return f"{str(name)[:_SHORTENED_NAME_CHARS]!r}..." if long else repr(name)


def unknown(what: str, name: object, choices: Iterable[object], heading: str = "Known") -> str:
    """A message that `name` is none of `choices`, which suggests the closest one."""
    choices = list(choices)
    spelt = {str(choice).casefold(): choice for choice in choices}
    close = difflib.get_close_matches(str(name).casefold(), spelt, n=1, cutoff=0.5)
    hint = f"; did you mean {_quoted(spelt[close[0]])}?" if close else "."
    return f"unknown {what} {_quoted(name)}{hint} {heading}: {listing(choices) or 'none'}"


def require_extra(what: str, extra: str, *modules: str) -> None:
    """Raise an `InputError` that `what` needs the `extra`, unless its `modules` are installed."""
    if not all(map(find_spec, modules)):
        raise InputError(
            f'{what} needs the extra `{extra}`: run pip install ".[{extra}]" at the top of your'
            " clone of csframe"
        )


def whole_number(name: str, value: object, least: int = 1) -> int:
    """Validate the argument `name` as an integer of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def amount(name: str, value: object, *, zero: bool = True, infinite: bool = False) -> float:
    """Validate the argument `name` as a non-negative number.

    `zero` and `infinite` say whether those two values are allowed.
    """
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (number >= 0 if zero else number > 0) or (math.isinf(number) and not infinite):
        kind = "a number" if infinite else "a finite number"
        raise InputError(
            f"{name} must be {kind} {'of 0 or more' if zero else 'above 0'}, not {value!r}"
        )
    return number
