"""Squared Euclidean distances between the rows of dense or sparse matrices.

scikit-learn's version takes twice as long, and a model that only predicts must not import it.
"""

from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from csframe.core.jit import Floats, Ints, kernel
from csframe.core.trees import Matrix

if TYPE_CHECKING:
    from scipy.sparse import spmatrix

Csr: TypeAlias = tuple[Ints, Ints, Floats]
"""A CSR matrix as a kernel takes it: `indptr`, `indices` and `data`."""

# A sparse feature is common if at least one row in this many has it, and at least this many rows.
_COMMON_ONE_IN = 12


def squared_distances(A: Matrix, B: Matrix) -> Floats:
    """The squared Euclidean distance from each row of A to each row of B.

    Both are arrays, or both are CSR matrices.
    """
    if isinstance(A, np.ndarray):
        distances: Floats = A @ B.T
    else:
        distances = np.zeros((A.shape[0], B.shape[0]), A.dtype)
        add_products(_arrays(A), _arrays(B.T), distances)
    distances *= -2
    distances += squared_lengths(A)[:, None]
    distances += squared_lengths(B)
    return np.maximum(distances, 0, out=distances)


def squared_lengths(A: Matrix) -> Floats:
    """The squared Euclidean norm of each row."""
    if isinstance(A, np.ndarray):
        lengths: Floats = np.einsum("ij,ij->i", A, A)
        return lengths
    return sum_squares(A.indptr, A.data)


@kernel
def sum_squares(starts: Ints, values: Floats) -> Floats:
    """The sum of squares of each row of a CSR matrix, given its `indptr` and `data`."""
    sums = np.zeros(len(starts) - 1, values.dtype)
    for row in range(len(sums)):
        total = 0.0
        for value in values[starts[row] : starts[row + 1]]:
            total += value * value
        sums[row] = total
    return sums


@kernel
def add_products(left: Csr, right: Csr, out: Floats) -> None:
    """Add the product of two CSR matrices to the dense array `out`.

    In text, most of the work is in a few common terms. Their rows of `right` are made dense on
    first use, so that vector instructions can add them.
    """
    (starts, features, values), (their_starts, their_rows, their_values) = left, right
    width = out.shape[1]
    least = max(width // _COMMON_ONE_IN, _COMMON_ONE_IN)
    slots, n_slots = np.full(len(their_starts), -1, np.int32), 0
    n_common = int(np.count_nonzero(np.diff(their_starts) >= least))
    full = np.zeros((n_common, width), out.dtype)
    for row in range(len(out)):
        products = out[row]
        for at in range(starts[row], starts[row + 1]):
            feature, value = features[at], values[at]
            # Unsigned positions spare numba its check for negative ones.
            first, last = np.uint64(their_starts[feature]), np.uint64(their_starts[feature + 1])
            if last - first < least:
                for met in range(first, last):
                    products[np.uint32(their_rows[met])] += value * their_values[met]
                continue
            if slots[feature] < 0:
                slots[feature], n_slots = n_slots, n_slots + 1
                for met in range(first, last):
                    full[slots[feature], their_rows[met]] += their_values[met]
            theirs = full[slots[feature]]
            for column in range(width):
                products[column] += value * theirs[column]


def _arrays(A: "spmatrix") -> Csr:
    rows = A.tocsr()
    return rows.indptr, rows.indices, rows.data
