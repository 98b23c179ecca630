"""A chunk of a file's rows, with their line numbers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from csframe.core.jit import Floats
from csframe.data.columns import read
from csframe.data.origin import Origin
from csframe.data.table import Table
from csframe.io.files.cells import as_text
from csframe.utils.errors import InputError


@dataclass(frozen=True)
class Rows:
    """Rows read from a file. In `frame`, text is trimmed and an empty cell is null."""

    frame: pl.DataFrame
    origin: Origin

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def lines(self) -> pl.Series:
        return pl.Series(self.origin.lines)

    def part(self, start: int, length: int) -> "Rows":
        return Rows(
            self.frame.slice(start, length), self.origin.at(self.lines.slice(start, length))
        )

    def table(self, names: Iterable[str] | None = None) -> Table:
        """The columns `names`, or all, as a `Table`. A mapping renames: {new name: file's name}."""
        if names is None:
            return Table(self.frame, self.origin)
        owns = names if isinstance(names, Mapping) else {name: name for name in names}
        columns = [self.frame.get_column(own).alias(name) for name, own in owns.items()]
        return Table(pl.DataFrame(columns), self.origin)

    def is_margin(self, name: str) -> bool:
        """Whether a column has no heading and no value, as when a table starts in column B."""
        unnamed = re.fullmatch(r"column \d+", name) is not None
        return unnamed and self.frame.get_column(name).null_count() == len(self)

    def texts(self, name: str) -> pl.Series:
        """A column as the text that a spreadsheet would display, with "" for an empty cell."""
        return as_text(self.frame.get_column(name).alias("")).fill_null("")

    def amounts(self, name: str, *, gaps: bool = False) -> Floats:
        """A column of non-negative numbers, such as weights. With `gaps`, NaN is allowed."""
        amounts = read.numbers(self.table(), name, gaps=gaps)
        if (amounts < 0).any():
            raise self.fault(int((amounts < 0).argmax()), name, "it is negative; give 0 or more")
        return amounts

    def labels(self, name: str, classes: Sequence[Any], partial: bool = False) -> NDArray[Any]:
        """A column matched to `classes`. With `partial`, an empty cell gives None."""
        return np.asarray(read.labels(self.table(), name, classes, partial=partial))

    def fault(self, row: int, name: str, problem: str) -> InputError:
        """An error about one cell, which names its file, line and column."""
        return self.table().fault(row, name, problem)
