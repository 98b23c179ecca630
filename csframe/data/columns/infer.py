"""Infer each column's kind, and warn of columns that look like ids or hold typos."""

import re
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from csframe.data.columns.category import Category
from csframe.data.columns.cells import Cells
from csframe.data.columns.column import Column, Parsed
from csframe.data.columns.date import Date
from csframe.data.columns.duration import Duration, is_duration
from csframe.data.columns.number import Number, is_number
from csframe.data.columns.ordered import Ordered
from csframe.data.columns.spelling import clean, spelt
from csframe.data.columns.text import Text
from csframe.data.columns.vector import Vector
from csframe.data.table import Table
from csframe.utils import limits
from csframe.utils.errors import InputError, unknown

KINDS: tuple[type[Column], ...] = (Ordered, Category, Number, Date, Duration, Vector, Text)
"""The kinds, in the order in which they are tried. A column that suits none is a category."""

IGNORE = "ignore"

EncoderSettings = tuple[str, Mapping[str, Any] | None, int]
"""A text encoder's name, its parameters and a seed."""

_MIN_ID_VALUES = 20
_MAX_UNPARSED_SPELLINGS = 5
_ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|key|index))$|[a-z]I[Dd]$|^Unnamed: 0$")


def declared_kinds(table: Table, columns: object) -> dict[Any, Any]:
    """Validate the argument `columns`, which maps keys to a kind or to ordered levels."""
    if columns is not None and not isinstance(columns, Mapping):
        raise InputError(f"columns must be a dict such as {{'body': 'text'}}, not {columns!r}")
    names = sorted([*(kind.kind for kind in KINDS), IGNORE])
    for key, kind in (columns or {}).items():
        table.require(key, "columns= names")
        if isinstance(kind, list | tuple):
            if None in (levels := list(map(spelt, kind))) or len(set(levels)) < len(levels):
                raise InputError(f"the levels of column {key!r} must be distinct, and not missing")
        elif not isinstance(kind, str) or kind not in names:
            raise InputError(f"column {key!r}: {unknown('kind', kind, names, 'Kinds')}")
    return dict(columns or {})


def declared(cells: Cells, kind: str | Sequence[object], encoder: EncoderSettings) -> Column:
    """Fit the column as the kind that the user declared."""
    if not isinstance(kind, str):
        return Ordered([clean(spelt(level) or "") for level in kind])
    if kind == Text.kind:
        return Text.fit(cells, *encoder)
    return next(known for known in KINDS if known.kind == kind).fit(cells)


def inferred(cells: Cells, encoder: EncoderSettings) -> Column | None:
    """Fit the column as the kind that it seems to be. None means that it is left out."""
    if cells.count == 0:
        cells.warn("empty", "has no values, so nothing is learned from it")
        return Number() if cells.series.dtype.is_numeric() else None
    kind, error = _best_kind(cells)
    if kind is Text:
        return Text.fit(cells, *encoder)
    if error is None:
        try:
            column = kind.fit(cells)
        except InputError as raised:
            error = raised
    if error is not None:
        # In a file, a number or date that cannot be parsed is an error. A frame gets a fallback
        # and a warning instead, because existing programs rely on it being fitted.
        if cells.table.origin is not None and kind is not Duration:
            raise error
        column = _fallback_column(cells, kind)
    if isinstance(column, Parsed) and cells.table.origin is None and cells.may_hold_text:
        column = replace(column, lenient=cells.strings.count() > 0)
    is_id = _looks_like_id(cells, column)
    left_out = is_id and isinstance(column, Category) and len(column.levels) > limits.CATEGORIES
    if error is not None:
        _warn_of_fallback(cells, error, column, left_out)
    elif is_id:
        _warn_of_id(cells, column, left_out)
    return None if left_out else column


def _best_kind(cells: Cells) -> tuple[type[Column], InputError | None]:
    """The first kind that suits; or else the first that nearly does, with its error."""
    nearly: tuple[type[Column], InputError] | None = None
    for kind in KINDS:
        if kind is Text and nearly is not None:
            return nearly
        try:
            if kind.suits(cells):
                return Text if kind is Category and _are_sentences(cells) else kind, None
        except InputError as error:
            nearly = nearly or (kind, error)
    return Category, None


def _are_sentences(cells: Cells) -> bool:
    """Whether a column of categorical dtype really holds free text: its values seldom repeat."""
    n_values = cells.series.n_unique()
    return n_values >= _MIN_ID_VALUES and 2 * n_values > cells.count and Text.suits(cells)


def _warn_of_id(cells: Cells, column: Column, left_out: bool) -> None:
    """Warn of an id. Values that never repeat are useless as categories, but may work as text."""
    rescue = f"If its words or parts mean something, {cells.remedy(Text.kind)}"
    if left_out:
        cells.warn("id", f"looks like an id, so it is left out. {rescue}")
    else:
        advice = f"looks like an id, which teaches nothing; if so, {cells.remedy(IGNORE)}"
        cells.warn("id", f"{advice}. {rescue}" if isinstance(column, Category) else advice)


def _warn_of_fallback(cells: Cells, error: InputError, column: Column, left_out: bool) -> None:
    problem = str(error)
    if isinstance(column, Parsed):
        outcome = "Such cells count as missing"
    elif left_out:
        problem = problem.replace(cells.remedy(Category.kind), cells.remedy(Text.kind))
        outcome = "The column is left out, since its values hardly recur"
    else:
        outcome = "The column is taken for a category"
    warnings.warn(f"{problem}. {outcome}", UserWarning, stacklevel=2)


def _fallback_column(cells: Cells, kind: type[Column]) -> Column:
    """Fit a column that nearly suits `kind`.

    If only a few distinct strings fail to parse, they count as missing. Otherwise the column is a
    category.
    """
    text = cells.distinct
    recurring = len(text) <= min(limits.CATEGORIES, cells.count / 2)
    unparsed = text.filter(~(is_duration(cells, text) if kind is Duration else is_number(text)))
    few_words = 0 < len(unparsed) <= _MAX_UNPARSED_SPELLINGS < len(cells) - len(unparsed)
    with suppress(InputError):
        if kind is Duration and few_words and not recurring:
            return Duration.fit(cells, lenient=True)
        if (
            not recurring or unparsed.str.contains(r"\d").sum() <= 1
        ):  # else "<1" and "15+" would merge
            return Number.fit(cells, unparsed.to_list() if few_words else None)
    return Category.fit(cells)


def _looks_like_id(cells: Cells, column: Column) -> bool:
    """Whether nearly every value is distinct. Integers must also count up or be named as ids."""
    enough = max(_MIN_ID_VALUES, 0.95 * len(cells))
    if type(column) is Category:
        return len(column.levels) >= enough
    if not isinstance(column, Number):
        return False
    [values] = column.read(cells)
    if (values := values[np.isfinite(values)]).size < enough or (values % 1).any():
        return False
    named = bool(_ID_NAME.search(str(cells.key)))
    counts = (np.diff(values) > 0).all() or np.ptp(values) < 2 * len(values)
    return bool((named or counts) and len(np.unique(values)) >= enough)
