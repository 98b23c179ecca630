"""`csframe.decide`: the cheapest actions, given class probabilities from any model."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.core.jit import Floats
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix
from csframe.costs.table import CostTable, actions_for
from csframe.data.labels import plain, sorted_classes
from csframe.data.rows import same_length
from csframe.data.table import Table
from csframe.decisions.capacity import Capacity, allocate
from csframe.decisions.priors import prior_ratio, read_priors
from csframe.decisions.probabilities import read_probabilities
from csframe.decisions.step import by_probabilities
from csframe.utils.aliases import CapacityLike, CostsLike, LabelsLike, PriorsLike, TableLike
from csframe.utils.errors import InputError, listing


def decide(
    probabilities: TableLike,
    costs: CostsLike,
    *,
    X: TableLike = None,
    labels: LabelsLike = None,
    actions: LabelsLike = None,
    priors: PriorsLike = None,
    trained_priors: PriorsLike = None,
    capacity: CapacityLike = None,
) -> NDArray[Any]:
    """The action of least expected cost for each row of class `probabilities`.

    The columns of `probabilities` are named for the classes, or are in the order of `labels`, or
    else of the sorted classes. With two classes one column is enough: it is the second class's
    probability, unless it is named for the first.

    `costs` is a cost matrix, or an (n, K, A) array with a matrix for each row. `X` holds any
    columns that the matrix's cells use. To correct for label shift, give both `priors`, the
    classes' shares among these rows, and `trained_priors`. Costs and priors that name no classes
    are in the order of `labels`, or else of the columns. `capacity` maps actions to a count or a
    share of the rows, and is met exactly.

    Examples:
        >>> costs = {"bad": {"lend": 90, "refuse": 0}, "good": {"lend": 0, "refuse": 10}}
        >>> decide([[0.05, 0.95], [0.2, 0.8]], costs).tolist()
        ['lend', 'refuse']
    """
    per_row = forms.is_per_row(costs)
    matrix = None if per_row else forms.as_matrix(costs, actions=actions)
    labels = None if labels is None else [plain(label) for label in labels]
    expected = labels or (None if matrix is None else matrix.labels)
    proba, columns = read_probabilities(probabilities, expected)
    classes = sorted_classes(columns)
    order = labels if labels and set(labels) == set(columns) else columns
    if columns != classes.tolist():
        proba = proba[:, [*map(columns.index, classes.tolist())]]
        bare = matrix is None or not matrix.labels
        if labels is None and (bare or any(map(_is_bare, (priors, trained_priors)))):
            warnings.warn(
                f"{'costs' if bare else 'priors'} name no classes, so they are read in the order of"
                f" the probabilities' columns, {listing(columns)}, and not in sorted order; give"
                " their order as labels=",
                stacklevel=2,
            )

    if matrix is None:
        offered = actions_for(classes, actions)
        named = order if actions is None else actions
        matrices = forms.per_row(costs, classes, len(proba), named)
        matrices = matrices[:, [*map(order.index, classes.tolist())]]
    else:
        table = CostTable.of(matrix if matrix.labels else CostMatrix(matrix, order), classes)
        offered, matrices = table.actions, _matrices(table, X, len(proba))

    factors = None
    if (priors is None) != (trained_priors is None):
        raise InputError(
            "give priors and trained_priors together: the classes' shares among these rows, and"
            " among those that the model was trained on"
        )
    if priors is not None:
        now, then = (
            read_priors(_by_name(shares, order), classes, name)
            for shares, name in ((priors, "priors"), (trained_priors, "trained_priors"))
        )
        factors = prior_ratio(now, then, classes)
    decisions = by_probabilities(proba, matrices, factors)
    chosen = decisions.actions
    if capacity is not None:
        assert decisions.expected_cost is not None
        limits = Capacity.read(capacity, offered)
        chosen, _ = allocate(decisions.expected_cost, limits, preferred=chosen)
    return offered[chosen]


def _matrices(table: CostTable, X: TableLike, n_rows: int) -> Floats:
    """The cost matrices. No model estimates outcome columns here, so they too are read from X."""
    columns = None if X is None or not table.terms else Table(X)
    if columns is not None:
        same_length(probabilities=n_rows, X=len(columns))
    table = CostTable(table.classes, table.actions, table.constant, table.terms, [])
    return table.matrices(table.amounts(columns))


def _is_bare(shares: object) -> bool:
    """Whether priors are given as a plain sequence, without the classes' names."""
    return shares is not None and not hasattr(shares, "items")


def _by_name(shares: Any, order: list[Any]) -> Any:
    """Priors as a dict, if they are a plain sequence in `order`."""
    fits = _is_bare(shares) and np.shape(shares) == (len(order),)
    return dict(zip(order, shares, strict=True)) if fits else shares
