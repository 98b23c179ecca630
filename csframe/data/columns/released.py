"""The columns of format 1 models, in which each column was a category or a single float."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from csframe.core.jit import Floats
from csframe.data.columns.category import Category
from csframe.data.columns.cells import Cells
from csframe.data.columns.column import Column
from csframe.data.columns.date import Date, dates
from csframe.data.columns.duration import Duration, durations
from csframe.data.columns.number import Number
from csframe.data.columns.schema import Schema
from csframe.data.columns.spelling import MISSING, clean, folded
from csframe.utils import limits


@dataclass(frozen=True)
class Quantity(Number):
    """A number, date or duration as one float. Models fitted in Python did not record which."""

    def read(self, cells: Cells) -> list[Floats]:
        if np.isnan(cells.stored("number")).all():
            if Date.suits(cells):
                return [dates(cells)]
            if Duration.suits(cells):
                return [durations(cells, "hour")]
        return super().read(cells)


@dataclass(frozen=True)
class Seconds(Date):
    """A date read by the command line. From Python it may also be given as seconds since 1970."""

    def read(self, cells: Cells) -> list[Floats]:
        if cells.table.origin is None and cells.series.dtype.is_numeric():
            return [cells.stored("number")]
        return super().read(cells)


@dataclass(frozen=True)
class ExactCategory(Category):
    """A category that matches a frame's strings exactly, so that CAR is not car.

    In a file it ignores letter case and the form of a whole number, if it has under 250 levels.
    """

    def extended(self, cells: Cells) -> Self:
        met = cells.spellings.drop_nulls().unique().sort().to_list()
        matched = self._match_inexact(cells, [text for text in met if text not in self._codes])
        return replace(
            self, levels=self.levels + [text for text in matched if matched[text] is None]
        )

    def _match_inexact(self, cells: Cells, others: list[str]) -> dict[str, float | None]:
        if cells.table.origin is None:
            return dict.fromkeys(others)
        keys = list(map(_file_key, self.levels)) if len(self.levels) < limits.CATEGORIES else []
        counts = Counter(keys)
        codes = {key: float(code) for code, key in enumerate(keys) if counts[key] == 1}
        return {
            text: math.nan if clean(text) in MISSING else codes.get(_file_key(text))
            for text in others
        }


def _file_key(text: str) -> str:
    text = folded(text.removeprefix("'"))
    whole = re.fullmatch(r"\+?0*(-?[0-9]+)(?:[.,]0*)?", text)
    return whole[1] if whole else text


def schema(
    n_columns: int, names: list[Any] | None, withheld: list[int], categories: dict[int, list[str]]
) -> Schema:
    """Build a schema from the fields of format 1's record "encoder"."""
    listed = range(n_columns if names is not None or n_columns <= limits.COLUMNS else 0)
    columns: dict[int, Column] = {at: Quantity() for at in listed if at not in withheld}
    columns |= {at: ExactCategory(levels) for at, levels in categories.items()}
    return Schema(n_columns, names, withheld, columns)


def with_kinds(old: Schema, kinds: Mapping[str, str]) -> Schema:
    """Refine a format 1 schema with the `kinds` ("number", "date") that the command line saved."""
    exact: dict[str | None, Column] = {"number": Number(), "date": Seconds([])}
    names = old.names or []
    columns = {at: exact.get(kinds.get(names[at]), own) for at, own in old.columns.items()}
    return replace(old, columns=columns)
