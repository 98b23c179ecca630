"""What every kind of column has in common."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Self

from csframe.core.trees import Matrix
from csframe.data.columns.cells import Cells
from csframe.protocols.tasks import SpanKind


class Block(NamedTuple):
    """Features side by side that play one role. A category has that many `levels`."""

    role: Literal["number", "category"] | SpanKind
    width: int = 1
    levels: int = 0


@dataclass(frozen=True)
class Column:
    """A fitted kind of column. Its fields are all that is saved of it."""

    kind: ClassVar[str]

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        """Whether the column is of this kind. It raises if the column is nearly so."""
        raise NotImplementedError

    @classmethod
    def fit(cls, cells: Cells) -> Self:
        return cls()

    @property
    def blocks(self) -> list[Block]:
        return [Block("number")]

    def read(self, cells: Cells) -> list[Matrix]:
        """The features of each of `blocks`; a block of one feature may be 1-D."""
        raise NotImplementedError

    def quick(self, cell: Any) -> float | None:
        """The one feature of a cell that leaves no doubt. None sends the column to `read`."""
        return None

    def extended(self, cells: Cells) -> Self:
        """With what more rows teach, as long as the features so far keep their meaning."""
        return self


@dataclass(frozen=True)
class Parsed(Column):
    """A kind of column whose cells may be text that has to be parsed.

    It is `lenient` if its kind was inferred from a frame's strings. The user then never promised
    that every string would parse, so one that does not counts as missing, with a warning.
    """

    lenient: bool = field(default=False, kw_only=True)
