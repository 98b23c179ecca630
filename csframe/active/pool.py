"""The rows that could be labeled, as plain arrays."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from csframe.core.jit import Floats, Ints
from csframe.core.transform import regrets
from csframe.core.trees import Matrix, dense
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix
from csframe.costs.table import CostTable
from csframe.data.columns.schema import Schema
from csframe.data.table import Table
from csframe.protocols import Data
from csframe.utils.errors import InputError, listing


@dataclass(frozen=True)
class Pool:
    """The encoded rows X, with the costs of deciding them and the prices of labeling them.

    `amounts` holds the columns that per-row costs read. `prices` is None if an adaptive price model
    sets them anew at each query.
    """

    schema: Schema
    X: Matrix
    costs: CostTable
    amounts: Floats
    prices: Floats | None = None

    @classmethod
    def of(cls, table: Table, schema: Schema, costs: CostTable) -> "Pool":
        return cls(schema, schema.transform(table, "the pool"), costs, costs.amounts(table))

    def __len__(self) -> int:
        return int(self.X.shape[0])

    @cached_property
    def data(self) -> Data:
        return self.schema.data(self.X)

    def matrices(self, rows: Ints) -> Floats:
        """The rows' cost matrices: (n, K, A), or (1, K, A) if all rows have the same."""
        return self.costs.matrices(self.amounts[rows])

    def regrets(self, rows: Ints) -> Floats:
        """The rows' cost matrices, less the lowest of each cost row."""
        return regrets(self.matrices(rows))

    def take(self, rows: Ints) -> "Pool":
        prices = None if self.prices is None else self.prices[rows]
        return replace(self, X=self.X[rows], amounts=self.amounts[rows], prices=prices)

    def joined(self, more: "Pool") -> "Pool":
        """These rows followed by `more`, whose schema may know more categories."""
        from scipy import sparse

        if sparse.issparse(self.X):
            X = sparse.vstack([self.X, sparse.csr_matrix(more.X)], format="csr")
        else:
            X = np.vstack([self.X, dense(more.X)])
        fixed = [pool.prices for pool in (self, more) if pool.prices is not None]
        return replace(
            more,
            X=X,
            amounts=np.vstack([self.amounts, more.amounts]),
            prices=np.concatenate(fixed) if fixed else None,
        )


def cost_table(matrix: CostMatrix | None, labels: NDArray[np.generic]) -> CostTable:
    """The costs as for a classifier, but the first labels need not show every class."""
    classes = forms.settle_classes(labels, matrix)
    size = 0 if matrix is None else len(matrix)
    if len(classes) < size and set(classes) <= set(range(size)):
        classes = np.arange(size)
        warnings.warn(
            f"y does not show all {size} classes of the cost matrix, so they are taken to be"
            f" {listing(classes.tolist())}; name them with CostMatrix(costs, labels=[...])",
            stacklevel=4,
        )
    costs = CostTable.of(matrix, classes)
    if costs.outcomes:
        raise InputError(
            f"an unlabeled row has no outcome, and the costs use {listing(costs.outcomes)}; if that"
            " is there when the decision is made, name it in CostMatrix(costs, known=[...])"
        )
    return costs
