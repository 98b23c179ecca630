"""Input validation for `csframe.metrics`: the user's labels and costs become arrays."""

from typing import TypeGuard

import numpy as np

from csframe.core.jit import Ints
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix
from csframe.costs.rows import RowCosts
from csframe.costs.table import CostTable
from csframe.data.labels import as_labels, encode, sorted_classes
from csframe.data.rows import same_length
from csframe.utils.aliases import CostsLike, LabelsLike, NumbersLike, TableLike
from csframe.utils.errors import InputError


def labeled_matrix(
    cost_matrix: CostsLike,
    labels: LabelsLike,
    costs: CostsLike | None = None,
    actions: LabelsLike | None = None,
) -> CostMatrix | CostTable | None:
    """The cost matrix, with `labels` naming its rows if it is an unlabeled array."""
    if isinstance(cost_matrix, CostTable):
        return cost_matrix
    matrix = forms.as_matrix(cost_matrix, costs, actions)
    if matrix is not None and matrix.labels is None and labels is not None:
        return CostMatrix(matrix, labels)
    return matrix


def scored(
    y_true: LabelsLike,
    predictions: list[LabelsLike],
    cost_matrix: CostsLike | None = None,
    costs: CostsLike | None = None,
    X: TableLike | None = None,
    labels: LabelsLike | None = None,
    actions: LabelsLike | None = None,
    sample_weight: NumbersLike | None = None,
) -> tuple[RowCosts, list[Ints]]:
    """The rows with their costs, and each set of predictions as positions among the actions."""
    truth, made = as_labels(y_true, "y_true"), [as_labels(one, "y_pred") for one in predictions]
    for column in made:
        same_length(y_true=len(truth), y_pred=len(column))
    if len(truth) == 0:
        raise InputError("there are no rows to score")
    matrix, classes = labeled_matrix(cost_matrix, labels, costs, actions), None
    if labels is not None and matrix is None:
        classes = as_labels(labels, "labels")
        if len(sorted_classes(classes)) != len(classes):
            raise InputError("labels must list each class once")
    elif actions is None and _is_unlabeled(matrix) and not _is_frame(costs):
        # Nothing names the classes, so take them from the labels and the predictions together.
        same = len({column.dtype for column in (truth, *made)}) == 1
        seen = np.concatenate([truth, *made], dtype=None if same else object)
        classes = forms.settle_classes(seen, matrix)
    rows = RowCosts.of(
        truth,
        cost_matrix=matrix,
        costs=costs,
        X=X,
        classes=classes,
        actions=actions,
        sample_weight=sample_weight,
    )
    return rows, [encode(column, rows.actions) for column in made]


def _is_unlabeled(matrix: CostMatrix | CostTable | None) -> TypeGuard[CostMatrix | None]:
    return matrix is None or matrix.actions is None


def _is_frame(costs: CostsLike) -> bool:
    return hasattr(costs, "columns")
