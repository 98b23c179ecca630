"""Train XGBoost on bins that all tasks share."""

import json
import re
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, NoReturn, TypeAlias

import numpy as np
import xgboost as xgb
from numpy.typing import NDArray
from scipy import sparse

from csframe import InputError
from csframe.protocols import Data, Model, State, Task, Units, check_settings, whole_number
from csframe_xgboost.export import export

Matrix: TypeAlias = Any
"""A 2-D float array or a SciPy CSR matrix."""

_SETTINGS = {
    *("booster", "colsample_bylevel", "colsample_bynode", "colsample_bytree", "device", "gamma"),
    *("grow_policy", "interaction_constraints", "learning_rate", "max_bin", "max_cat_threshold"),
    *("max_cat_to_onehot", "max_delta_step", "max_depth", "max_leaves", "min_child_weight"),
    *("n_estimators", "n_jobs", "num_parallel_tree", "random_state", "rate_drop", "reg_alpha"),
    *("reg_lambda", "sampling_method", "subsample", "tree_method", "verbosity"),
}
_OBJECTIVES = {
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
    "regression": "reg:squarederror",
}
_MIN_ROUNDS = 10  # however short the time
_MAX_FEATURE_VALUE = float(np.finfo(np.float32).max) / 4


class XGBoost:
    """Gradient boosting by XGBoost. Its models become flat `Trees`, which predict without it."""

    def __init__(self, settings: dict[str, Any]) -> None:
        check_settings("xgboost", settings, _SETTINGS)
        self.settings = {key: value for key, value in settings.items() if value is not None}
        self.rounds = whole_number("n_estimators", self.settings.pop("n_estimators", 100))
        self.settings.pop("n_jobs", None)
        self.verbosity = self.settings.pop("verbosity", 0)
        if not isinstance(groups := self.settings.get("interaction_constraints", ""), str):
            self.settings["interaction_constraints"] = json.dumps(
                groups, default=lambda array: array.tolist()
            )
        if not _has_device(device := self.settings.get("device", "cpu")):
            warnings.warn(
                f"XGBoost has no device {device!r} here, so it uses the CPU", stacklevel=2
            )
            del self.settings["device"]
        self.exact = self.settings.get("tree_method") == "exact"
        self.monotone = self.settings.get("booster") != "gblinear"

    def candidates(self, kind: str) -> list[dict[str, Any]]:
        some = {"colsample_bylevel" if self.exact else "colsample_bynode": 0.3}
        return [
            {"learning_rate": 0.15, "max_depth": 5, "subsample": 0.8} | some,
            {"learning_rate": 0.05, "max_depth": 3, "reg_lambda": 10.0} | some,
            {"min_child_weight": 0.01} | some,
        ]

    def fit(self, task: Task) -> Model:
        params = {
            "objective": _OBJECTIVES[task.kind],
            "num_class": task.n_classes if task.kind == "multiclass" else 0,
            "min_child_weight": 1.0 if task.leaf_rows >= 10 else 0.0,
            "random_state": task.seed,
            "nthread": task.threads,
            **self.settings,
        }
        # XGBoost takes a sparse matrix's zeros for missing values, which flat trees do not.
        from_sparse = sparse.issparse(task.data.X)
        if task.monotone:
            if from_sparse:
                raise InputError(
                    "XGBoost cannot keep monotone constraints on a sparse matrix, whose zeros it"
                    " takes for missing values; make X dense, or use the backend 'lightgbm'"
                )
            features = range(task.data.X.shape[1])
            params["monotone_constraints"] = tuple(task.monotone.get(at, 0) for at in features)
        plain = params.get("booster", "gbtree") == "gbtree" and not params.get("rate_drop")
        units = Units.of(task.data) if plain and not from_sparse else None
        prepare = _within_range if units is None else units.apply
        with xgb.config_context(verbosity=self.verbosity):  # which puts the user's settings back
            try:
                matrix, stop = self._matrix(task, prepare), [_Deadline(task.deadline)]
                booster = xgb.train(params, matrix, self.rounds, callbacks=stop)
            except ValueError as error:
                reason = re.sub(r"^\[.*?\] \S+ ", "", str(error).splitlines()[0])
                raise InputError(
                    f"XGBoost refused the settings {self.settings}: {reason}"
                ) from None
            if units is not None:
                return units.undo(export(booster, prepare(task.data.X[task.rows[:1]])))
            return self.restore({"ubj": bytes(booster.save_raw("ubj")), "sparse": from_sparse})

    def restore(self, state: State) -> "Native":
        if state["ubj"][:1] != b"{":  # on an empty model, XGBoost ends the process
            raise ValueError("it holds no XGBoost model")
        with xgb.config_context(verbosity=0):
            booster = xgb.Booster({"nthread": 1}, model_file=bytearray(state["ubj"]))
        return Native(booster, state["sparse"])

    def _matrix(self, task: Task, prepare: Callable[[Any], Any]) -> xgb.DMatrix:
        """The task's rows, with the bins of all the data where the tree method has bins."""
        # The exact method knows no categories, so to it their codes are numbers.
        X, options = prepare(task.X), {} if self.exact else _options(task.data)
        options["nthread"] = task.threads
        if self.settings.get("tree_method", "hist") != "hist" or "booster" in self.settings:
            return xgb.DMatrix(X, task.y, weight=task.weights, **options)
        options["max_bin"] = self.settings.get("max_bin", 256)
        parent = task.data.share(
            ("xgboost", options["max_bin"]),
            # One thread, since the quantile sketch depends on how many there are.
            lambda: xgb.QuantileDMatrix(prepare(task.data.X), **options | {"nthread": 1}),
        )
        return xgb.QuantileDMatrix(X, task.y, weight=task.weights, ref=parent, **options)


@dataclass(frozen=True)
class Native:
    """A booster that flat trees cannot represent: linear, dart, or fitted on a sparse matrix."""

    booster: xgb.Booster
    from_sparse: bool

    def predict(self, X: Matrix) -> NDArray[np.float32]:
        if self.from_sparse != sparse.issparse(X):
            X = sparse.csr_matrix(X) if self.from_sparse else X.toarray()
        matrix = xgb.DMatrix(_within_range(X), nthread=1)
        return self.booster.predict(matrix, output_margin=True, validate_features=False)

    def graph(self, X: object) -> NoReturn:
        raise NotImplementedError("with a linear or dart booster, or on a sparse matrix")

    def state(self) -> State:
        return {"ubj": bytes(self.booster.save_raw("ubj")), "sparse": self.from_sparse}


class _Deadline(xgb.callback.TrainingCallback):
    """Stops the training once the task's deadline has passed."""

    def __init__(self, deadline: float) -> None:
        super().__init__()
        self.deadline = deadline

    def after_iteration(self, model: object, epoch: int, evals_log: object) -> bool:
        return epoch >= _MIN_ROUNDS and time.time() > self.deadline


@cache
def _has_device(device: str) -> bool:
    """Whether XGBoost can use the device. It falls back on the CPU, and says so only in its log."""
    if not device.startswith(("cuda", "gpu")):
        return True
    with xgb.config_context(verbosity=0):
        try:
            booster = xgb.train({"device": device, "nthread": 1}, xgb.DMatrix([[0.0]], [0]), 1)
        except xgb.core.XGBoostError:
            return False
    return bool(json.loads(booster.save_config())["learner"]["generic_param"]["device"] != "cpu")


def _options(data: Data) -> dict[str, Any]:
    types = ["c" if at in data.categorical else "q" for at in range(data.X.shape[1])]
    return {"feature_types": types, "enable_categorical": True} if data.categorical else {}


def _within_range(X: Matrix) -> Matrix:
    """X in float32's range, and without the stored zeros that XGBoost would tell from others."""
    if not sparse.issparse(X):
        return np.clip(X, -_MAX_FEATURE_VALUE, _MAX_FEATURE_VALUE, dtype=X.dtype).astype(
            np.float32, copy=False
        )
    X = X.copy()
    X.data = _within_range(X.data)
    X.eliminate_zeros()
    return X
