"""`csframe.decide`: the decision step on probabilities from anywhere."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.checks.errors import InputError, listing
from csframe.columns import read
from csframe.core.jit import Floats
from csframe.costs import forms
from csframe.costs.matrix import CostMatrix
from csframe.costs.table import CostTable, actions_for
from csframe.decisions.capacity import Capacity
from csframe.decisions.priors import read_priors, tilt
from csframe.decisions.step import by_probabilities, within
from csframe.inputs.labels import plain, sorted_classes
from csframe.inputs.rows import same_length
from csframe.inputs.table import Table

_ROUNDING = 0.02  # by which a row of probabilities, as they were written down, may miss 1


def decide(
    probabilities: Any,
    costs: Any,
    *,
    X: Any = None,
    labels: Any = None,
    actions: Any = None,
    priors: Any = None,
    trained_priors: Any = None,
    capacity: Any = None,
) -> NDArray[Any]:
    """The action of least expected cost for each row of class `probabilities`.

    Their columns are named, or in the order of `labels`, or else of the sorted classes; with two
    classes, one column is the second's. `costs` is a cost matrix, whose columns `X` holds, or
    (n, K, A) for each row. `priors` are the classes' shares among these rows, where they are not
    the `trained_priors`. `capacity` maps actions to a count or a share, and is met exactly.

    >>> costs = {"bad": {"lend": 90, "refuse": 0}, "good": {"lend": 0, "refuse": 10}}
    >>> decide([[0.05, 0.95], [0.2, 0.8]], costs).tolist()
    ['lend', 'refuse']
    """
    per_row = forms.is_per_row(costs)
    matrix = None if per_row else forms.as_matrix(costs, actions=actions)
    chances, order = _read(probabilities, labels, matrix.labels if matrix else None)
    classes = sorted_classes(order)
    if order != classes.tolist():
        chances = chances[:, [*map(order.index, classes.tolist())]]

    if matrix is None:
        offered = actions_for(classes, actions)
        named = order if actions is None else actions
        matrices = forms.per_row(costs, classes, len(chances), named)
        matrices = matrices[:, [*map(order.index, classes.tolist())]]
    else:
        table = CostTable.of(matrix if matrix.labels else CostMatrix(matrix, order), classes)
        offered, matrices = table.actions, _matrices(table, X, len(chances))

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
        factors = tilt(now, then, classes)
    decisions = by_probabilities(chances, matrices, factors)
    if capacity is not None:
        decisions = within(decisions, Capacity.read(capacity, offered))
    return offered[decisions.actions]


def _read(probabilities: Any, labels: Any, classes: Any) -> tuple[Floats, list[Any]]:
    """The probabilities as (n, K), and the class of each column."""
    order = None if labels is None else [plain(label) for label in labels]
    if hasattr(probabilities, "columns") or isinstance(probabilities, Mapping):
        table = Table(probabilities)
        probabilities = np.column_stack([read.numbers(table, key) for key in table.keys])
        spelt = {str(label): label for label in order or classes or ()}
        if list(table.keys) != list(range(table.n_columns)):  # pandas' own numbers name nothing
            order = [spelt.get(str(key), key) for key in table.keys]
    try:
        chances = np.asarray(probabilities, float)
    except (TypeError, ValueError):
        raise InputError("probabilities must be numbers, with a column for each class") from None
    if chances.ndim == 1:
        chances = np.column_stack([1 - chances, chances])
    order = order or list(classes or range(chances.shape[-1]))
    if chances.ndim != 2 or chances.shape[1] != len(set(order)):
        raise InputError(
            f"probabilities must have a column for each of {listing(order)}, not shape"
            f" {np.shape(probabilities)}"
        )
    totals = chances @ np.ones(len(order))
    if not (chances.min(initial=0) >= 0 and np.abs(totals - 1).max(initial=0) <= _ROUNDING):
        row = np.argmin((chances >= 0).all(axis=1) & (np.abs(totals - 1) <= _ROUNDING))
        raise InputError(
            f"the probabilities of row {row} are {listing(chances[row].tolist())}; they must lie"
            " between 0 and 1, and add up to 1"
        )
    return chances, order


def _matrices(table: CostTable, X: Any, n_rows: int) -> Floats:
    """Nothing is learned here, so every cost column is read from X."""
    columns = None if X is None or not table.terms else Table(X)
    if columns is not None:
        same_length(probabilities=n_rows, X=len(columns))
    table = CostTable(table.classes, table.actions, table.constant, table.terms, [])
    return table.matrices(table.amounts(columns))


def _by_name(shares: Any, order: list[Any]) -> Any:
    bare = not hasattr(shares, "items") and np.shape(shares) == (len(order),)
    return dict(zip(order, shares, strict=True)) if bare else shares
