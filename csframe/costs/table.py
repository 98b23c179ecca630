"""A cost matrix as arrays, in the order of the classes and the actions."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.checks.errors import InputError, listing
from csframe.core.jit import Floats, Ints
from csframe.costs.matrix import CostMatrix, arrays_of
from csframe.inputs.labels import sorted_actions
from csframe.inputs.table import Table


@dataclass(frozen=True)
class CostTable:
    """K x A costs: `constant`, plus each of `terms` times its column."""

    classes: NDArray[Any]
    actions: NDArray[Any]
    constant: Floats
    terms: dict[str, Floats]
    outcomes: list[str]

    def __post_init__(self) -> None:
        """One read from a file might be unsound."""
        shapes = {array.shape for array in (self.constant, *self.terms.values())}
        unused = set(self.outcomes) - self.terms.keys()
        if unused or shapes != {self.classes.shape + self.actions.shape}:
            raise ValueError("its costs are unsound")

    @classmethod
    def of(cls, matrix: CostMatrix | None, classes: NDArray[Any]) -> "CostTable":
        """Without a matrix, a mistake costs 1."""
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

    def amounts(self, table: Table | None, y: Ints | None = None) -> Floats:
        """The cost columns, as (n, terms). With `y`, a row needs only those of its own class."""
        if table is None:
            if self.terms:
                raise InputError(f"the costs use the columns {listing(self.terms)}: pass X")
            return np.empty((0, 0))
        amounts = np.empty((table.n_rows, len(self.terms)))
        for place, (name, term) in enumerate(self.terms.items()):
            table.require(name, "the costs use")
            column = table.numbers(name)
            if y is not None:
                column = np.where(np.take(term.any(axis=1), y), column, 0.0)
            if not np.isfinite(column).all():
                row = np.isfinite(column).argmin()
                raise InputError(
                    f"the cost column {name!r} is {column[row]} in row {row}; a cost cannot be"
                    " missing or infinite, so fill it in or leave the row out"
                )
            amounts[:, place] = column
        return amounts

    def matrices(self, amounts: Floats) -> Floats:
        """(1, K, A) if the rows share a matrix, or else (n, K, A)."""
        matrices = self.constant[None].copy()
        for column, term in zip(amounts.T, self.terms.values(), strict=True):
            matrices = matrices + column[:, None, None] * term
        return matrices

    def row_costs(self, table: Table | None, y: Ints) -> Floats:
        """(n, A): the cost of each action for each row."""
        costs: Floats = self.constant[y]
        for column, term in zip(self.amounts(table, y).T, self.terms.values(), strict=True):
            costs += column[:, None] * term[y]
        return costs


def actions_for(classes: NDArray[Any], named: Iterable[Any] | None) -> NDArray[Any]:
    """The sorted actions. Where they are the classes they are that very array, type and all."""
    actions = classes if named is None else sorted_actions(named)
    return classes if set(actions.tolist()) == set(classes.tolist()) else actions
