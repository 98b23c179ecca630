"""A cost matrix as arrays, in the order of the classes and the actions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.core.jit import Bools, Floats, Ints
from csframe.costs.matrix import CostMatrix, arrays_of
from csframe.data.columns import read
from csframe.data.labels import sorted_actions
from csframe.data.table import Table
from csframe.utils.errors import InputError, listing


@dataclass(frozen=True)
class CostTable:
    """A cost matrix as (K, A) arrays: `constant`, plus each of `terms` times that column of X.

    `outcomes` names the columns that are not known yet when the decision is made.
    """

    classes: NDArray[Any]
    actions: NDArray[Any]
    constant: Floats
    terms: dict[str, Floats]
    outcomes: list[str]

    def __post_init__(self) -> None:
        """Check the shapes, since the table may come from a damaged file."""
        shapes = {array.shape for array in (self.constant, *self.terms.values())}
        unused = set(self.outcomes) - self.terms.keys()
        if unused or shapes != {self.classes.shape + self.actions.shape}:
            raise ValueError("its costs are unsound")

    @classmethod
    def of(cls, matrix: CostMatrix | None, classes: NDArray[Any]) -> "CostTable":
        """Convert a `CostMatrix` for these sorted classes. Without one, every mistake costs 1."""
        size = len(classes)
        if matrix is None:
            return cls(classes, classes, 1 - np.eye(size), {}, [])
        if matrix.labels is not None and list(matrix.labels) != classes.tolist():
            raise InputError(
                f"the costs name {listing(matrix.labels)}, but the classes are"
                f" {listing(classes.tolist())}"
            )
        constant, terms = arrays_of(matrix)
        if len(matrix) != size:
            raise InputError(
                f"the cost matrix has shape {constant.shape}, but there are {size} classes:"
                f" {listing(classes.tolist())}. Give it a row for each, or name its classes with"
                " CostMatrix(costs, labels=[...])"
            )
        return cls(
            classes, actions_for(classes, matrix.actions), constant, terms, [*matrix.outcomes]
        )

    @property
    def known(self) -> list[str]:
        """The cost columns that are there when the decision is made."""
        return [name for name in self.terms if name not in self.outcomes]

    @property
    def unknowns(self) -> list[tuple[str, int]]:
        """What a model must estimate: each (outcome column, class) whose costs use that column."""
        used = ((name, np.flatnonzero(self.terms[name].any(axis=1))) for name in self.outcomes)
        return [(name, actual) for name, classes in used for actual in classes.tolist()]

    def amounts(self, table: Table | None, *, gaps: bool = False) -> Floats:
        """The values of the `known` columns, as (n, columns). `gaps` allows missing values."""
        columns = [self._column(table, name, slice(0 if gaps else None)) for name in self.known]
        return (
            np.column_stack(columns)
            if columns
            else np.empty((0 if table is None else len(table), 0))
        )

    def matrices(self, amounts: Floats, estimates: Mapping[tuple[str, int], Floats] = {}) -> Floats:
        """The cost matrices: (1, K, A) if all the rows share one, or else (n, K, A).

        `estimates` has a value on each row for each of `unknowns`.
        """
        matrices = np.repeat(self.constant[None], len(amounts) if self.terms else 1, axis=0)
        for column, name in zip(amounts.T, self.known, strict=True):
            matrices += column[:, None, None] * self.terms[name]
        for name, actual in self.unknowns:
            matrices[:, actual] += np.outer(estimates[name, actual], self.terms[name][actual])
        return matrices

    def row_costs(self, table: Table | None, y: Ints) -> Floats:
        """(n, A): the cost of each action. A row needs only the columns of its own class."""
        costs: Floats = self.constant[y]
        for name, term in self.terms.items():
            needed = np.take(term.any(axis=1), y)
            costs += np.where(needed, self._column(table, name, needed), 0.0)[:, None] * term[y]
        return costs

    def _column(self, table: Table | None, name: str, needed: Bools | slice) -> Floats:
        """Read a cost column, which must be finite on the `needed` rows."""
        if table is None:
            raise InputError(f"the costs use the columns {listing(self.terms)}: pass X")
        table.require(name, "the costs use")
        column = read.numbers(table, name)
        if len(bad := np.arange(len(column))[needed][~np.isfinite(column[needed])]):
            problem = "a cost cannot be missing or infinite, so fill it in or leave the row out"
            raise table.fault(int(bad[0]), name, f"the cost column is {column[bad[0]]}; {problem}")
        return column


def actions_for(classes: NDArray[Any], named: Iterable[Any] | None) -> NDArray[Any]:
    """The sorted actions. If they are the classes it returns `classes`, to keep the dtype."""
    actions = classes if named is None else sorted_actions(named)
    return classes if set(actions.tolist()) == set(classes.tolist()) else actions


def same_costs(one: CostTable | None, other: CostTable | None) -> bool:
    """Whether both cost tables exist and are equal."""
    return one is not None and other is not None and _as_lists(one) == _as_lists(other)


def _as_lists(table: CostTable) -> tuple[object, ...]:
    terms = {name: term.tolist() for name, term in table.terms.items()}
    return table.actions.tolist(), table.constant.tolist(), terms
