"""Columns of fixed-length vectors, such as embeddings: lists, arrays, or text like [0.1, 0.2]."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from csframe.core.jit import Floats
from csframe.data.columns.cells import Cells, floats
from csframe.data.columns.column import Block, Parsed
from csframe.data.series import is_sequence

_ITEM = r"(?i:[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|null|none)"
_WRITTEN = rf"^[\[(]\s*{_ITEM}(?:[\s,]+{_ITEM})*[\s,]*[\])]$"


@dataclass(frozen=True)
class Vector(Parsed):
    """A column whose cells are vectors of `length` numbers, each of which is a feature."""

    length: int

    kind = "vector"

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        # Text such as (0, 5] or [1, 2] is as often a category: the name of a range, or a pair.
        if not cells.typed.any() and not (
            len(cells.distinct) > 20
            and cells.distinct.head(20).str.contains(r"^\[.*\]$|^\(.*\)$|\n").all()
        ):
            return False
        lists = _lists(cells)
        present = cells.typed | cells.text.is_not_null().to_numpy()
        return bool((lists.is_not_null().to_numpy() == present).all() and lists.list.len().max())

    @classmethod
    def fit(cls, cells: Cells) -> Self:
        lengths = _lists(cells).list.len().drop_nulls()
        vector = cls(int(lengths.filter(lengths > 0).mode().max() or 1))  # type: ignore[arg-type]
        vector.read(cells)
        return vector

    @property
    def blocks(self) -> list[Block]:
        return [Block("vector", self.length)]

    def read(self, cells: Cells) -> list[Floats]:
        lists = _lists(cells)
        whole = (lists.list.len() == self.length).fill_null(False).to_numpy()
        if (unread := cells.unread(np.where(whole, 0, np.nan), self.lenient)).any():
            raise cells.fault(unread, f"is not a vector of {self.length:,} numbers")
        vectors = np.full((len(cells), self.length), np.nan)
        if whole.any():
            vectors[whole] = floats(lists.filter(whole).explode()).reshape(-1, self.length)
        return [vectors]


def _lists(cells: Cells) -> pl.Series:
    """Each cell as a list of floats, or null if it is not one."""
    series, lists = cells.series, pl.List(pl.Float64)
    if isinstance(series.dtype, pl.List | pl.Array) and series.dtype.inner.is_numeric():
        return series.cast(lists)
    written = cells.text.set(~cells.text.str.contains(_WRITTEN).fill_null(False), None)
    parsed = written.str.extract_all(_ITEM).cast(lists, strict=False)
    if series.dtype != pl.Object:
        return parsed
    stored = pl.Series(list(map(_stored, series.to_list())), dtype=lists)
    return pl.select(pl.coalesce(stored, parsed)).to_series()


def _stored(cell: object) -> pl.Series | None:
    if not is_sequence(cell) or any(isinstance(item, str) for item in cell[:1]):
        return None
    try:
        vector = np.asarray(cell, float)
    except (TypeError, ValueError):
        return None
    return pl.Series(vector) if vector.ndim == 1 else None
