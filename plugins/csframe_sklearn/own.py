"""A user's own scikit-learn estimator as a backend."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import check_array, get_tags
from sklearn.utils.validation import has_fit_parameter

from csframe import InputError
from csframe.protocols import State, Task, check_settings
from csframe_sklearn.arrays import Floats, Ints, Matrix, Tensor
from csframe_sklearn.design import Design
from csframe_sklearn.shared import densified, fitting, log_scores

_PROBE_ROWS = 100
_N_REJECTION_SAMPLES = 10
_MIN_SAMPLED_ROWS = 100


class OwnEstimator:
    """Clones and fits the user's estimator. One that takes no weights gets rejection samples."""

    def __init__(self, estimator: BaseEstimator, settings: dict[str, Any]) -> None:
        needed = ("fit", "predict", "get_params", "__sklearn_tags__")
        if isinstance(estimator, type) or not all(hasattr(estimator, name) for name in needed):
            raise InputError(
                "backend must be a name or a scikit-learn estimator object, such as"
                f" LogisticRegression(), not {estimator!r}"
            )
        check_settings(type(estimator).__name__, settings, estimator.get_params())
        self.estimator = clone(estimator).set_params(**settings)
        self.kinds = ("regression",) if is_regressor(estimator) else ("binary", "multiclass")

    def reads_source(self, X: Matrix) -> bool:
        """Whether a step needs the user's own X, to pick its columns or to vectorise its text."""
        parts = [self.estimator, *self.estimator.get_params().values()]
        steps = [part for part in parts if hasattr(part, "fit") and hasattr(part, "transform")]
        if any(isinstance(step, ColumnTransformer | CountVectorizer) for step in steps):
            return True
        pipelines = [part[:-1] for part in parts if isinstance(part, Pipeline) and len(part) > 1]
        if not pipelines or not hasattr(X, "columns") or not any(map(_is_custom, steps)):
            return False
        try:
            sample = X[:_PROBE_ROWS]
            output = clone(pipelines[0]).fit_transform(sample, np.arange(len(sample)) % 2)
            check_array(output, accept_sparse=True, ensure_all_finite=False)
        except Exception:  # it needs plain numbers after all
            return False
        return True

    def fit(self, task: Task) -> "OwnModel":
        name, takes = type(self.estimator).__name__, get_tags(self.estimator).input_tags
        X, design = task.X, None
        if not hasattr(X, "native"):
            # A pipeline may have an imputer of its own.
            fill = not takes.allow_nan and not isinstance(self.estimator, Pipeline)
            design = Design.of(task.data, "none", fill=fill)
            X = design(X if takes.sparse else densified(X, name))
        keyword = _weight_keyword(self.estimator)
        with fitting(task, name), config_context(enable_metadata_routing=False):
            if keyword:
                members = [self._new(task).fit(_native(X), task.y, **{keyword: task.weights})]
            else:
                samples = _samples(task)
                members = [self._new(task).fit(_native(X[at]), task.y[at]) for at in samples]
        return OwnModel(members, design, takes.sparse)

    def restore(self, state: State) -> "OwnModel":
        return restore_fitted(state)

    def _new(self, task: Task) -> BaseEstimator:
        """A fresh copy, with any seed and thread count that the user left open filled in."""
        estimator = clone(self.estimator)
        defaults = {"random_state": task.seed}
        if type(estimator).__module__.partition(".")[0] != "sklearn":  # where None means all cores
            defaults["n_jobs"] = task.threads
        unset = (key for key, value in estimator.get_params().items() if value is None)
        last = {key: key.rpartition("__")[2] for key in unset}
        # An SVC can give a score for each pair of classes, and a backend gives one for each class.
        shapes = (key for key in estimator.get_params() if key.endswith("decision_function_shape"))
        estimator.set_params(**dict.fromkeys(shapes, "ovr"))
        return estimator.set_params(
            **{key: defaults[end] for key, end in last.items() if end in defaults}
        )


@dataclass(frozen=True)
class OwnModel:
    """Fitted scikit-learn objects, whose scores are averaged."""

    members: list[BaseEstimator]
    design: Design | None
    takes_sparse: bool

    def predict(self, X: Matrix) -> Floats:
        X = X if self.takes_sparse else densified(X, type(self.members[0]).__name__)
        X = _native(X) if self.design is None else self.design(X)
        if len(self.members) == 1:
            binary = len(getattr(self.members[0], "classes_", ())) == 2
            return scores_of(self.members[0], X, "decision_function" if binary else "predict_proba")
        if hasattr(self.members[0], "predict_proba"):
            return log_scores(np.mean([m.predict_proba(X) for m in self.members], axis=0), 1e-6)
        return np.asarray(np.mean([scores_of(m, X, "decision_function") for m in self.members], 0))

    def graph(self, X: Tensor) -> Tensor:
        raise NotImplementedError(f"with your own estimator, a {type(self.members[0]).__name__}")

    def state(self) -> State:
        return vars(self) | {"design": self.design and vars(self.design)}


def restore_fitted(state: State) -> OwnModel:
    design = state["design"] and Design(**state["design"])
    return OwnModel(state["members"], design, state["takes_sparse"])


def scores_of(estimator: BaseEstimator, X: Matrix, prefer: str) -> Floats:
    """A backend's scores, from the best output that the estimator has."""
    if is_regressor(estimator):
        return np.asarray(estimator.predict(X))
    for method in (prefer, "predict_proba", "decision_function"):
        if hasattr(estimator, method):
            output = getattr(estimator, method)(X)
            return log_scores(output, 1e-6) if method == "predict_proba" else output
    return log_scores(np.ravel(estimator.predict(X))[:, None] == estimator.classes_, 0.1)


def _native(X: Matrix) -> Matrix:
    return getattr(X, "native", X)


def _is_custom(step: object) -> bool:
    return isinstance(step, FunctionTransformer) or not type(step).__module__.startswith("sklearn.")


def _weight_keyword(estimator: BaseEstimator) -> str | None:
    """The keyword by which `fit` takes sample weights, or None if it takes none."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        keyword = _weight_keyword(last)
        return keyword and f"{name}__{keyword}"
    return "sample_weight" if has_fit_parameter(estimator, "sample_weight") else None


def _samples(task: Task) -> list[Ints]:
    """Positions of rows, drawn by Zadrozny's cost-proportionate rejection sampling.

    Rows are repeated only where too few would be kept otherwise.
    """
    weights, positions = task.weights, np.arange(len(task.y))
    if np.allclose(weights, 1):
        return [positions]
    copies = weights / min(weights.max(), len(weights) / min(len(weights), _MIN_SAMPLED_ROWS))
    rng = np.random.default_rng(task.seed)
    samples: list[Ints] = []
    for _ in range(_N_REJECTION_SAMPLES):
        counts = (copies + rng.random(len(copies))).astype(np.int64)
        if task.kind != "regression":  # every class keeps a row
            for label in np.setdiff1d(task.y, task.y[counts > 0]):
                counts[np.argmax(weights * (task.y == label))] = 1
        samples.append(np.repeat(positions, counts))
    return samples
