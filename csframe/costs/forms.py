"""Determine the classes and actions, and convert a user's costs into arrays in their order."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.core.jit import Floats, Ints
from csframe.costs.grid import settle_actions
from csframe.costs.matrix import CostMatrix
from csframe.costs.table import actions_for
from csframe.data.columns import read
from csframe.data.labels import plain, sorted_classes, unlabeled
from csframe.data.table import Table
from csframe.utils.aliases import CostsLike, LabelsLike
from csframe.utils.errors import InputError, listing


def as_matrix(
    cost_matrix: CostsLike, costs: CostsLike = None, actions: LabelsLike = None
) -> CostMatrix | None:
    """The `cost_matrix` argument as a `CostMatrix`, checked against per-row `costs`, or None."""
    if cost_matrix is not None and costs is not None:
        raise InputError("give cost_matrix or per-row costs, not both")
    if cost_matrix is None:
        if actions is not None and costs is None:
            raise InputError("actions names the columns of the costs, and no costs were given")
        return None
    if isinstance(cost_matrix, CostMatrix) and actions is None:
        return cost_matrix
    return CostMatrix(cost_matrix, actions=actions)


def settle_classes(
    labels: NDArray[Any],
    matrix: CostMatrix | None,
    costs: CostsLike = None,
    actions: LabelsLike = None,
) -> NDArray[Any]:
    """The sorted classes: those that the costs name if they do, or else those in `labels`."""
    seen = sorted_classes(labels[~unlabeled(labels)])
    named: Any = matrix.labels if matrix is not None else None
    if actions is None and (headings := _headings(costs, seen)) is not None:
        alike = len({isinstance(name, str) for name in headings}) == 1
        named = headings if alike and set(seen.tolist()) <= set(headings) else None
    if named is None:
        if seen.dtype.kind == "f" and (seen != seen.round()).any():
            raise InputError(
                "Unknown label type: continuous. y holds fractions, as a regression target does;"
                " if they are classes, name them in a labelled cost matrix"
            )
        return seen
    classes = sorted_classes(named)
    if len(seen) and seen.dtype.kind in "biu":
        _refuse_renumbered(seen, classes)
        if classes.dtype.kind in "biuf" and np.array_equal(classes.astype(seen.dtype), classes):
            return classes.astype(seen.dtype)
    return classes


def _refuse_renumbered(seen: NDArray[Any], classes: NDArray[Any]) -> None:
    """Raise if y holds 0, 1, ... for named classes, as inside some of scikit-learn's ensembles."""
    numbers = set(seen.tolist())
    if numbers <= set(range(len(classes))) and not numbers <= set(classes.tolist()):
        raise InputError(
            f"unknown label {min(numbers - set(classes.tolist()))}: the costs name"
            f" {listing(classes.tolist())}. scikit-learn's stacking, voting and cross_val_predict"
            " number the classes in sorted order; inside them give a bare array, such as"
            " numpy.asarray(CostMatrix(costs))"
        )


def _headings(costs: CostsLike, seen: NDArray[Any]) -> list[Any] | None:
    """The column names of a frame of per-row costs, or None. "7" can stand for the class 7."""
    if not hasattr(costs, "columns") or isinstance(costs, CostMatrix):
        return None
    names = list(Table(costs).keys)
    if seen.dtype.kind in "OU" or not all(isinstance(name, str) for name in names):
        return names
    spelt = {str(label): label for label in seen.tolist()}
    return [
        spelt.get(name, int(name) if name.removeprefix("-").isdecimal() else name) for name in names
    ]


def per_row_actions(
    costs: CostsLike, classes: NDArray[Any], actions: LabelsLike = None
) -> NDArray[Any]:
    """The sorted actions of per-row costs: those named, a frame's headings, or the classes."""
    if actions is None and (headings := _headings(costs, classes)) is not None:
        actions = settle_actions(classes.tolist(), headings)
    return actions_for(classes, actions)


def is_per_row(costs: CostsLike) -> bool:
    """Whether `costs` holds a matrix for each row, as opposed to one matrix."""
    return not isinstance(costs, CostMatrix) and np.array(costs, copy=None).ndim == 3


def is_matrix(costs: CostsLike, n_classes: int, n_rows: int) -> bool:
    """Whether `costs` is one matrix for all rows. An array that could be either is per-row."""
    if costs is None or isinstance(costs, CostMatrix | Mapping):
        return costs is not None
    shape = tuple(getattr(costs, "shape", None) or np.array(costs, object).shape)
    return len(shape) == 2 and shape[0] == n_classes != n_rows


def per_row(
    costs: CostsLike, classes: NDArray[Any], n_rows: int, actions: Iterable[Any] | None = None
) -> Floats:
    """The `costs=` argument as an array of shape (n, A) or (n, K, A), with the actions sorted.

    `actions` is the order of a bare array's last axis, by default that of the classes.
    """
    written = [plain(action) for action in (classes if actions is None else actions)]
    ordered = actions_for(classes, written).tolist()
    shapes = (n_rows, len(ordered)), (n_rows, len(classes), len(ordered))
    accepted = (
        f"costs must have shape {shapes[0]}, the cost of each action for each row, or"
        f" {shapes[1]}, a matrix for each row"
    )
    if isinstance(costs, CostMatrix | dict):
        raise InputError(f"{accepted}. One matrix for all rows goes in cost_matrix=")
    if (headings := _headings(costs, classes)) is not None:
        if set(headings) != set(ordered):
            raise InputError(
                f"the columns of costs are {listing(headings)}, but the actions are"
                f" {listing(ordered)}"
            )
        table, written = Table(costs), headings
        costs = np.column_stack([read.numbers(table, key) for key in table.keys])
    try:
        array = np.require(costs, np.float64, ["C", "W", "E"])
    except (TypeError, ValueError):
        raise InputError(f"{accepted}, and hold only numbers") from None
    if array.shape not in shapes or len(written) != len(ordered):
        hint = "Actions that are not the classes are named in actions=[...]"
        if array.shape == shapes[1][1:]:
            hint = "One matrix for all rows goes in cost_matrix="
        raise InputError(f"{accepted}, not {array.shape}. {hint}")
    if not np.isfinite(array).all():
        cell = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(
            f"costs{cell} is {array[tuple(cell)]} (row {cell[0]}, predicted"
            f" {written[cell[-1]]!r}); a cost must be finite, not NaN or infinity"
        )
    return array if written == ordered else array.take([*map(written.index, ordered)], axis=-1)


def of_true_class(costs: Floats, y: Ints) -> Floats:
    """What each action costs on each row, (n, A), from per-row costs of (n, A) or (n, K, A)."""
    return costs if costs.ndim == 2 else costs[np.arange(len(y)), y]
