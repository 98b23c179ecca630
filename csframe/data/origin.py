"""Where a table's rows came from, and how that file writes numbers and dates."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from csframe.core.jit import Ints


@dataclass
class Conventions:
    """The parsing choices made so far for each column, so that all chunks of a file agree.

    `warned` holds the (column, topic) pairs that have had their one warning.
    """

    decimal_marks: dict[Any, str] = field(default_factory=dict)
    date_orders: dict[Any, str] = field(default_factory=dict)
    warned: set[Any] = field(default_factory=set)


@dataclass(frozen=True, eq=False)
class Origin:
    """The file that a table was read from.

    `lines` holds each row's line number, for error messages. `decimal` is the decimal mark that the
    user gave, if any. `stored` is true for a format with real nulls, such as Parquet, in which the
    string "NA" is therefore an ordinary value.
    """

    path: Path | str
    lines: pl.Series | Ints
    delimiter: str | None = None
    decimal: str | None = None
    stored: bool = False
    conventions: Conventions = field(default_factory=Conventions)

    def at(self, lines: pl.Series | Ints) -> "Origin":
        """The origin of other rows of the same file. The `conventions` are shared."""
        return replace(self, lines=lines)
