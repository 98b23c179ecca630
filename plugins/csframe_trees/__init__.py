"""Probability estimation trees: `bagged-pet`, `random-forest` and `confidence`."""

from typing import Any

from csframe import hookimpl


@hookimpl
def register_estimators(register: Any) -> None:
    register("bagged-pet", _bagged_pet)
    register("random-forest", _random_forest)
    register("confidence", _confidence)


def _bagged_pet(n_estimators: int = 150, smoothing: float = 1.0) -> Any:
    from csframe_trees.forest import RandomForest

    return RandomForest(n_estimators, smoothing, max_features=None)


def _random_forest(
    n_estimators: int = 150, smoothing: float = 0.01, max_features: int | str | None = "log2"
) -> Any:
    from csframe_trees.forest import RandomForest

    return RandomForest(n_estimators, smoothing, max_features)


def _confidence(
    n_estimators: int = 150,
    smoothing: float = 1.0,
    max_features: int | str | None = None,
    method: str = "counts",
) -> Any:
    from csframe_trees.confidence import Confidence
    from csframe_trees.forest import RandomForest

    return Confidence(RandomForest(n_estimators, smoothing, max_features), method)
