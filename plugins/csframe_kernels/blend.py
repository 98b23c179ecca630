"""The estimator `blend`: an ensemble of extra trees, kernel ridge and logistic regression.

Its weights are fixed, so that a refit after every label is quick. If the rows also hold text or
vectors, it is averaged with the estimator `kernel`, which sees all the features.
"""

from dataclasses import dataclass, replace

import numpy as np

from csframe.protocols import Data, Space, State, Task, Trees, whole_number
from csframe_kernels import graphs, smooth
from csframe_kernels.algebra import blocks, classes, log_softmax, rbf
from csframe_kernels.arrays import Floats, Matrix, Tensor
from csframe_kernels.estimator import Fitted, KernelEstimator
from csframe_kernels.extra_trees import extra_trees

_TREES_WEIGHT, _RIDGE_WEIGHT, _LOGISTIC_WEIGHT = 0.85, 1.6, 0.14
_MAX_RIDGE_ROWS = 1_000
_MAX_PRINCIPAL_AXES = 60
_POOL_SAMPLE_ROWS = 300  # sampled from the pool, for its variances and principal axes


@dataclass(frozen=True)
class TableModel:
    """The weighted sum of the three members' scores on the plain columns.

    `coefficients` and `intercepts` are the logistic regression's. The kernel ridge whitens rows
    with `directions`, `shrinking` and `scale`, and has the `dual` coefficients of its training
    `points`.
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

    def scores(self, X: Matrix) -> Floats:
        width = max(self.points.shape)
        return np.concatenate(
            [self._scores(self.space.table(X[at])) for at in blocks(X.shape[0], width)]
        )

    def _scores(self, X: Matrix) -> Floats:
        points = self.scale * smooth.whitened(X, self.directions, self.shrinking)
        shares = self.trees.predict(np.hstack([X, X @ self.axes]))
        scores: Floats = (
            _TREES_WEIGHT * np.log(shares.reshape(-1, len(self.intercepts)) + self.floor)
            + _RIDGE_WEIGHT * rbf(points, self.points, smooth.KERNEL_WIDTH) @ self.dual
            + _LOGISTIC_WEIGHT * (X @ self.coefficients + self.intercepts)
        )
        return scores

    def graph(self, X: Tensor) -> Tensor:
        X = graphs.table(self.space, X)
        points = self.scale * (X - (X @ self.directions.T * self.shrinking) @ self.directions)
        shares = (X.beside([X @ self.axes]) if self.axes.size else X).trees(self.trees)
        return (
            _TREES_WEIGHT * (shares + self.floor).op("Log")
            + _RIDGE_WEIGHT
            * (points.squared_distances(self.points) / -smooth.KERNEL_WIDTH).op("Exp")
            @ self.dual
            + _LOGISTIC_WEIGHT * (X @ self.coefficients + self.intercepts)
        )


@dataclass(frozen=True)
class Blend:
    """A fitted blend. `table` is None without plain columns, and `kernel` with nothing else."""

    table: TableModel | None
    kernel: Fitted | None

    def predict_proba(self, X: Matrix) -> Floats:
        if self.table is None:
            assert self.kernel
            return self.kernel.predict_proba(X)
        scores = self.table.scores(X)
        if self.kernel:
            share = self.kernel.model.mix[-1]  # the table's share in the tuned kernel
            scores = share * scores + (1 - share) * np.log(self.kernel.predict_proba(X) + 1e-12)
        return np.exp(log_softmax(scores))

    def graph(self, X: Tensor) -> Tensor:
        if self.kernel or self.table is None:
            raise NotImplementedError("with vectors or a category of very many values")
        return self.table.graph(X).op("Softmax")

    def state(self) -> State:
        return {
            "table": self.table and vars(self.table) | {"space": vars(self.table.space)},
            "kernel": self.kernel and self.kernel.state(),
        }


class Blender:
    """The estimator `blend`, with `n_estimators` extra trees."""

    wide = True

    def __init__(self, n_estimators: int = 100) -> None:
        self.n_estimators = whole_number("n_estimators", n_estimators)
        self.kernel = KernelEstimator()

    def fit(self, task: Task) -> Blend:
        kernel = None if Space.of(task.data).is_table else self.kernel.fit(task)
        return Blend(self._fit_table(task), kernel)

    def update(self, previous: object, task: Task) -> Blend:
        """Fit `task`. Only the kernel on text or vectors continues from the `previous` model."""
        earlier = getattr(previous, "kernel", None)
        kernel = None if Space.of(task.data).is_table else self.kernel.update(earlier, task)
        at = np.argsort(task.rows, kind="stable")  # so that the order of the labels plays no part
        task = replace(task, rows=task.rows[at], y=task.y[at], weights=task.weights[at])
        return Blend(self._fit_table(task), kernel)

    def restore(self, state: State) -> Blend:
        table, kernel = state["table"], state["kernel"]
        return Blend(
            table and TableModel(**table | {"space": Space(**table["space"])}),
            kernel and self.kernel.restore(kernel),
        )

    def _fit_table(self, task: Task) -> TableModel | None:
        space, y, weights, n_classes = (
            Space.of(task.data),
            classes(task),
            task.weights,
            task.n_classes,
        )
        if not space.has_table:
            return None
        X = space.table(task.X)
        pool, axes = task.data.share("blend", lambda: _pool_sample_and_axes(task.data))
        variances = np.vstack([pool, _sample(X, _POOL_SAMPLE_ROWS)]).var(axis=0)

        at = _sample(np.arange(len(y)), _MAX_RIDGE_ROWS)
        directions, shrinking = smooth.whitening(X[at], y[at])
        scale = (smooth.whitened(pool, directions, shrinking).var(axis=0).sum() or 1.0) ** -0.5
        points = scale * smooth.whitened(X[at], directions, shrinking)
        rotated = np.hstack([X, X @ axes])
        return TableModel(
            space,
            axes,
            extra_trees(rotated, y, weights, n_classes, self.n_estimators, task.seed),
            min(0.01, 1 / len(y)),
            *smooth.logistic(X, y, weights, n_classes, variances),
            directions,
            shrinking,
            float(scale),
            points,
            smooth.ridge(points, y[at], weights[at], n_classes),
        )


def _pool_sample_and_axes(data: Data) -> tuple[Floats, Floats]:
    """A sample of the pool's table, and its first principal axes, one for every three features."""
    pool = Space.of(data).table(_sample(data.X, _POOL_SAMPLE_ROWS))
    axes = np.linalg.svd(pool - pool.mean(axis=0), full_matrices=False)[2]
    return pool, axes[: min(pool.shape[1] // 3, _MAX_PRINCIPAL_AXES)].T.copy()


def _sample(X: Matrix, count: int) -> Matrix:
    """At most `count` rows, always the same ones."""
    return X[np.sort(np.random.default_rng(0).permutation(X.shape[0])[:count])]
