"""Parse columns that are not features, such as prices and labels, by the schema's rules."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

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


def numbers(table: Table, key: Hashable, gaps: bool = True) -> Floats:
    """The column as floats; dates and durations give seconds. NaN is allowed only with `gaps`."""
    cells = Cells(table, key)
    if cells.series.dtype.is_temporal():
        values = np.fmax(cells.stored("date"), cells.stored("duration"))
    else:
        values = number.numbers(cells)
    return values if gaps else _complete(cells, values)


def times(table: Table, key: Hashable) -> Floats:
    """A column of dates, durations or numbers as floats, for sorting the rows by time."""
    cells = Cells(table, key)
    read = dates if Date.suits(cells) else durations if Duration.suits(cells) else number.numbers
    return _complete(cells, read(cells))


def decimal_mark(table: Table, key: Hashable) -> str | None:
    """The decimal mark that `numbers` used for the column, or None if it needed none."""
    return number.settled_mark(Cells(table, key))


def spellings(table: Table, key: Hashable) -> pl.Series:
    """Each cell as a trimmed string, or null if it is empty."""
    text = Cells(table, key).spellings
    cleaned = {own: clean(own) or None for own in text.drop_nulls().unique().to_list()}
    return text.replace_strict(cleaned, default=None, return_dtype=pl.String)


def labels(
    table: Table, key: Hashable, classes: Sequence[Any], partial: bool = False
) -> NDArray[Any]:
    """Match each cell to one of `classes`. With `partial`, an empty cell gives None."""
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
    """Return `values`, after checking that none is missing or infinite."""
    if np.isnan(values).any():
        raise cells.table.fault(int(np.isnan(values).argmax()), cells.key, "the value is missing")
    if np.isinf(values).any():
        raise cells.fault(np.isinf(values), "is not a finite number")
    return values
