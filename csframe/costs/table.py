"""A cost matrix as arrays, in the order of the classes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.checks.errors import InputError, listing
from csframe.core.jit import Floats, Ints
from csframe.costs.matrix import CostMatrix
from csframe.inputs.table import Table


@dataclass(frozen=True)
class CostTable:
    """A cost matrix over known classes: `constant`, plus each of `terms` times its column."""

    constant: Floats
    terms: dict[str, Floats]
    outcomes: list[str]

    def __post_init__(self) -> None:
        """One read from a file might be unsound."""
        shapes = {array.shape for array in (self.constant, *self.terms.values())}
        if len(shapes) > 1 or not set(self.outcomes) <= self.terms.keys():
            raise ValueError("its costs are unsound")

    @classmethod
    def of(cls, matrix: CostMatrix | None, classes: NDArray[Any]) -> "CostTable":
        size = len(classes)
        if matrix is None:
            return cls(1 - np.eye(size), {}, [])
        if matrix.labels is not None and list(matrix.labels) != classes.tolist():
            raise InputError(
                f"the costs name {listing(matrix.labels)}, but the classes are"
                f" {listing(classes.tolist())}"
            )
        if len(matrix) != size:
            raise InputError(
                f"the cost matrix has shape ({len(matrix)}, {len(matrix)}), but there are {size}"
                f" classes: {listing(classes.tolist())}. Give a {size} x {size} matrix, or name"
                " its classes with CostMatrix(costs, labels=[...])"
            )
        return cls(matrix._constant, matrix._terms, list(matrix.outcomes))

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
        """(1, K, K) if the rows share a matrix, or else (n, K, K)."""
        matrices = self.constant[None].copy()
        for column, term in zip(amounts.T, self.terms.values(), strict=True):
            matrices = matrices + column[:, None, None] * term
        return matrices

    def row_costs(self, table: Table | None, y: Ints) -> Floats:
        """(n, K): the cost of each prediction for each row."""
        costs: Floats = self.constant[y]
        for column, term in zip(self.amounts(table, y).T, self.terms.values(), strict=True):
            costs += column[:, None] * term[y]
        return costs
