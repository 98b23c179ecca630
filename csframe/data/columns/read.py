"""Read a column that is not a feature, such as a price or a label, as the schema would."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from csframe.core.jit import Floats
from csframe.data.columns import number
from csframe.data.columns.cells import Cells
from csframe.data.columns.date import Date, dates
from csframe.data.columns.duration import Duration, durations
from csframe.data.columns.number import is_number
from csframe.data.columns.spelling import MISSING, clean, match
from csframe.data.table import Table
from csframe.utils.errors import unknown

__all__ = ["decimal_mark", "is_number", "labels", "numbers", "spellings", "times"]


def numbers(table: Table, key: Any, gaps: bool = True) -> Floats:
    """Floats, with NaN for a gap if there may be any. Stored dates and durations give seconds."""
    cells = Cells(table, key)
    if cells.series.dtype.is_temporal():
        values = np.fmax(cells.stored("date"), cells.stored("duration"))
    else:
        values = number.numbers(cells)
    return values if gaps else _complete(cells, values)


def times(table: Table, key: Any) -> Floats:
    """Dates, durations or numbers as floats, for putting the rows in order."""
    cells = Cells(table, key)
    read = dates if Date.suits(cells) else durations if Duration.suits(cells) else number.numbers
    return _complete(cells, read(cells))


def decimal_mark(table: Table, key: Any) -> str | None:
    """The mark that `numbers` has read the column with, if it met one."""
    return number.settled_mark(Cells(table, key))


def spellings(table: Table, key: Any) -> pl.Series:
    """Each cell as it is written, and null if it is empty."""
    text = Cells(table, key).spellings
    cleaned = {own: clean(own) or None for own in text.drop_nulls().unique().to_list()}
    return text.replace_strict(cleaned, default=None, return_dtype=pl.String)


def labels(table: Table, key: Any, classes: Sequence[Any], partial: bool = False) -> Any:
    """The column as an array of `classes`; with `partial`, None where it is empty."""
    spelt = {str(label): label for label in classes}
    cells, found = spellings(table, key).fill_null(""), {}
    for text in cells.unique(maintain_order=True):
        if (spelling := match(text, list(spelt))) is not None:
            found[text] = spelt[spelling]
        elif text not in MISSING or not partial:
            problem = unknown("class", text, spelt, "Classes") if text else "the class is missing"
            raise table.fault((cells == text).arg_true()[0], key, problem)
    return np.array(list(map(found.get, cells.to_list())), dtype=object)


def _complete(cells: Cells, values: Floats) -> Floats:
    if np.isnan(values).any():
        raise cells.table.fault(int(np.isnan(values).argmax()), cells.key, "the value is missing")
    if np.isinf(values).any():
        raise cells.fault(np.isinf(values), "is not a finite number")
    return values
