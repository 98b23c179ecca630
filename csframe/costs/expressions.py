"""Linear expressions in columns, such as `0.75 * amount + 2`. Parsed, never run as code."""

import re
from collections import deque
from collections.abc import Mapping

from csframe.utils import limits
from csframe.utils.errors import InputError

Linear = dict[str | None, float]
"""The coefficient of each column; the key None holds the constant."""

_COLUMN = r"`(?P<quoted>[^`]+)` | (?P<name>[^\W\d][\w.]*(?:\ +[\w.]+)*)"
_TOKEN = re.compile(
    rf"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?:\ ?%)?)(?![\w.])
      | {_COLUMN}
      | (?P<sign>[-+*/()])
    )""",
    re.VERBOSE,
)
_WRITTEN = re.compile(  # a spreadsheet's number: separators, either decimal mark, a currency
    rf"""(?P<number>
        (?:[A-Z]{{0,3}}[$€£¥₹]\s?)?
        [.,]?[0-9](?:[0-9.,]|[\s'\u2019][0-9]{{3}})*(?:[eE][-+]?[0-9]+)?
        (?:\s?[$€£¥₹])?
    ) | {_COLUMN}""",
    re.VERBOSE,
)
_MAX_NESTING = 50


def parse(text: str) -> Linear:
    """Parse an expression into its coefficients, by recursive descent.

    A column whose name holds punctuation is written in backticks.
    """
    if len(text) > limits.EXPRESSION_LENGTH:
        raise InputError(f"it is longer than {limits.EXPRESSION_LENGTH:,} characters")
    tokens = _tokens(text.strip())
    result = _sum(tokens, 0)
    if tokens:
        raise InputError(f"an operator is missing before {tokens[0][1]!r}")
    return result


def numbers_in(text: str) -> list[str]:
    """The numbers in an expression, as they are written."""
    return [found["number"] for found in _WRITTEN.finditer(text) if found["number"]]


def with_numbers(text: str, values: Mapping[str, float]) -> str:
    """The expression, with each number that is a key of `values` rewritten as its value."""
    return _WRITTEN.sub(
        lambda found: repr(values[found[0]]) if found["number"] in values else found[0], text
    )


def spell(linear: Linear) -> str:
    """The text that `parse` turns back into `linear`."""
    parts = []
    for column, factor in linear.items():
        if column is not None:
            name = column if column.isidentifier() else f"`{column}`"
            parts.append(name if factor == 1 else f"{factor:.15g} * {name}")
    if linear.get(None) or not parts:
        parts.append(f"{linear.get(None, 0):.15g}")
    return " + ".join(parts).replace(" + -", " - ")


def _tokens(text: str) -> deque[tuple[str, str]]:
    tokens: deque[tuple[str, str]] = deque()
    position = 0
    while position < len(text):
        match = _TOKEN.match(text, position)
        if match is None or match.lastgroup is None:
            raise InputError(
                f"{text[position:].strip()!r} is not understood; write numbers, column names"
                " (in `backticks` if they hold other signs) and + - * / ( )"
            )
        tokens.append((match.lastgroup, match[match.lastgroup]))
        position = match.end()
    return tokens


def _take(tokens: deque[tuple[str, str]], signs: str) -> str | None:
    """Remove and return the next token if it is one of `signs`."""
    if tokens and tokens[0][0] == "sign" and tokens[0][1] in signs:
        return tokens.popleft()[1]
    return None


def _scaled(linear: Linear, factor: float) -> Linear:
    return {column: value * factor for column, value in linear.items()}


def _sum(tokens: deque[tuple[str, str]], depth: int) -> Linear:
    total = _product(tokens, depth)
    while sign := _take(tokens, "+-"):
        for column, value in _product(tokens, depth).items():
            total[column] = total.get(column, 0.0) + (value if sign == "+" else -value)
    return total


def _product(tokens: deque[tuple[str, str]], depth: int) -> Linear:
    product = _factor(tokens, depth)
    while sign := _take(tokens, "*/"):
        other = _factor(tokens, depth)
        if sign == "*" and product.keys() == {None}:
            product, other = other, product
        if other.keys() != {None}:
            raise InputError("it is not linear in the columns; put the result in a column of X")
        if sign == "/" and other[None] == 0:
            raise InputError("it divides by zero")
        product = _scaled(product, other[None] if sign == "*" else 1 / other[None])
    return product


def _factor(tokens: deque[tuple[str, str]], depth: int) -> Linear:
    if depth > _MAX_NESTING:
        raise InputError("it is nested too deeply")
    if sign := _take(tokens, "+-"):
        return _scaled(_factor(tokens, depth + 1), -1.0 if sign == "-" else 1.0)
    if _take(tokens, "("):
        inner = _sum(tokens, depth + 1)
        if not _take(tokens, ")"):
            raise InputError("a bracket is not closed")
        return inner
    if not tokens or tokens[0][0] == "sign":
        raise InputError("a number or a column is missing")
    kind, text = tokens.popleft()
    if kind == "number" and text.endswith("%"):
        return {None: float(text[:-1]) / 100}
    if kind == "number" or (kind == "name" and text.lower() in ("nan", "inf", "infinity")):
        return {None: float(text)}
    return {text: 1.0}
