"""The base classes of the kinds of column."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple, Self

from csframe.core.trees import Matrix
from csframe.data.columns.cells import Cells
from csframe.protocols.tasks import SpanKind


class Block(NamedTuple):
    """A run of `width` adjacent features with one `role`. `levels` is a category's size."""

    role: Literal["number", "category"] | SpanKind
    width: int = 1
    levels: int = 0


@dataclass(frozen=True)
class Column:
    """A fitted transformer from one column of a table to features.

    To add a kind, subclass this, list it in `infer.KINDS`, and give it a tag in
    `io/storage/records/columns.py`. Only the dataclass fields are saved.
    """

    kind: ClassVar[str]

    @classmethod
    def suits(cls, cells: Cells) -> bool:
        """Whether the cells are of this kind. Raise InputError if most are, but not all."""
        raise NotImplementedError

    @classmethod
    def fit(cls, cells: Cells) -> Self:
        return cls()

    @property
    def blocks(self) -> list[Block]:
        """The layout of the features that `read` returns."""
        return [Block("number")]

    def read(self, cells: Cells) -> list[Matrix]:
        """Transform the cells into one array for each of `blocks`. A single feature may be 1-D."""
        raise NotImplementedError

    def quick(self, cell: object) -> float | None:
        """The fast path for a few rows: one cell's feature, or None if `read` is needed."""
        return None

    def extended(self, cells: Cells) -> Self:
        """The column updated with more rows, such as new categories. Existing codes stay."""
        return self


@dataclass(frozen=True)
class Parsed(Column):
    """A kind of column whose cells may be text that has to be parsed.

    It is `lenient` if its kind was inferred from a frame's strings. The user then never promised
    that every string would parse, so one that does not counts as missing, with a warning.
    """

    lenient: bool = field(default=False, kw_only=True)
