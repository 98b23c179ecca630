"""Settle the classes, and turn any form of costs into arrays in their order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.checks.errors import InputError, listing
from csframe.core.jit import Floats, Ints
from csframe.costs.matrix import CostMatrix
from csframe.inputs.labels import sorted_classes, unlabeled
from csframe.inputs.table import Table


def as_matrix(cost_matrix: Any, costs: Any = None) -> CostMatrix | None:
    if cost_matrix is not None and costs is not None:
        raise InputError("give cost_matrix or per-row costs, not both")
    if cost_matrix is None or isinstance(cost_matrix, CostMatrix):
        return cost_matrix
    return CostMatrix(cost_matrix)


def settle_classes(
    labels: NDArray[Any], matrix: CostMatrix | None, costs: Any = None
) -> NDArray[Any]:
    """The sorted classes: those that the costs name if they do, or else those in `labels`."""
    seen = sorted_classes(labels[~unlabeled(labels)])
    named = matrix.labels if matrix is not None else _headings(costs, seen)
    if named is None:
        if seen.dtype.kind == "f" and (seen != seen.round()).any():
            raise InputError(
                "Unknown label type: continuous. y holds fractions, as a regression target does;"
                " if they are classes, name them in a labelled cost matrix"
            )
        return seen
    classes = sorted_classes(named)
    if (
        len(seen)
        and {seen.dtype.kind, classes.dtype.kind} <= set("biuf")
        and seen.dtype.kind != "f"
    ):
        in_own_type = classes.astype(seen.dtype)
        return in_own_type if np.array_equal(in_own_type, classes) else classes
    return classes


def _headings(costs: Any, seen: NDArray[Any]) -> list[Any] | None:
    """The classes that head a frame of per-row costs; a heading "7" can stand for the class 7."""
    if not hasattr(costs, "columns") or isinstance(costs, CostMatrix):
        return None
    names = list(Table(costs).keys)
    if seen.dtype.kind in "OU" or not all(isinstance(name, str) for name in names):
        return names
    spelt = {str(label): label for label in seen.tolist()}
    try:
        return [spelt[name] if name in spelt else int(name) for name in names]
    except ValueError:
        return names


def is_per_row(costs: Any) -> bool:
    """Whether `costs` is a matrix for each row, as against one matrix."""
    return not isinstance(costs, CostMatrix) and np.array(costs, copy=None).ndim == 3


def per_row(costs: Any, classes: NDArray[Any], n_rows: int) -> Floats:
    """The `costs=` argument as an array of shape (n, K) or (n, K, K)."""
    size = len(classes)
    accepted = (
        f"costs must have shape ({n_rows}, {size}), the cost of each prediction for each row, or"
        f" ({n_rows}, {size}, {size}), a matrix for each row"
    )
    if isinstance(costs, CostMatrix | dict):
        raise InputError(f"{accepted}. One matrix for all rows goes in cost_matrix=")
    if (headings := _headings(costs, classes)) is not None:
        if set(headings) != set(classes.tolist()):
            raise InputError(
                f"the columns of costs are {listing(headings)}, but the classes are"
                f" {listing(classes.tolist())}"
            )
        table = Table(costs)
        keys = [table.keys[headings.index(label)] for label in classes.tolist()]
        costs = np.column_stack([table.numbers(key) for key in keys])
    try:
        array = np.require(costs, np.float64, ["C", "W", "E"])
    except (TypeError, ValueError):
        raise InputError(f"{accepted}, and hold only numbers") from None
    if array.shape not in ((n_rows, size), (n_rows, size, size)):
        hint = ". One matrix for all rows goes in cost_matrix=" * (array.shape == (size, size))
        raise InputError(f"{accepted}, not {array.shape}{hint}")
    if not np.isfinite(array).all():
        cell = np.argwhere(~np.isfinite(array))[0].tolist()
        raise InputError(
            f"costs{cell} is {array[tuple(cell)]} (row {cell[0]}, predicted"
            f" {classes.tolist()[cell[-1]]!r}); a cost must be finite, not NaN or infinity"
        )
    return array


def of_true_class(costs: Floats, y: Ints) -> Floats:
    """Per-row costs in either shape, as (n, K)."""
    return costs if costs.ndim == 2 else costs[np.arange(len(y)), y]
