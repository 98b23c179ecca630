"""What the results of the studies share."""

import json
import math
import os
from dataclasses import is_dataclass
from typing import TYPE_CHECKING, Any

from csframe.studies.reports.page import Grid, Page
from csframe.studies.reports.words import figure
from csframe.utils.errors import visible

if TYPE_CHECKING:
    import polars as pl


class MisleadingResult(UserWarning):
    """A result's figures should not be taken at face value. Its report says so too."""


def as_json(content: Any) -> str:
    """Strict JSON: infinity and NaN, which it lacks, become "inf" and null."""

    def plain(value: Any) -> Any:
        if is_dataclass(value):
            value = vars(value)
        if hasattr(value, "tolist"):
            value = value.tolist()
        if isinstance(value, dict):
            return {str(key): plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            return None if math.isnan(value) else str(value)
        return value

    return json.dumps(plain(content), indent=2)


class Result:
    """`rows` holds a dict for each line of the table."""

    rows: list[dict[str, Any]]

    def table(self) -> "pl.DataFrame":
        """The rows as a polars frame; its `to_pandas()` gives a pandas one."""
        import polars as pl

        return pl.DataFrame(self.rows)

    def to_json(self) -> str:
        """The table, and the figures behind the plots."""
        return as_json(self._content())

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one self-contained HTML page, with the verdict first."""
        self._page().write(path)

    def __repr__(self) -> str:
        grid = self._grid()
        lines = [[visible(figure(cell)) for cell in line] for line in (grid.header, *grid.lines)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)

    def _repr_html_(self) -> str:
        return self._grid().html()

    def _grid(self) -> Grid:
        return Grid(list(self.rows[0]), [list(row.values()) for row in self.rows])

    def _content(self) -> dict[str, Any]:
        raise NotImplementedError

    def _page(self) -> Page:
        raise NotImplementedError
