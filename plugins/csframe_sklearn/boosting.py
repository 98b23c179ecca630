"""The `sklearn` backend when it is given no estimator: histogram gradient boosting."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from csframe.protocols import Model, State, Task, Trees, check_settings
from csframe_sklearn.arrays import Floats, Matrix
from csframe_sklearn.own import OwnModel, restore_fitted, scores_of
from csframe_sklearn.shared import densified, fitting

_SETTINGS = {
    *("early_stopping", "interaction_cst", "l2_regularization", "learning_rate", "max_bins"),
    *("max_depth", "max_features", "max_iter", "max_leaf_nodes", "min_samples_leaf"),
    *("n_estimators", "n_iter_no_change", "random_state", "tol", "validation_fraction"),
}
_BINS = 255


class HistogramBoosting:
    """scikit-learn's histogram gradient boosting, converted to flat `Trees` where that is exact."""

    monotone = True

    def __init__(self, settings: dict[str, Any]) -> None:
        check_settings("sklearn", settings, _SETTINGS)
        self.settings = {"max_iter" if k == "n_estimators" else k: v for k, v in settings.items()}

    def candidates(self, kind: str) -> list[dict[str, Any]]:
        return [
            {"max_leaf_nodes": 15, "max_features": 0.3, "l2_regularization": 1.0},
            {
                "max_leaf_nodes": 6,
                "max_features": 0.3,
                "l2_regularization": 10.0,
                "learning_rate": 0.05,
            },
        ]

    def fit(self, task: Task) -> Model:
        regression = task.kind == "regression"
        # It never splits off a category of under 10 rows, so on few rows codes count as numbers.
        categorical = task.data.categorical if task.leaf_rows >= 10 else ()
        defaults = {
            "categorical_features": list(categorical) or None,
            "early_stopping": False,  # its own split fails on a class of one row
            "min_samples_leaf": task.leaf_rows,
            "random_state": task.seed,
        }
        if task.monotone:
            features = range(task.data.X.shape[1])
            defaults["monotonic_cst"] = [task.monotone.get(at, 0) for at in features]
        kind = HistGradientBoostingRegressor if regression else HistGradientBoostingClassifier
        booster = kind(**defaults | self.settings)
        X = densified(task.X, "histogram boosting")
        X[:, np.isnan(X).all(axis=0)] = 0.0  # it cannot bin a column without values
        for column in X.T:
            _snap(column)
        with fitting(task, "histogram boosting"):
            booster.fit(X, task.y, sample_weight=task.weights)
            sample = X[:: max(1, len(X) // 50)]
            expected = scores_of(booster, sample, prefer="decision_function")
        try:
            trees = _export(booster, categorical, X)
            if np.allclose(trees.predict(sample), expected, atol=1e-9):
                return trees
        except (AttributeError, KeyError, ValueError, IndexError):
            pass  # a scikit-learn that keeps its trees another way
        return OwnModel([booster], None, takes_sparse=False)

    def restore(self, state: State) -> OwnModel:
        return restore_fitted(state)


def _snap(column: Floats) -> None:
    """Round a column, in place, to the nearest of `_BINS` quantiles.

    Given more distinct values, scikit-learn computes weighted percentiles one by one, which takes
    most of the time of a fit.
    """
    known = ~np.isnan(column)
    values = np.unique(column[known])
    if len(values) > _BINS:
        points = values[np.linspace(0, len(values) - 1, _BINS).round().astype(int)]
        column[known] = points[np.searchsorted(points[:-1] / 2 + points[1:] / 2, column[known])]


def _export(booster: BaseEstimator, categorical: tuple[int, ...], X: Matrix) -> Trees:
    """Read the booster's private trees. It puts categories first, and numbers them anew."""
    column = np.array([*categorical, *(at for at in range(X.shape[1]) if at not in categorical)])
    seen = [np.unique(X[:, at][~np.isnan(X[:, at])]).astype(np.int64) for at in categorical]
    predictors = [predictor for step in booster._predictors for predictor in step]
    categories, first = {}, 0
    for predictor in predictors:
        for at in np.flatnonzero(predictor.nodes["is_categorical"] > predictor.nodes["is_leaf"]):
            node = predictor.nodes[at]
            words = predictor.raw_left_cat_bitsets[node["bitset_idx"]].astype("<u4")
            codes = seen[node["feature_idx"]]
            goes_left = np.full(256, bool(node["missing_go_to_left"]))  # unseen counts as missing
            goes_left[codes] = np.unpackbits(words.view(np.uint8), bitorder="little")[: len(codes)]
            categories[first + int(at)] = np.flatnonzero(goes_left)
        first += len(predictor.nodes)

    nodes = np.concatenate([predictor.nodes for predictor in predictors])
    return Trees.pack(
        sizes=[len(predictor.nodes) for predictor in predictors],
        feature=column[nodes["feature_idx"]],
        threshold=nodes["num_threshold"],
        left=np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64)),
        right=nodes["right"].astype(np.int64),
        missing_left=nodes["missing_go_to_left"],
        value=nodes["value"],
        categories=categories,
        outputs=np.arange(len(predictors)) % booster.n_trees_per_iteration_,
        bias=np.ravel(booster._baseline_prediction),
    )
