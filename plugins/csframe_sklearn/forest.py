"""Extremely randomised trees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from csframe.protocols import Model, State, Task, Trees, check_settings
from csframe_sklearn.shared import densified, fitting, log_scores

_SETTINGS = {
    *("bootstrap", "ccp_alpha", "criterion", "max_depth", "max_features", "max_leaf_nodes"),
    *("max_samples", "min_impurity_decrease", "min_samples_leaf", "min_samples_split"),
    *("min_weight_fraction_leaf", "n_estimators", "random_state"),
}
_LARGEST = float(np.finfo(np.float32).max) / 1e10


class ExtraTrees:
    def __init__(self, settings: dict[str, Any]) -> None:
        check_settings("extra-trees", settings, _SETTINGS)
        self.settings = settings

    def candidates(self, kind: str) -> list[dict[str, Any]]:
        return [{"min_samples_leaf": size, "max_features": 0.35} for size in (1, 5, 20)]

    def fit(self, task: Task) -> Model:
        from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

        kind = ExtraTreesRegressor if task.kind == "regression" else ExtraTreesClassifier
        forest = kind(**{"random_state": task.seed, "n_jobs": task.threads} | self.settings)
        X = task.X
        if not sparse.issparse(X) or np.isnan(X.data).any():
            X = densified(X, "extra-trees, with missing values,").clip(-_LARGEST, _LARGEST)
        with fitting(task, "extra-trees"):
            forest.fit(X, task.y, sample_weight=task.weights)
        trees = _export([member.tree_ for member in forest.estimators_])
        return trees if task.kind == "regression" else Shares(trees)

    def restore(self, state: State) -> "Shares":
        return Shares(state["trees"])


@dataclass(frozen=True)
class Shares:
    """Trees that add up to each class's share of the vote."""

    trees: Trees

    def predict(self, X: Any) -> Any:
        return log_scores(self.trees.predict(X), floor=0.2 / len(self.trees.roots))

    def state(self) -> State:
        return {"trees": self.trees}


def _export(members: list[Any]) -> Trees:
    def field(name: str) -> Any:
        return np.concatenate([getattr(tree, name) for tree in members])

    # Most leaves are pure, so their values are stored once and the leaves numbered to match.
    width = members[0].value.shape[2]
    table, numbers, count = [np.eye(width)], [], width
    for tree in members:
        values = tree.value[tree.children_left < 0, 0]
        mixed = values.max(axis=1) != 1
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
