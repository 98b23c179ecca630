"""Distances between points, dense or sparse.

scikit-learn's take twice as long on both kinds, and a model that only predicts must not load it.
"""

from typing import Any

import numpy as np

from csframe.core.jit import Floats, Ints, kernel


def squared_distances(A: Any, B: Any) -> Floats:
    """From each row of A to each row of B. Both are arrays, or both are CSR matrices."""
    if isinstance(A, np.ndarray):
        distances: Floats = A @ B.T
    else:
        by_feature = B.T.tocsr()
        distances = np.zeros((A.shape[0], B.shape[0]), A.dtype)
        add_products(_arrays(A), _arrays(by_feature), distances)
    distances *= -2
    distances += squared_lengths(A)[:, None]
    distances += squared_lengths(B)
    return np.maximum(distances, 0, out=distances)


def squared_lengths(A: Any) -> Floats:
    if isinstance(A, np.ndarray):
        lengths: Floats = np.einsum("ij,ij->i", A, A)
        return lengths
    return sum_squares(A.indptr, A.data)


@kernel
def sum_squares(starts: Ints, values: Floats) -> Floats:
    sums = np.zeros(len(starts) - 1, values.dtype)
    for row in range(len(sums)):
        total = 0.0
        for value in values[starts[row] : starts[row + 1]]:
            total += value * value
        sums[row] = total
    return sums


@kernel
def add_products(
    left: tuple[Ints, Ints, Floats], right: tuple[Ints, Ints, Floats], out: Floats
) -> None:
    """Add the product of two CSR matrices to the dense `out`."""
    (starts, features, values), (their_starts, their_rows, their_values) = left, right
    for row in range(len(out)):
        products = out[row]
        for at in range(starts[row], starts[row + 1]):
            feature, value = features[at], values[at]
            # Unsigned positions spare numba its check for negative ones.
            for met in range(
                np.uint32(their_starts[feature]), np.uint32(their_starts[feature + 1])
            ):
                products[np.uint32(their_rows[met])] += value * their_values[met]


def _arrays(A: Any) -> tuple[Ints, Ints, Floats]:
    return A.indptr, A.indices, A.data
