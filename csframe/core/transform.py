"""Lin's cost transformation: shift each row of costs, then decompose it into mixture weights Q.

Any row of costs is a weighted sum of the 0/1 cost rows of ordinary classification. Its weights, Q,
turn one cost-sensitive example into several ordinary weighted ones. Adding a constant to the row
changes no decision, and Lin's shift is the smallest constant that leaves no weight negative.
"""

import numpy as np
from numpy.typing import ArrayLike

from csframe.core.jit import Floats, kernel


def shift(costs: ArrayLike) -> Floats:
    """Add to each row of costs the constant that gives non-negative weights of least entropy.

    Examples:
        >>> shift([[1, 0, 1, 2], [33, 32, 33, 34]]).tolist()
        [[3.0, 2.0, 3.0, 4.0], [3.0, 2.0, 3.0, 4.0]]
    """
    return _shift(_cost_rows(costs))


def decompose(costs: ArrayLike) -> Floats:
    """The mixture weights q of each row of costs c, such that c[k] is the sum of q[l], l != k.

    Weights may be negative unless the rows were shifted. Lin's Q is `decompose(shift(costs))`.

    Examples:
        >>> decompose([[3, 2, 3, 4]]).tolist()
        [[1.0, 2.0, 1.0, 0.0]]
    """
    return _decompose(_cost_rows(costs))


def _cost_rows(costs: ArrayLike) -> Floats:
    """Validate a user's costs as a finite 2-D array."""
    try:
        rows = np.array(costs, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ValueError(f"costs must be a 2-D array of numbers: {error}") from None
    if rows.ndim != 2 or rows.shape[1] < 2:
        raise ValueError(f"costs must have shape (rows, 2 or more classes), not {rows.shape}")
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise ValueError(f"costs[{row}, {column}] is {rows[row, column]}; costs must be finite")
    return rows


@kernel
def _shift(costs: Floats) -> Floats:
    shifted = np.empty_like(costs)
    for n in range(len(costs)):
        # c + (K-1) max c - sum c, ordered so that a large common offset loses no precision.
        q = costs[n].max() - costs[n]
        total = q.sum()
        for k in range(len(q)):
            shifted[n, k] = total - q[k]
    return shifted


@kernel
def _decompose(costs: Floats) -> Floats:
    weights = np.empty_like(costs)
    for n in range(len(costs)):
        total = costs[n].sum() / (costs.shape[1] - 1)
        for k in range(costs.shape[1]):
            weights[n, k] = total - costs[n, k]
    return weights


def mixture_weights(costs: Floats) -> Floats:
    """Lin's Q, `decompose(shift(costs))`, in a closed form that keeps zero weights exactly zero."""
    q: Floats = np.subtract(costs.max(axis=1, keepdims=True), costs, dtype=np.float64)
    return q


def regrets(costs: Floats) -> Floats:
    """Each cost minus the lowest in its row: the part that a better decision would save."""
    excess: Floats = costs - costs.min(axis=-1, keepdims=True)
    return excess
