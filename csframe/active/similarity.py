"""How alike rows are, by their features alone."""

import numpy as np
from scipy import sparse

from csframe.core.jit import Floats, Ints
from csframe.protocols import Data
from csframe.trees.flat import Matrix


def embed(data: Data, rows: Ints) -> Matrix:
    """The rows as points, with each feature on a like scale and categories as indicators."""
    X = data.X[rows].astype(np.float64)
    if sparse.issparse(X):
        X.data = np.nan_to_num(X.data)
        size = np.ravel(abs(X).max(axis=0).toarray())
        return X @ sparse.diags(1 / np.where(size > 0, size, 1))
    numbers = np.ma.masked_invalid(np.delete(X, data.categorical, axis=1).clip(-1e100, 1e100))
    parts = [np.ma.filled((numbers - numbers.mean(axis=0)) / numbers.std(axis=0), 0.0)]
    for at in data.categorical:
        parts.append(X[:, [at]] == np.unique(X[:, at]))
    return np.hstack(parts)


def squared_distances(A: Matrix, B: Matrix) -> Floats:
    def squares(M: Matrix) -> Floats:
        return np.ravel((M.multiply(M) if sparse.issparse(M) else M * M).sum(axis=1))

    products = A @ B.T
    products = products.toarray() if sparse.issparse(products) else products
    distances: Floats = np.maximum(squares(A)[:, None] + squares(B) - 2 * products, 0)
    return distances


def novelty(points: Matrix, asked: Matrix, reach: float) -> Floats:
    """For each point, 0 if it is a copy of one that was asked, rising to 1 beyond `reach`."""
    factor = np.ones(points.shape[0])
    for start in range(0, asked.shape[0], 256):
        nearest = squared_distances(points, asked[start : start + 256]).min(axis=1)
        factor = np.minimum(factor, -np.expm1(-nearest / reach))
    return factor


def typical_reach(points: Matrix) -> float:
    """The squared distance within which about one pair of rows in ten lies."""
    some = points[:: max(1, points.shape[0] // 200)]
    distances = squared_distances(some, some)
    apart = distances[distances > 1e-9]
    return float(np.quantile(apart, 0.1)) if len(apart) else 1.0
