"""Categorical columns, with any number of levels."""

import math
import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from csframe.core.jit import Bools, Floats
from csframe.data.columns.cells import Cells, floats
from csframe.data.columns.column import Block, Column
from csframe.data.columns.number import is_number
from csframe.data.columns.spelling import MISSING, clean, loose, spelt
from csframe.utils import limits
from csframe.utils.errors import InputError, listing

_NUMERAL = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_VERSION = re.compile(r"[0-9]+(?:\.[0-9]+){2}")


@dataclass(frozen=True)
class Category(Column):
    """A categorical column, ordinal-encoded by `levels`. An unseen value counts as missing."""

    levels: list[str]

    kind = "category"

    def __post_init__(self) -> None:
        if {*map(type, self.levels)} - {str} or len(set(self.levels)) < len(self.levels):
            raise ValueError("a category's levels must be distinct strings")

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        return cells.series.dtype == pl.Categorical

    @classmethod
    def fit(cls, cells: Cells) -> Self:
        return cls(cells.values.drop_nulls().unique().sort().to_list())

    def extended(self, cells: Cells) -> Self:
        met = cells.values.drop_nulls().unique().sort().to_list()
        new = [value for value in met if self._code(value) is None]
        return replace(self, levels=self.levels + new)

    @property
    def blocks(self) -> list[Block]:
        many = len(self.levels) > limits.CATEGORIES
        return [Block("codes" if many else "category", levels=len(self.levels))]

    def read(self, cells: Cells) -> list[Floats]:
        spellings = cells.spellings
        exact = spellings.cast(self._enum, strict=False).to_physical()
        codes = exact.to_numpy().astype(float)
        if exact.null_count() > spellings.null_count():
            rows = np.flatnonzero(np.isnan(codes) & spellings.is_not_null().to_numpy())
            others = spellings.gather(rows)
            matched = self._match_inexact(cells, others.unique().to_list())
            known = {text: code for text, code in matched.items() if code is not None}
            known |= self._interpolate_unseen(
                cells, [text for text in matched if text not in known]
            )
            codes[rows] = floats(
                others.replace_strict(known, default=None, return_dtype=pl.Float64)
            )
            unseen = np.zeros(len(cells), bool)
            unseen[rows] = ~others.is_in(list(known)).to_numpy()
            if unseen.any():
                self._report_unseen(cells, unseen)
        return [codes]

    def quick(self, cell: object) -> float | None:
        if type(cell) is str:
            return self._codes.get(cell)
        spelling = spelt(cell)
        return math.nan if spelling is None else self._codes.get(spelling)

    @cached_property
    def zeros_matter(self) -> bool:
        """Whether the levels show that a zero changes a value, as in 1.1 and 1.10, or 7 and 007."""
        numerals = {level.removesuffix(".0") for level in filter(_NUMERAL.fullmatch, self.levels)}
        merged = len(set(map(loose, numerals))) < len(numerals)
        return merged or any(map(_VERSION.fullmatch, self.levels))

    def _match_inexact(self, cells: Cells, others: list[str]) -> dict[str, float | None]:
        """The `_code` of each string in `others`, none of which is exactly a level."""
        return {text: self._code(text) for text in others}

    def _code(self, text: str) -> float | None:
        """The code of the one level that `text` matches; NaN if missing; None if unseen."""
        for spelling in (text, clean(text)):
            if spelling in self._codes:
                return self._codes[spelling]
        if (text := clean(text)) in MISSING:
            return math.nan
        code = self._loose_codes.get(loose(text))
        if code is not None and _NUMERAL.fullmatch(text) and self.zeros_matter:
            # A spreadsheet drops a code's zeros, but adds none.
            return code if len(text.removesuffix(".0")) <= len(self.levels[int(code)]) else None
        return code

    def _interpolate_unseen(self, cells: Cells, new: list[str]) -> dict[str, float]:
        """Codes for those unseen values that need not count as missing. See `Ordered`."""
        return {}

    def _report_unseen(self, cells: Cells, unseen: Bools) -> None:
        """Warn of unseen values. Numbers in a column that held only words are an error."""
        numbers = unseen & ~np.isnan(cells.stored("number"))
        textual = self.levels and not is_number(pl.Series(self.levels[: limits.CATEGORIES])).any()
        if numbers.any() and textual and cells.table.origin is None:
            row, cell = cells.first(numbers)
            raise InputError(
                f"column {cells.key!r} held text when the model was fitted, such as"
                f" {self.levels[0]!r}, but row {row} has the number {cell!r}"
            )
        # Among many values a few new ones are to be expected.
        share = unseen.sum() / cells.spellings.count()
        if share > 0.5 or len(self.levels) <= limits.CATEGORIES:
            examples = cells.spellings.filter(unseen).unique(maintain_order=True).head(3)
            cells.warn(
                "mostly unseen" if share > 0.5 else "unseen",
                f"{'mostly has' if share > 0.5 else 'has'} values that the model never saw, such as"
                f" {listing(examples)}; they count as missing",
            )

    @cached_property
    def _codes(self) -> dict[str, float]:
        return {level: float(code) for code, level in enumerate(self.levels)}

    @cached_property
    def _loose_codes(self) -> dict[str, float]:
        """The codes by `loose` key, for the keys that belong to exactly one level."""
        keys = list(map(loose, self.levels))
        counts = Counter(keys)
        return {key: float(code) for code, key in enumerate(keys) if counts[key] == 1}

    @cached_property
    def _enum(self) -> pl.Enum:
        return pl.Enum(self.levels)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.levels,)
