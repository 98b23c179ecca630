"""Ordinal columns: categories with an order, which a model sees as ranks."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from csframe.data.columns.category import Category
from csframe.data.columns.cells import Cells, floats
from csframe.data.columns.column import Block
from csframe.data.columns.number import numbers
from csframe.utils.errors import InputError


@dataclass(frozen=True)
class Ordered(Category):
    """An ordinal column. `levels` runs from lowest to highest, and may list unseen ones."""

    kind = "ordered"

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        return cells.series.dtype == pl.Enum

    @classmethod
    def fit(cls, cells: Cells) -> Self:
        if isinstance(dtype := cells.series.dtype, pl.Enum):
            return cls(dtype.categories.to_list())
        try:
            values = numbers(cells)
        except InputError:
            raise InputError(
                f"column {cells.key!r} has no order of its own; list its levels from the lowest,"
                f" as in columns={{{cells.key!r}: ['low', 'medium', 'high']}}"
            ) from None
        rising = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
        return cls(cells.values.gather(rising).unique(maintain_order=True).to_list())

    def extended(self, cells: Cells) -> Self:
        return self

    @property
    def blocks(self) -> list[Block]:
        return [Block("number")]

    def _interpolate_unseen(self, cells: Cells, new: list[str]) -> dict[str, float]:
        """Rank unseen levels between their neighbours, by the dtype's order or their number."""
        values = pl.Series([*self.levels, *new], dtype=pl.String)
        dtype = cells.series.dtype if isinstance(cells.series.dtype, pl.Enum) else pl.Float64
        places = floats(values.cast(dtype, strict=False).to_physical())
        known, wanted = np.split(places, [len(self.levels)])
        ranks = np.flatnonzero(np.isfinite(known))
        if len(ranks) < 2 or (np.diff(known[ranks]) <= 0).any():
            return {}
        between = zip(new, np.interp(wanted, known[ranks], ranks).tolist(), strict=True)
        return {value: rank for value, rank in between if not np.isnan(rank)}
