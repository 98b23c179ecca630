"""Bagged probability estimation trees, with all features at a node or a random few."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe import InputError
from csframe.protocols import State, Task, Trees, amount, dense, whole_number
from csframe_trees import grower

_WORTH_THREADS = 500  # rows
_MOST_DENSE_CELLS = 500_000_000


class RandomForest:
    """Leaves estimate (n_k + a) / (n + aK), where a is `smoothing`; Laplace's is 1."""

    def __init__(self, n_estimators: int, smoothing: float, max_features: int | str | None) -> None:
        self.n_estimators = whole_number("n_estimators", n_estimators)
        self.smoothing = amount("smoothing", smoothing, zero=False)
        if max_features not in (None, "log2", "sqrt"):
            whole_number("max_features, unless it is None, 'log2' or 'sqrt',", max_features)
        self.max_features = max_features

    def candidates(self, kind: str) -> list[dict[str, Any]]:
        return [{"smoothing": a} for a in (0.01, 0.1, 1.0)]

    def fit(self, task: Task) -> "Forest":
        n_features = task.data.X.shape[1]
        if len(task.rows) * n_features > _MOST_DENSE_CELLS:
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
        step = self.n_estimators if len(y) < _WORTH_THREADS else 4

        def grow(first: int) -> tuple[Any, ...]:
            some, tried = samples[first : first + step], self._tried(n_features)
            return grower.grow(
                X, ranks, categorical, y, task.n_classes, some, tried, task.seed, first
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

    def _tried(self, n_features: int) -> int:
        named = {"log2": math.log2(n_features) + 1, "sqrt": math.sqrt(n_features), None: n_features}
        return int(
            self.max_features if isinstance(self.max_features, int) else named[self.max_features]
        )


@dataclass(frozen=True)
class Forest:
    trees: Trees
    leaf_sizes: Any

    def predict_proba(self, X: Any) -> Any:
        return self.trees.predict(X)

    def leaves(self, X: Any) -> Any:
        return self.trees.leaves(X)

    def graph(self, X: Any) -> Any:
        return X.trees(self.trees)

    def members(self, X: Any) -> Any:
        return self.trees.values[self.leaves(X).T] * len(self.trees.roots)

    def state(self) -> State:
        return {"trees": self.trees, "leaf_sizes": self.leaf_sizes}
