"""The estimator `blend`: extra trees, a kernel ridge and logistic regression, pooled.

Beside text or vectors it is pooled in turn with the estimator `kernel`, which sees every part.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe.protocols import Data, Space, State, Task, Trees, whole_number
from csframe_kernels import graphs, smooth
from csframe_kernels.algebra import blocks, log_softmax, rbf
from csframe_kernels.estimator import Fitted, KernelEstimator
from csframe_kernels.extra_trees import extra_trees

_TREES, _RIDGE, _LOGISTIC = 0.85, 1.6, 0.14  # the members' weights
_MOST_POINTS = 1_000  # of the ridge
_MOST_AXES = 60
_MEASURED_ROWS = 300  # of the pool, for its spread


@dataclass(frozen=True)
class TableModel:
    space: Space
    axes: Any  # the trees also see the rows along these
    trees: Trees
    floor: float  # added to the trees' shares, so that no class is ruled out
    coefficients: Any
    intercepts: Any
    directions: Any
    shrinking: Any
    scale: float
    points: Any
    dual: Any

    def scores(self, X: Any) -> Any:
        width = max(self.points.shape)
        return np.concatenate(
            [self._scores(self.space.table(X[at])) for at in blocks(X.shape[0], width)]
        )

    def _scores(self, X: Any) -> Any:
        points = self.scale * smooth.whitened(X, self.directions, self.shrinking)
        shares = self.trees.predict(np.hstack([X, X @ self.axes]))
        return (
            _TREES * np.log(shares.reshape(-1, len(self.intercepts)) + self.floor)
            + _RIDGE * rbf(points, self.points, smooth.WIDTH) @ self.dual
            + _LOGISTIC * (X @ self.coefficients + self.intercepts)
        )

    def graph(self, X: Any) -> Any:
        X = graphs.table(self.space, X)
        points = self.scale * (X - (X @ self.directions.T * self.shrinking) @ self.directions)
        shares = (X.beside([X @ self.axes]) if self.axes.size else X).trees(self.trees)
        return (
            _TREES * (shares + self.floor).op("Log")
            + _RIDGE * (points.squared_distances(self.points) / -smooth.WIDTH).op("Exp") @ self.dual
            + _LOGISTIC * (X @ self.coefficients + self.intercepts)
        )


@dataclass(frozen=True)
class Blend:
    """Of the `table` and the `kernel`, one is None where the data has nothing for it."""

    table: TableModel | None
    kernel: Fitted | None

    def predict_proba(self, X: Any) -> Any:
        if self.table is None:
            assert self.kernel
            return self.kernel.predict_proba(X)
        scores = self.table.scores(X)
        if self.kernel:
            share = self.kernel.model.mix[-1]  # what the kernel's tuning gave to the table
            scores = share * scores + (1 - share) * np.log(self.kernel.predict_proba(X) + 1e-12)
        return np.exp(log_softmax(scores))

    def graph(self, X: Any) -> Any:
        if self.kernel or self.table is None:
            raise NotImplementedError("with vectors or a category of very many values")
        return self.table.graph(X).op("Softmax")

    def state(self) -> State:
        return {
            "table": self.table and vars(self.table) | {"space": vars(self.table.space)},
            "kernel": self.kernel and self.kernel.state(),
        }


class Blender:
    wide = True

    def __init__(self, n_estimators: int = 100) -> None:
        self.n_estimators = whole_number("n_estimators", n_estimators)
        self.kernel = KernelEstimator()

    def fit(self, task: Task) -> Blend:
        kernel = None if Space.of(task.data).is_table else self.kernel.fit(task)
        return Blend(self._fit_table(task), kernel)

    def update(self, previous: Any, task: Task) -> Blend:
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
        space, y, weights, n_classes = Space.of(task.data), task.y, task.weights, task.n_classes
        if not space.has_table:
            return None
        X = space.table(task.X)
        pool, axes = task.data.share("blend", lambda: _survey(task.data))
        variances = np.vstack([pool, _some(X, _MEASURED_ROWS)]).var(axis=0)

        at = _some(np.arange(len(y)), _MOST_POINTS)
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


def _survey(data: Data) -> tuple[Any, Any]:
    """Some rows of the pool's table, and their first principal axes: one for three features."""
    pool = Space.of(data).table(_some(data.X, _MEASURED_ROWS))
    axes = np.linalg.svd(pool - pool.mean(axis=0), full_matrices=False)[2]
    return pool, axes[: min(pool.shape[1] // 3, _MOST_AXES)].T.copy()


def _some(X: Any, count: int) -> Any:
    """At most `count` rows, always the same ones."""
    return X[np.sort(np.random.default_rng(0).permutation(X.shape[0])[:count])]
