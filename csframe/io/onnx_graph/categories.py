"""Encode categories in the graph, from the same raw strings that `Category.read` accepts.

ONNX has no operator that trims a string, and the one for letter case depends on the locale. So a
string that is not exactly a level is matched by regular expressions. There is one expression for
each bit of a level's number, which needs far fewer than one for each level. A variant spelling is
included only if `Category.read` maps an example of it to that level, so the two cannot disagree.
"""

import re
import unicodedata
import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from csframe.core.jit import Floats
from csframe.data.columns.category import Category
from csframe.data.columns.cells import Cells, floats
from csframe.data.columns.ordered import Ordered
from csframe.data.columns.spelling import EDGES, MISSING, clean, loose
from csframe.data.table import Table
from csframe.io.onnx_graph.graph import ML, Tensor, only_if

MAX_LEVEL_CHARACTERS = 50_000
"""Past this total length, a column's levels match only exactly: expressions would load slowly."""

_SPACE = r"[\s\x0b\x1c-\x1f\x85\p{Z}]"  # what `str.split` splits on
_NUMERAL = re.compile(r"(-?)([0-9]+)(?:\.([0-9]+))?")
_FLOAT = r"[-+]?(?:(?:\d{1,99}\.?\d{0,99}|\.\d{1,99})(?:[eE][-+]?\d\d?)?|(?i:inf|infinity))"
_BOOLEAN_WORDS = {"1": "true", "0": "false"}
_LEVELS_PER_PATTERN = 127  # with many more, RE2's automaton runs out of memory
_MAX_PADDING_ZEROS = 12
_UNKNOWN_CODE = -1.0


@dataclass(frozen=True)
class Spellings:
    """The regular expressions that match a column's levels, keyed by their codes.

    Those in `trimmed` allow only padding, and those in `loose` any letter case and spacing too.
    `missing` lists the words that stay missing values even if one of the expressions matches them.
    """

    trimmed: dict[int, str]
    loose: dict[int, str]
    missing: list[str]

    @classmethod
    def of(cls, column: Category) -> Self:
        if is_too_large(column):
            return cls({}, {}, [])
        forms = [_loose_forms(level, column.zeros_matter) for level in column.levels]
        texts = [*MISSING, *column.levels, *(text for own in forms for text in own)]
        texts += [f"'{loose(level)}" for level in column.levels]
        code_of = dict(zip(texts, _read(column, [f" {text} " for text in texts]), strict=True))
        trimmed, loosely = {}, {}
        for code, (level, own) in enumerate(zip(column.levels, forms, strict=True)):
            if code_of[f"'{loose(level)}"] == code:
                accepted = [own[text] for text in own if code_of[text] == code]
                loosely[code] = "|".join(dict.fromkeys(accepted))
            elif code_of[level] == code:
                both = dict.fromkeys([level, unicodedata.normalize("NFD", level)])
                trimmed[code] = "|".join(map(_literal, both))
        return cls(trimmed, loosely, [word for word in MISSING if np.isnan(code_of[word])])

    def pattern(self, codes: list[int]) -> str:
        """The expression for any spelling of any of those levels."""
        choices = [self.trimmed[code] for code in codes if code in self.trimmed]
        if loosely := "|".join(self.loose[code] for code in codes if code in self.loose):
            choices.append(f"'?{_SPACE}*(?i:{loosely})(?:{_SPACE}+00:00:00)?{_SPACE}*")
        return _padded("|".join(choices))

    def codes(self, strings: Tensor) -> Tensor:
        """The code of the level that each string matches, and NaN if there is none."""
        matched = sorted(self.trimmed | self.loose)
        if not matched:
            return strings.repeated([np.nan])
        total = strings.graph.constant(-1)
        for start in range(0, len(matched), _LEVELS_PER_PATTERN):
            group, place = matched[start : start + _LEVELS_PER_PATTERN], strings.graph.constant(0)
            for bit in range(len(group).bit_length()):
                having = [code for at, code in enumerate(group, 1) if at >> bit & 1]
                place += _matches(strings, self.pattern(having)).cast(float) * 2**bit
            total += place.look_up(np.array([-1.0, *group]) + 1)
        is_missing = _matches(strings, _padded("|".join(map(_literal, self.missing))))
        return (total < 0).op("Or", is_missing).where(np.nan, total)


def is_too_large(column: Category) -> bool:
    """Whether the column's levels are too long in all to be matched by regular expressions."""
    return sum(map(len, column.levels)) > MAX_LEVEL_CHARACTERS


def of_strings(strings: Tensor, column: Category) -> Tensor:
    """Each string's code, and NaN for one that is missing or was never seen."""
    table = {"": np.nan} | {level: float(code) for code, level in enumerate(column.levels)}
    exact = _look_up(strings, np.array(list(table), object), np.array(list(table.values())))
    spellings, unknown = Spellings.of(column), exact < 0

    def respelt() -> Tensor:
        rest = strings.op("Compress", unknown.reshape(), axis=0)
        codes = spellings.codes(rest)
        if (scale := _numeric_scale(column)) is not None:
            numbers = _matches(rest, _FLOAT).where(rest, np.array("NaN", object)).cast(float)
            codes = codes.op("IsNaN").where(_interpolated(numbers, *scale), codes)
        return exact.op("ScatterND", unknown.op("NonZero").op("Transpose"), codes.reshape())

    return only_if(unknown, respelt, otherwise=exact)


def of_numbers(numbers: Tensor, column: Category, levels: Floats) -> Tensor:
    """The codes for a numeric column of an array, whose `levels` are given as numbers."""
    if len(levels) == 0:
        return numbers.repeated([np.nan])
    exact = _look_up(numbers, levels, np.arange(len(levels), dtype=float))
    scale = _numeric_scale(column)
    return (exact < 0).where(np.nan if scale is None else _interpolated(numbers, *scale), exact)


def described(column: Category) -> dict[str, Any]:
    """What the file's metadata says of the strings that the input takes."""
    spellings = Spellings.of(column)
    matching = "loose" if spellings.loose else "trimmed" if spellings.trimmed else "exact"
    return {"values": column.levels, "matching": matching}


def _read(column: Category, texts: list[str]) -> Floats:
    """The codes that Python gives to `texts`."""
    with warnings.catch_warnings(action="ignore"):  # it warns of unseen values
        return column.read(Cells(Table({"texts": pl.Series(texts, dtype=pl.String)}), "texts"))[0]


def _loose_forms(level: str, zeros_matter: bool) -> dict[str, str]:
    """Example texts that might mean the level, each with the expression that generalises it."""
    level, key = clean(level), loose(level)
    texts = [key, *([_BOOLEAN_WORDS[key]] if key in _BOOLEAN_WORDS else [])]
    if not level.isascii():  # RE2 neither normalises text, nor knows that SS is the upper case of ß
        cased = (level, level.lower(), level.upper(), key)
        texts += [unicodedata.normalize(form, own) for own in cased for form in ("NFC", "NFD")]
    if (numeral := _NUMERAL.fullmatch(key)) is None:
        # The apostrophe keeps a word such as "na" from being read as a missing value.
        return {f"'{text}": f"{_SPACE}+".join(map(_literal, text.split())) for text in texts}
    sign, whole, decimals = numeral.groups("")
    tail = f"[.,]{decimals}0*" if decimals else "(?:[.,]0*)?"
    if sign or not zeros_matter:
        return {text: _literal(text) for text in texts} | {key: rf"\+?{sign}0*{whole}{tail}"}
    # Where zeros tell levels apart, a numeral may have as many as its level, or fewer.
    spare = int(np.clip(len(level) - len(key), 0, _MAX_PADDING_ZEROS))
    for leading in range(spare + 1):
        start = "0" * leading + whole
        texts += [f"{start}.{decimals}{'0' * zeros}" for zeros in range(spare - leading + 2)]
        texts += [] if decimals else [start]
    return {text: _literal(text) for text in (level, *texts)} | {f"+{key}": rf"\+0*{whole}{tail}"}


def _numeric_scale(column: Category) -> tuple[Floats, Floats] | None:
    """The numbers and ranks of an ordered column's levels, if it places new numbers among them."""
    if not isinstance(column, Ordered):
        return None
    numbers = floats(pl.Series(column.levels, dtype=pl.String).cast(pl.Float64, strict=False))
    ranks = np.flatnonzero(np.isfinite(numbers))
    if len(ranks) < 2 or (np.diff(numbers[ranks]) <= 0).any():
        return None
    return numbers[ranks], ranks.astype(float)


def _interpolated(values: Tensor, points: Floats, ranks: Floats) -> Tensor:
    """Interpolate as `np.interp` does. NaN stays NaN."""
    within = values.filled(points[0]).op("Clip", points[0], points[-1])
    below = (within >= points[1:]).cast(float).reduce("Sum")
    slopes = np.append(np.diff(ranks) / np.diff(points), 0)
    between = below.look_up(slopes) * (within - below.look_up(points)) + below.look_up(ranks)
    return values.op("IsNaN").where(np.nan, between)


def _look_up(values: Tensor, keys: NDArray[Any], codes: Floats) -> Tensor:
    return values.op(
        "LabelEncoder",
        domain=ML,
        keys_tensor=keys,
        values_tensor=codes,
        default_tensor=np.array([_UNKNOWN_CODE]),
    )


def _matches(strings: Tensor, pattern: str) -> Tensor:
    return strings.op("RegexFullMatch", pattern=pattern)


def _padded(pattern: str) -> str:
    edges = f"[{_literal(EDGES)}]*"
    return f"{edges}(?:{pattern}){edges}"


def _literal(text: str) -> str:
    """The text in RE2's syntax, which refuses some of the escapes of `re.escape`."""
    return "".join(own if own.isalnum() else f"\\x{{{ord(own):x}}}" for own in text)
