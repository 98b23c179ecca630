"""Choose a kind for each column, and say what is suspect about it."""

import re
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from csframe.checks import limits
from csframe.checks.errors import InputError, unknown
from csframe.columns.category import Category
from csframe.columns.cells import Cells
from csframe.columns.column import Column
from csframe.columns.date import Date
from csframe.columns.duration import Duration
from csframe.columns.number import Number, is_number
from csframe.columns.ordered import Ordered
from csframe.columns.spelling import clean, spelt
from csframe.columns.text import Text
from csframe.columns.vector import Vector
from csframe.inputs.table import Table

KINDS: tuple[type[Column], ...] = (Ordered, Category, Number, Date, Duration, Vector, Text)
"""In the order in which they are offered a column. One that none takes is a category."""

IGNORE = "ignore"

_FEWEST_FOR_AN_ID = 20
_MOST_WORDS_FOR_A_GAP = 5
_ID_NAME = re.compile(r"(?i:(^|[^a-z])(id|key|index))$|[a-z]I[Dd]$|^Unnamed: 0$")


def told_kinds(table: Table, columns: Any) -> dict[Any, Any]:
    """The argument `columns`, checked: for each key a kind's name, or the levels of an order."""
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


def told(cells: Cells, kind: Any, encoder: tuple[str, Any, int]) -> Column:
    """The column as the user said it is. `encoder` is its name, its settings and a seed."""
    if not isinstance(kind, str):
        return Ordered([clean(spelt(level) or "") for level in kind])
    if kind == Text.kind:
        return Text.fit(cells, *encoder)
    return next(known for known in KINDS if known.kind == kind).fit(cells)


def inferred(cells: Cells, encoder: tuple[str, Any, int]) -> Column | None:
    """The column as it seems to be, or None if there is nothing in it to learn from."""
    if cells.count == 0:
        cells.warn("empty", "has no values, so nothing is learned from it")
        return Number() if cells.series.dtype.is_numeric() else None
    try:
        kind = next((kind for kind in KINDS if kind.suits(cells)), Category)
        column = None if kind is Text else kind.fit(cells)
    except InputError as doubt:
        if cells.table.origin is not None:
            raise
        column = _despite(cells, doubt)
    if column is None:
        return Text.fit(cells, *encoder)
    if not _looks_like_id(cells, column):
        return column
    if isinstance(column, Category) and len(column.levels) > limits.CATEGORIES:
        remedy = cells.remedy("category")
        cells.warn("id", f"looks like an id, so it is left out; to keep it, {remedy}")
        return None
    cells.warn("id", f"looks like an id, which teaches nothing; if so, {cells.remedy(IGNORE)}")
    return column


def _despite(cells: Cells, doubt: InputError) -> Column:
    """A file in doubt is refused. A frame is fitted with a warning, since programs rely on that."""
    odd = cells.distinct.filter(~is_number(cells.distinct))
    few_words = 0 < len(odd) <= _MOST_WORDS_FOR_A_GAP < len(cells) - len(odd)
    try:
        column: Column = Number.fit(cells, odd.to_list() if few_words else None)
        outcome = "Such cells count as missing"
    except InputError:
        column, outcome = Category.fit(cells), "The column is taken for a category"
    warnings.warn(f"{doubt}. {outcome}", UserWarning, stacklevel=2)
    return column


def _looks_like_id(cells: Cells, column: Column) -> bool:
    enough = max(_FEWEST_FOR_AN_ID, 0.95 * len(cells))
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
