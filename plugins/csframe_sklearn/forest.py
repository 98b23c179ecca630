"""The `extra-trees` backend: extremely randomised trees (Geurts, Ernst and Wehenkel)."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.protocols import Model, State, Task, Trees, Units, check_settings
from csframe_sklearn import graphs
from csframe_sklearn.arrays import Floats, Matrix, Tensor
from csframe_sklearn.shared import densified, fitting, log_scores

_SETTINGS = {
    *("bootstrap", "ccp_alpha", "criterion", "max_depth", "max_features", "max_leaf_nodes"),
    *("max_samples", "min_impurity_decrease", "min_samples_leaf", "min_samples_split"),
    *("min_weight_fraction_leaf", "n_estimators", "random_state"),
}
_TREES_PER_STEP = 10  # between two looks at the deadline


class ExtraTrees:
    """scikit-learn's extra-trees classifier or regressor, converted to flat `Trees`."""

    shortlist = ({"min_samples_leaf": 1, "max_features": 0.35},)

    def __init__(self, settings: dict[str, Any]) -> None:
        check_settings("extra-trees", settings, _SETTINGS)
        self.settings = settings

    def candidates(self, kind: str) -> list[dict[str, Any]]:
        return [{"min_samples_leaf": size, "max_features": 0.35} for size in (1, 5, 20)]

    def fit(self, task: Task) -> Model:
        from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

        kind = ExtraTreesRegressor if task.kind == "regression" else ExtraTreesClassifier
        forest = kind(**{"random_state": task.seed, "n_jobs": task.threads} | self.settings)
        units = Units.of(task.data)
        X = units.apply(task.X)
        if not isinstance(X, np.ndarray) and np.isnan(X.data).any():
            X = densified(X, "extra-trees, with missing values,")
        total = forest.n_estimators
        # It grows the same trees in any steps, so under a deadline it takes short ones.
        for count in (
            range(total, 0, -_TREES_PER_STEP)[::-1] if task.deadline < math.inf else [total]
        ):
            if time.time() > task.deadline:
                raise TimeoutError
            with fitting(task, "extra-trees"):
                forest.set_params(n_estimators=count, warm_start=True)
                forest.fit(X, task.y, sample_weight=task.weights)

        members = [member.tree_ for member in forest.estimators_]
        weighted = bool(np.ptp(task.weights) > 0) and not forest.bootstrap
        trees = units.undo(_export(members, weighted))
        return Shares(trees) if task.kind != "regression" else Ratio(trees) if weighted else trees

    def restore(self, state: State) -> Model:
        return Ratio(state["ratio"]) if "ratio" in state else Shares(state["trees"])


@dataclass(frozen=True)
class Shares:
    """A forest classifier. Its trees add up to each class's weight in a row's leaves."""

    trees: Trees

    def predict(self, X: Matrix) -> Floats:
        totals = self.trees.predict(X)
        return log_scores(totals / totals.sum(axis=1, keepdims=True), self._floor)

    def graph(self, X: Tensor) -> Tensor:
        totals = X.trees(self.trees)
        return graphs.log_scores(totals / totals.reduce("Sum"), len(self.trees.bias), self._floor)

    def state(self) -> State:
        return {"trees": self.trees}

    @property
    def work(self) -> float:
        return self.trees.work

    @property
    def _floor(self) -> float:
        """A pseudo-count of a fifth of one tree's vote, which keeps log-probabilities finite."""
        return 0.2 / len(self.trees.roots)


@dataclass(frozen=True)
class Ratio:
    """A weighted forest regressor. Its trees add up to a weighted target, and to the weight."""

    trees: Trees

    def predict(self, X: Matrix) -> Floats:
        return np.asarray(np.divide(*self.trees.predict(X).T))

    def graph(self, X: Tensor) -> Tensor:
        totals = X.trees(self.trees)
        return totals.columns([0]) / totals.columns([1])

    def state(self) -> State:
        return {"ratio": self.trees}


def _export(members: list[Any], weighted: bool = False) -> Trees:
    """Convert scikit-learn's trees.

    With `weighted`, a leaf counts by its rows' mean weight. Otherwise a pure leaf would ignore the
    weights.
    """

    def field(name: str) -> NDArray[Any]:
        return np.concatenate([getattr(tree, name) for tree in members])

    # Most leaves are pure, so their values are stored once and the leaves numbered to match.
    width = max(members[0].value.shape[2], 1 + weighted)
    table, numbers, count = [np.eye(width)], [], width
    for tree in members:
        leaves = tree.children_left < 0
        values = tree.value[leaves, 0]
        if weighted:
            values = np.pad(values, [(0, 0), (0, width - values.shape[1])], constant_values=1)
            values *= (tree.weighted_n_node_samples / tree.n_node_samples)[leaves, None]
        mixed = (values.max(axis=1) != 1) | (np.count_nonzero(values, axis=1) > 1)
        numbers.append(np.where(mixed, count + np.cumsum(mixed) - 1, values.argmax(axis=1)))
        table.append(values[mixed])
        count += np.count_nonzero(mixed)
    left = field("children_left")
    packed = Trees.pack(
        sizes=[tree.node_count for tree in members],
        feature=field("feature"),
        threshold=field("threshold"),
        left=left,
        right=field("children_right"),
        missing_left=field("missing_go_to_left"),
        value=np.zeros(len(left)),
        bias=np.zeros(width),
        float32=True,
    )
    number = np.concatenate(numbers)
    for links in (packed.nodes[:, 1:3], packed.roots):
        links[links < 0] = ~number[~links[links < 0]]
    return replace(packed, values=np.concatenate(table) / len(members))
