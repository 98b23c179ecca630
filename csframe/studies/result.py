"""What the results of the studies share."""

import json
import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl


def as_json(content: Any) -> str:
    """Strict JSON: infinity and NaN, which it lacks, become "inf" and null."""

    def plain(value: Any) -> Any:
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


def figure(value: Any) -> str:
    """A table's cell for people: about four digits, and no exponent for everyday money."""
    if not isinstance(value, float):
        return "" if value is None else f"{value:,}" if type(value) is int else str(value)
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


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

    def __repr__(self) -> str:
        lines = [
            list(self.rows[0]),
            *([figure(cell) for cell in row.values()] for row in self.rows),
        ]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)

    def _content(self) -> dict[str, Any]:
        raise NotImplementedError
