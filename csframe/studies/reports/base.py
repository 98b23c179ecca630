"""The base class of every study's result."""

import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from csframe.studies.reports.page import Grid, Page
from csframe.studies.reports.words import Money, figure
from csframe.studies.result import MisleadingResult, as_json
from csframe.utils.errors import visible


class Result:
    """A table that prints itself, and gives JSON and a page. `rows` has a dict for each line."""

    rows: list[dict[str, Any]]

    def table(self) -> pl.DataFrame:
        """The rows as a polars frame; its `to_pandas()` gives a pandas one."""
        return pl.DataFrame(self.rows, infer_schema_length=None)

    def to_json(self) -> str:
        """The table, and the figures behind the plots."""
        return as_json(self._content())

    def report(
        self, path: str | os.PathLike[str], *, currency: str | None = None, data: str | None = None
    ) -> None:
        """Write one self-contained HTML page, with the verdict first.

        `currency` is the unit of the costs, such as "€" or "EUR". `data` names the rows, such as
        by their file, for the page's title and its record of what it was made from.
        """
        self._page(data, Money(currency)).write(path)

    def __repr__(self) -> str:
        return "\n\n".join(map(_as_text, self._grids()))

    def _repr_html_(self) -> str:
        return "\n".join(grid.html() for grid in self._grids())

    def _grids(self) -> list[Grid]:
        """The tables that printing shows."""
        return [Grid.of(self.rows)]

    def _content(self) -> dict[str, Any]:
        raise NotImplementedError

    def _page(self, data: str | None, money: Money) -> Page:
        raise NotImplementedError


def frame(rows: Sequence[Mapping[str, object]]) -> pl.DataFrame | None:
    """A frame with a line for each dict, or None if there are none.

    A column that mixes types, such as the actions 0, 1 and "review", holds text. NaN becomes null.
    """
    if not rows:
        return None
    columns = {key: [row[key] for row in rows] for key in rows[0]}
    return pl.DataFrame(columns, strict=False).fill_nan(None)


def warn_of(messages: Sequence[str]) -> None:
    """Raise a result's warnings at the line of the user's code that called the study."""
    for message in messages:
        warnings.warn(message, MisleadingResult, stacklevel=3)


def _as_text(grid: Grid) -> str:
    lines = [[visible(figure(cell)) for cell in line] for line in (grid.header, *grid.lines)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)
