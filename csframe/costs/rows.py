"""Labeled rows with the cost of every action, which training and scoring both start from."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.core.decisions import paid
from csframe.core.jit import Floats, Ints
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix
from csframe.costs.table import CostTable
from csframe.data.labels import encode
from csframe.data.rows import row_weights, same_length
from csframe.data.table import Table
from csframe.utils.aliases import CostsLike, LabelsLike, NumbersLike, TableLike


@dataclass(frozen=True)
class RowCosts:
    """Each row's true class, its weight, and what each action would cost on it.

    `y` holds positions in `classes`, and `costs`, (n, A), has a column for each of `actions`.
    `table` is set if the costs came from a cost matrix, and `matrices` if they were given as (n, K,
    A).
    """

    classes: NDArray[Any]
    actions: NDArray[Any]
    y: Ints
    costs: Floats
    weights: Floats
    table: CostTable | None = None
    matrices: Floats | None = None

    @classmethod
    def of(
        cls,
        labels: NDArray[Any],
        *,
        cost_matrix: CostMatrix | CostTable | None = None,
        costs: CostsLike = None,
        X: TableLike = None,
        classes: NDArray[Any] | None = None,
        actions: LabelsLike = None,
        sample_weight: NumbersLike = None,
    ) -> "RowCosts":
        """Build from a user's arguments.

        `actions` names the columns of per-row `costs`, and X holds the columns that a matrix uses.
        """
        weights = row_weights(sample_weight, len(labels))
        if isinstance(cost_matrix, CostTable):
            table = cost_matrix
        else:
            if classes is None:
                classes = forms.settle_classes(labels, cost_matrix, costs, actions)
            if costs is not None:
                y, ordered = encode(labels, classes), forms.per_row_actions(costs, classes, actions)
                given = forms.per_row(
                    costs, classes, len(y), ordered if actions is None else actions
                )
                matrices = given if given.ndim == 3 else None
                return cls(
                    classes, ordered, y, forms.of_true_class(given, y), weights, None, matrices
                )
            table = CostTable.of(cost_matrix, classes)
        y = encode(labels, table.classes)
        columns = Table(X) if table.terms and X is not None else None
        if columns is not None:
            same_length(y=len(y), X=columns.n_rows)
        return cls(table.classes, table.actions, y, table.row_costs(columns, y), weights, table)

    def take(self, rows: Ints, weights: Floats) -> "RowCosts":
        """Some of the rows, with new weights."""
        matrices = None if self.matrices is None else self.matrices[rows]
        return replace(
            self, y=self.y[rows], costs=self.costs[rows], weights=weights, matrices=matrices
        )

    def paid(self, decisions: Ints) -> Floats:
        """What each row's decision, a position in `actions`, costs."""
        return paid(self.costs, decisions)

    def mean(self, values: Floats) -> float:
        """The weighted mean of one value for each row."""
        return float(np.average(values, weights=self.weights))
