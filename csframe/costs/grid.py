"""A cost table as the user wrote it, before its cells are parsed."""

import difflib
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from csframe.data.labels import plain, sorted_actions, sorted_classes
from csframe.utils.aliases import CostsLike
from csframe.utils.errors import InputError, listing

_MISSPELLING_RATIO = 0.7  # difflib's similarity from which two names count as one, misspelt


@dataclass(frozen=True)
class Grid:
    """A table's `cells`, and the names of its `rows` and `columns`, which a bare array lacks.

    `transposed` is true if the table itself says that its rows are the decisions.
    """

    cells: Sequence[Sequence[Any]]
    rows: list[Any] | None = None
    columns: list[Any] | None = None
    transposed: bool = False

    def turned(self) -> "Grid":
        """The transpose."""
        return Grid(list(zip(*self.cells, strict=True)), self.columns, self.rows)


def from_array(costs: CostsLike) -> Grid:
    cells = np.array(costs, dtype=object)
    if cells.ndim != 2 or not cells.size:
        raise misshapen(cells.shape)
    return Grid(cells.tolist())


def from_dict(costs: Mapping[Any, Any]) -> Grid:
    for label, row in costs.items():
        if not isinstance(row, Mapping):
            raise InputError(
                f"the costs of {label!r} must be a dict from decision to cost, not {row!r}"
            )
    rows = [plain(label) for label in costs]
    written = dict.fromkeys(name for row in costs.values() for name in row)
    place = {plain(name): at for at, name in enumerate(written)}
    columns = sorted(sorted_actions(written).tolist(), key=lambda name: place.get(name, 0))
    return Grid([[row.get(name) for name in columns] for row in costs.values()], rows, columns)


def misshapen(shape: tuple[int, ...]) -> InputError:
    """The error for an array that cannot be a cost matrix."""
    return InputError(
        f"a cost matrix must be a K x K array, a dict of dicts or a labelled frame, not shape"
        f" {shape}. A K x A array needs its columns named with actions=[...], and per-row costs,"
        " (n, K) or (n, K, K), go to fit(X, y, costs=...)"
    )


def settle_actions(classes: Sequence[Any], headings: Sequence[Any]) -> list[Any]:
    """The actions that a table's `headings` name. It raises if one looks like a misspelt class."""
    lacking = [label for label in sorted_classes(classes).tolist() if label not in headings]
    others = [name for name in headings if name not in classes]
    if not others:
        return list(classes)
    mixed = len(lacking) < len(classes)
    for label in lacking:
        for name in others:
            a, b = str(label).strip().casefold(), str(name).strip().casefold()
            alike = (
                difflib.SequenceMatcher(None, a, b).ratio() >= _MISSPELLING_RATIO or len(a + b) <= 4
            )
            if a == b or (mixed and alike):
                raise InputError(
                    f"the costs have the class {label!r} and the decision {name!r}. If those are"
                    " one, both sides must name the same classes alike; if not, rename the"
                    " decision, or list the decisions in actions=[...]"
                )
    if lacking and mixed:
        warnings.warn(
            f"the costs offer {listing(others)} as an action that is not a class, and never the"
            f" class {listing(lacking)}. If that is not meant, look for a misspelling",
            stacklevel=3,
        )
    return list(headings)
