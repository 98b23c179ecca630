"""The blend's model of the plain columns: a mixture of four estimates of the class probabilities.

From the most flexible to the least, they are:

1. the softmax of a fixed weighted sum of extra trees, kernel ridge and logistic regression;
2. extra trees with large leaves;
3. the same logistic regression, shrunk towards the class shares;
4. the class shares alone.

The first is best where the classes can be told apart, and is overconfident where they overlap.
"""

from dataclasses import dataclass

import numpy as np

from csframe.protocols import Data, Space, Task, Trees
from csframe_kernels import graphs, smooth
from csframe_kernels.algebra import blocks, rbf, softmax, targets_of
from csframe_kernels.arrays import Floats, Matrix, Tensor
from csframe_kernels.extra_trees import extra_trees

_TREES_WEIGHT, _RIDGE_WEIGHT, _LOGISTIC_WEIGHT = 0.85, 1.6, 0.14
_SHRUNK_LOGISTIC_WEIGHT = 0.6  # the rest goes to the log of the class shares
_SHALLOW_TREE_SHARE = 0.3  # of the number of fully grown trees
_MAX_RIDGE_ROWS = 1_000
_MAX_PRINCIPAL_AXES = 60
_POOL_SAMPLE_ROWS = 300  # sampled from the pool, for its variances and principal axes


@dataclass(frozen=True)
class TableModel:
    """The four estimates, and their weights in the `mixture`.

    `coefficients` and `intercepts` are the logistic regression's. The kernel ridge whitens rows
    with `directions`, `shrinking` and `scale`, and has the `dual` coefficients of its training
    `points`. A model saved in format 2 lacks the last three fields, and has one estimate.
    """

    space: Space
    axes: Floats  # principal axes; the trees also get the rows' projections on them
    trees: Trees
    floor: float  # added to the trees' shares, so that no class is ruled out
    coefficients: Floats
    intercepts: Floats
    directions: Floats
    shrinking: Floats
    scale: float
    points: Floats
    dual: Floats
    shallow_trees: Trees | None = None
    class_shares: Floats | None = None
    mixture: Floats | None = None

    @classmethod
    def fit(cls, task: Task, n_trees: int, mixture: Floats | None = None) -> "TableModel":
        space, targets, weights = Space.of(task.data), targets_of(task), task.weights
        X, n_rows = space.table(task.X), len(task.rows)
        pool, axes = task.data.share("blend", lambda: _pool_sample_and_axes(task.data))
        variances = np.vstack([pool, _sample(X, _POOL_SAMPLE_ROWS)]).var(axis=0)

        at = _sample(np.arange(n_rows), _MAX_RIDGE_ROWS)
        directions, shrinking = smooth.whitening(X[at], targets[at].argmax(axis=1))
        scale = (smooth.whitened(pool, directions, shrinking).var(axis=0).sum() or 1.0) ** -0.5
        points = scale * smooth.whitened(X[at], directions, shrinking)
        rotated = np.hstack([X, X @ axes])
        n_shallow = max(1, round(_SHALLOW_TREE_SHARE * n_trees))
        shallow_split_rows = max(6, int(1.5 * n_rows**0.5))
        counts = weights @ targets + 1  # Laplace's correction
        return cls(
            space,
            axes,
            extra_trees(rotated, targets, weights, n_trees, task.seed),
            min(0.01, 1 / n_rows),
            *smooth.logistic(X, targets, weights, variances),
            directions,
            shrinking,
            float(scale),
            points,
            smooth.ridge(points, targets[at], weights[at]),
            extra_trees(rotated, targets, weights, n_shallow, task.seed + 1, shallow_split_rows),
            counts / counts.sum(),
            mixture,
        )

    def predict_proba(self, X: Matrix) -> Floats:
        def block(at: slice) -> Floats:
            estimates = self.estimates(X[at])
            return estimates[0] if self.mixture is None else mixed(self.mixture, estimates)

        return np.concatenate([block(at) for at in blocks(X.shape[0], max(self.points.shape))])

    def estimates(self, X: Matrix) -> Floats:
        """The probabilities of each component of the mixture, as (components, rows, classes)."""
        X, n_classes = self.space.table(X), len(self.intercepts)
        points = self.scale * smooth.whitened(X, self.directions, self.shrinking)
        rotated, logits = np.hstack([X, X @ self.axes]), X @ self.coefficients + self.intercepts
        flexible = softmax(
            _TREES_WEIGHT * np.log(self.trees.predict(rotated).reshape(-1, n_classes) + self.floor)
            + _RIDGE_WEIGHT * rbf(points, self.points, smooth.KERNEL_WIDTH) @ self.dual
            + _LOGISTIC_WEIGHT * logits
        )
        if self.shallow_trees is None or self.class_shares is None:
            return flexible[None]
        shallow = self.shallow_trees.predict(rotated).reshape(-1, n_classes)
        linear = softmax(_SHRUNK_LOGISTIC_WEIGHT * logits + _shrinkage(self.class_shares))
        return np.stack(np.broadcast_arrays(flexible, shallow, linear, self.class_shares))

    def graph(self, X: Tensor) -> Tensor:
        """The ONNX form of `predict_proba`."""
        X = graphs.table(self.space, X)
        points = self.scale * (X - (X @ self.directions.T * self.shrinking) @ self.directions)
        kernel = (points.squared_distances(self.points) / -smooth.KERNEL_WIDTH).op("Exp")
        rotated = X.beside([X @ self.axes]) if self.axes.size else X
        logits = X @ self.coefficients + self.intercepts
        flexible = (
            _TREES_WEIGHT * (rotated.trees(self.trees) + self.floor).op("Log")
            + _RIDGE_WEIGHT * kernel @ self.dual
            + _LOGISTIC_WEIGHT * logits
        ).op("Softmax")
        if self.mixture is None or self.class_shares is None:
            return flexible
        linear = (_SHRUNK_LOGISTIC_WEIGHT * logits + _shrinkage(self.class_shares)).op("Softmax")
        weights = self.mixture.tolist()
        return (
            weights[0] * flexible
            + weights[1] * rotated.trees(self.shallow_trees)
            + weights[2] * linear
            + weights[3] * self.class_shares
        )


def mixed(mixture: Floats, estimates: Floats) -> Floats:
    """The mean of the components' `estimates`, weighted by the `mixture`."""
    probabilities: Floats = (mixture[:, None, None] * estimates).sum(axis=0)
    return probabilities


def _shrinkage(class_shares: Floats) -> Floats:
    return (1 - _SHRUNK_LOGISTIC_WEIGHT) * np.log(class_shares)


def _pool_sample_and_axes(data: Data) -> tuple[Floats, Floats]:
    """A sample of the pool's table, and its first principal axes, one for every three features."""
    pool = Space.of(data).table(_sample(data.X, _POOL_SAMPLE_ROWS))
    axes = np.linalg.svd(pool - pool.mean(axis=0), full_matrices=False)[2]
    return pool, axes[: min(pool.shape[1] // 3, _MAX_PRINCIPAL_AXES)].T.copy()


def _sample(X: Matrix, count: int) -> Matrix:
    """At most `count` rows, always the same ones."""
    return X[np.sort(np.random.default_rng(0).permutation(X.shape[0])[:count])]
