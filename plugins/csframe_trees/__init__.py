"""The tree estimators of Margineantu's paper: `bagged-pet`, `random-forest` and `confidence`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from csframe import hookimpl

if TYPE_CHECKING:
    from csframe.protocols import Estimator, Register


@hookimpl
def register_estimators(register: Register) -> None:
    register("bagged-pet", _bagged_pet)
    register("random-forest", _random_forest)
    register("confidence", _confidence)


def _bagged_pet(n_estimators: int = 150, smoothing: float = 1.0) -> Estimator:
    from csframe_trees.forest import RandomForest

    return RandomForest(n_estimators, smoothing, max_features=None)


def _random_forest(
    n_estimators: int = 150, smoothing: float = 0.01, max_features: int | str | None = "log2"
) -> Estimator:
    from csframe_trees.forest import RandomForest

    return RandomForest(n_estimators, smoothing, max_features)


def _confidence(
    n_estimators: int = 150,
    smoothing: float = 1.0,
    max_features: int | str | None = None,
    method: str = "counts",
) -> Estimator:
    from csframe_trees.confidence import Confidence
    from csframe_trees.forest import RandomForest

    return Confidence(RandomForest(n_estimators, smoothing, max_features), method)
