"""Train LightGBM on subsets of one binned data set."""

import time
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, ClassVar, NoReturn

import lightgbm as lgb
import numpy as np
from numpy.typing import ArrayLike, NDArray

from csframe import InputError
from csframe.protocols import Data, Model, State, Task, Units, check_settings, whole_number
from csframe_lightgbm.export import export
from csframe_lightgbm.threads import taking_turns

# The scikit-learn names, then those of LightGBM's own that have none. Aliases are left out, so
# that a setting of the user's can never be shadowed by a default under another name.
_BINNING = {"max_bin", "min_data_in_bin", "subsample_for_bin", "linear_tree", "zero_as_missing"}
_SETTINGS = _BINNING | {
    *("boosting_type", "colsample_bytree", "learning_rate", "max_depth", "min_child_samples"),
    *("min_child_weight", "min_split_gain", "n_estimators", "n_jobs", "num_leaves"),
    *("random_state", "reg_alpha", "reg_lambda", "subsample", "subsample_freq", "verbose"),
    *("cat_l2", "cat_smooth", "data_sample_strategy", "drop_rate", "extra_trees"),
    *("feature_fraction_bynode", "interaction_constraints", "linear_lambda", "max_cat_threshold"),
    *("max_cat_to_onehot", "max_delta_step", "min_data_per_group", "path_smooth", "verbosity"),
}
# A small task is quick to bin, and its own bins put a threshold midway between two classes,
# where shared ones would put it hard against one of them.
_MAX_ROWS_WITH_OWN_BINS = 1_000
_MIN_ROUNDS = 10  # however short the time
_MIN_FEATURES_TO_SUBSAMPLE = 4
_FIXED = {"verbose": -1, "deterministic": True, "force_col_wise": True, "metric": "None"}


# Random thresholds (`extra_trees`) smooth the boundary, which suits a weighted problem.
_RANDOM_CUTS = {
    "extra_trees": True,
    "min_child_samples": 2,
    "num_leaves": 12,
    "colsample_bytree": 0.5,
}
_SHARP = _RANDOM_CUTS | {
    "n_estimators": 150,
    "learning_rate": 0.2,
    "colsample_bytree": 0.7,
    "reg_lambda": 0.1,
}
_SMOOTH = _RANDOM_CUTS | {
    "n_estimators": 80,
    "learning_rate": 0.07,
    "num_leaves": 20,
    "reg_lambda": 3.0,
}

_BEST_CUTS = {"colsample_bytree": 0.7}


class LightGBM:
    """Gradient boosting by LightGBM. Its models become flat `Trees`, which predict without it."""

    sketch: ClassVar = {"n_estimators": 8, "learning_rate": 0.5}
    shortlist = (_SHARP, _BEST_CUTS | {"n_estimators": 60, "learning_rate": 0.15})

    def __init__(self, settings: dict[str, Any]) -> None:
        check_settings("lightgbm", settings, _SETTINGS)
        self.settings = {key: value for key, value in settings.items() if value is not None}
        self.rounds = whole_number("n_estimators", self.settings.pop("n_estimators", 100))
        for ignored in ("n_jobs", "verbose", "verbosity"):
            self.settings.pop(ignored, None)
        # These two settings give meaning to the features' own values, so they are left as they are.
        self.rescales = not any(map(self.settings.get, ("linear_tree", "zero_as_missing")))
        # Random cuts can miss a threshold of unscaled features, so a search must check them.
        self.extremes = (_SHARP, _SMOOTH) if self.rescales else ()
        # A linear leaf may slope either way, and a zero that counts as missing may go either way.
        self.monotone = self.rescales

    def candidates(self, kind: str) -> list[dict[str, Any]]:
        middling = _RANDOM_CUTS | {"min_child_samples": 5, "reg_lambda": 1.0}
        return [_SHARP, middling, _BEST_CUTS]

    def fit(self, task: Task) -> Model:
        linear = bool(self.settings.get("linear_tree"))
        task = replace(task, threads=1) if linear else task
        units = self._units(task.data) if self.rescales else None
        params = self._params(task)
        if task.monotone and units is not None:
            directions = enumerate(np.sign(units.scale).astype(int).tolist())
            params["monotone_constraints"] = [task.monotone.get(at, 0) * d for at, d in directions]
        try:
            with taking_turns(task.threads, linear=linear):
                dataset = self._dataset(task, params, units)
                if params.get("extra_trees") and _has_few_features(dataset):
                    params["colsample_bytree"] = 1.0
                booster = lgb.Booster(params, dataset)
                for done in range(1, self.rounds + 1):
                    booster.update()
                    if done >= _MIN_ROUNDS and time.time() > task.deadline:
                        break
                text = booster.model_to_string()
        except (lgb.basic.LightGBMError, TypeError) as error:
            raise InputError(f"LightGBM refused the settings {self.settings}: {error}") from None
        if units is not None:
            return units.undo(export(text))
        averaged = booster.current_iteration() if "\naverage_output" in text else 1
        return self.restore({"text": text.encode(), "averaged": averaged})

    def restore(self, state: State) -> "Native":
        return Native(lgb.Booster(model_str=state["text"].decode()), state.get("averaged", 1))

    def _units(self, data: Data) -> Units:
        """The features' standard scale, reversed for `extra_trees`.

        LightGBM never draws the cut below a feature's highest bin, and so would never split a
        yes/no column. When all the values are negative, the highest bin is the empty one for zero.
        """
        units = Units.of(data)
        if not self.settings.get("extra_trees") or not isinstance(data.X, np.ndarray):
            return units
        scale = -units.scale
        scale[list(data.categorical)] = 1.0
        return replace(units, scale=scale)

    def _params(self, task: Task) -> dict[str, Any]:
        return {
            "objective": task.kind,
            "num_class": task.n_classes if task.kind == "multiclass" else 1,
            "min_child_samples": task.leaf_rows,
            **_category_limits(task, bool(self.settings.get("extra_trees"))),
            "min_data_in_bin": 3 if len(task.rows) > 200 else 1,
            "feature_pre_filter": False,  # or the shared bins would fix min_child_samples
            "random_state": task.seed,
            "num_threads": task.threads,
            **_FIXED,
            **self.settings,
        }

    def _dataset(self, task: Task, params: dict[str, Any], units: Units | None) -> lgb.Dataset:
        """The task's rows, binned. Large tasks share the bins of all the data."""
        binning = {key: params[key] for key in sorted(_BINNING & params.keys())}
        # The bins must not depend on which task comes first, so they get a seed of their own.
        shared = _FIXED | binning | {"feature_pre_filter": False, "data_random_seed": 0}
        params["data_random_seed"] = 0

        def binned(X: ArrayLike, **target: Any) -> lgb.Dataset:
            categorical, own = list(task.data.categorical), shared | {"num_threads": task.threads}
            X = X if units is None else units.apply(X)
            return lgb.Dataset(X, categorical_feature=categorical, params=own, **target).construct()

        if len(task.rows) <= _MAX_ROWS_WITH_OWN_BINS:
            return binned(task.X, label=task.y, weight=task.weights)
        if isinstance(task.data.X, np.ndarray):
            # LightGBM packs mostly constant columns together, and a subset of such a pack can write
            # past the end of its histograms.
            shared["is_enable_sparse"] = params["is_enable_sparse"] = False
        key = "lightgbm", units is not None and bool((units.scale < 0).any()), *binning.items()
        parent = task.data.share(key, lambda: binned(task.data.X))
        subset = parent.subset(task.rows.tolist(), params).construct()
        subset.used_indices = None  # a Python list the size of the data, needed no more
        # Only now: a label or a weight set before `construct` is lost.
        return subset.set_label(task.y).set_weight(task.weights)


def _has_few_features(dataset: lgb.Dataset) -> bool:
    """Whether too few features vary for a tree to be given only some of them.

    One feature a tree could learn no interaction, and LightGBM's draws from two alternate, so that
    in a multiclass task each class would see only one of them.
    """
    varying = (at for at in range(dataset.num_feature()) if dataset.feature_num_bin(at) > 1)
    return len(list(islice(varying, _MIN_FEATURES_TO_SUBSAMPLE))) < _MIN_FEATURES_TO_SUBSAMPLE


def _category_limits(task: Task, random_cuts: bool) -> dict[str, float]:
    """LightGBM's limits on categorical splits, lowered on few rows.

    Its defaults (10, 10 and 100) would bar every category there. A random cut is the only one
    tried, so it is never barred for the size of its group.
    """
    data, usual = task.data, task.leaf_rows**2 / 40
    if data.categorical:
        codes = data.share(
            "codes", lambda: np.fmax.reduce(data.X[:, data.categorical], None, initial=0)
        )
        usual = min(usual, len(task.rows) / (codes + 1) / 4)
    group = 1 if random_cuts else max(1, min(int(10 * usual), len(task.rows) // 20))
    return {"cat_smooth": usual, "cat_l2": usual, "min_data_per_group": group}


@dataclass(frozen=True)
class Native:
    """A booster that flat trees cannot represent, such as one with linear leaves."""

    booster: lgb.Booster
    averaged: int = 1  # the trees of a random forest, whose raw score is their sum

    def predict(self, X: ArrayLike) -> NDArray[np.float64]:
        with taking_turns(1, linear=True):
            return np.divide(self.booster.predict(X, raw_score=True, num_threads=1), self.averaged)

    def graph(self, X: object) -> NoReturn:
        raise NotImplementedError("with linear_tree or zero_as_missing")

    def state(self) -> State:
        return {"text": self.booster.model_to_string().encode(), "averaged": self.averaged}
