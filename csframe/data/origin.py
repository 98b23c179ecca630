"""The file that a table's rows came from."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any


@dataclass
class Conventions:
    """What earlier rows have settled, by column, so that one file has one reading."""

    decimal_marks: dict[Any, str] = field(default_factory=dict)
    date_orders: dict[Any, str] = field(default_factory=dict)
    warned: set[Any] = field(default_factory=set)


@dataclass(frozen=True, eq=False)
class Origin:
    """`lines` says where each row was, and `decimal` is the user's word on the decimal mark.

    A `stored` file, such as Parquet, has missing values of its own, so its string "NA" is a value.
    """

    path: Path | str
    lines: Any
    delimiter: str | None = None
    decimal: str | None = None
    stored: bool = False
    conventions: Conventions = field(default_factory=Conventions)

    def at(self, lines: Any) -> "Origin":
        """Other rows of the same file."""
        return replace(self, lines=lines)
