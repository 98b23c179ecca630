"""Bagged probability estimation trees (PETs) and random forests."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from csframe import InputError
from csframe.protocols import State, Task, Trees, amount, dense, whole_number
from csframe_trees import grower
from csframe_trees.arrays import Floats, Ints, Matrix, Tensor

_MIN_ROWS_FOR_THREADS = 500
_MAX_DENSE_CELLS = 500_000_000


class RandomForest:
    """Unpruned trees on bootstrap samples, each node trying `max_features` features (None for all).

    A leaf with n rows, n_k of them in class k of K, estimates (n_k + a) / (n + aK), where a is
    `smoothing`. Laplace's correction is a = 1.
    """

    def __init__(self, n_estimators: int, smoothing: float, max_features: int | str | None) -> None:
        self.n_estimators = whole_number("n_estimators", n_estimators)
        self.smoothing = amount("smoothing", smoothing, zero=False)
        if max_features not in (None, "log2", "sqrt"):
            whole_number("max_features, unless it is None, 'log2' or 'sqrt',", max_features)
        self.max_features = max_features

    def candidates(self, kind: str) -> list[dict[str, float]]:
        return [{"smoothing": a} for a in (0.01, 0.1, 1.0)]

    def fit(self, task: Task) -> "Forest":
        n_features = task.data.X.shape[1]
        if len(task.rows) * n_features > _MAX_DENSE_CELLS:
            raise InputError(
                f"the tree estimators need dense rows, and {len(task.rows):,} x {n_features:,} is"
                " too large for that; use backend='logistic' or 'lightgbm'"
            )
        X, y = dense(task.X), np.array(task.y, np.int64)
        categorical = np.zeros(n_features, bool)
        categorical[list(task.data.categorical)] = True
        ranks = grower.rank(X)
        rows, weights = np.array(task.rows, np.int64), np.array(task.weights, np.float64)
        samples = grower.bootstrap(rows, weights, task.seed, self.n_estimators)
        step = self.n_estimators if len(y) < _MIN_ROWS_FOR_THREADS else 4

        def grow(first: int) -> tuple[Ints, Ints, Floats, Ints]:
            some, max_features = samples[first : first + step], self._features_per_node(n_features)
            return grower.grow(
                X, ranks, categorical, y, task.n_classes, some, max_features, task.seed, first
            )

        with ThreadPoolExecutor(task.threads) as pool:
            parts = (map if step > 4 else pool.map)(grow, range(0, self.n_estimators, step))
            sizes, links, thresholds, counts = map(np.concatenate, zip(*parts, strict=True))

        feature, left, missing_left = links.T
        on_category = np.flatnonzero(categorical[feature] & (left >= 0))
        trees = Trees.pack(
            sizes=sizes,
            feature=feature,
            threshold=thresholds,
            left=left,
            right=left + 1,
            missing_left=missing_left,
            value=np.zeros(len(left)),
            categories=dict(zip(on_category, thresholds[on_category], strict=True)),
            bias=np.zeros(task.n_classes),
        )
        leaf_sizes = counts.sum(axis=1)
        shares = (counts + self.smoothing) / (leaf_sizes[:, None] + self.smoothing * task.n_classes)
        return Forest(replace(trees, values=shares / self.n_estimators), leaf_sizes)

    def restore(self, state: State) -> "Forest":
        return Forest(state["trees"], state["leaf_sizes"])

    def _features_per_node(self, n_features: int) -> int:
        named = {"log2": math.log2(n_features) + 1, "sqrt": math.sqrt(n_features), None: n_features}
        return int(
            self.max_features if isinstance(self.max_features, int) else named[self.max_features]
        )


@dataclass(frozen=True)
class Forest:
    """A fitted forest. `leaf_sizes` counts the bootstrap rows in each leaf of all the trees."""

    trees: Trees
    leaf_sizes: Ints

    def predict_proba(self, X: Matrix) -> Floats:
        return self.trees.predict(X)

    def leaves(self, X: Matrix) -> Ints:
        return self.trees.leaves(X)

    def graph(self, X: Tensor) -> Tensor:
        return X.trees(self.trees)

    def members(self, X: Matrix) -> Floats:
        """Each tree's own probabilities, as (trees, rows, classes)."""
        return self.trees.values[self.leaves(X).T] * len(self.trees.roots)

    def state(self) -> State:
        return {"trees": self.trees, "leaf_sizes": self.leaf_sizes}
