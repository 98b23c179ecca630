"""A model that the user has fitted already, in scikit-learn's `FrozenEstimator`, as a backend."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from csframe.backends.guard import GuardedBackend
from csframe.backends.models import Widened
from csframe.checks.errors import InputError, listing
from csframe.core.jit import Floats
from csframe.protocols import Model, Task


@dataclass(frozen=True)
class Frozen:
    """The user's estimator, scoring its own classes."""

    estimator: Any

    def predict(self, rows: Any) -> Floats:
        X, names = rows.native, list(getattr(self.estimator, "feature_names_in_", ()))
        if names and set(names) <= set(getattr(X, "columns", ())):
            X = X[names]  # the costs may have columns of their own
        if hasattr(self.estimator, "predict_proba"):
            chances: Floats = np.asarray(self.estimator.predict_proba(X), float)
            return np.log(chances + 1e-6)
        return np.asarray(self.estimator.decision_function(X), float)


class FrozenBackend(GuardedBackend):
    """Every task gets the same model."""

    frozen = True

    def __init__(self, frozen: Any, settings: Any, classes: NDArray[Any]) -> None:
        estimator, labels = frozen.estimator, classes.tolist()
        self.name, self.settings, self.plugin = type(estimator).__name__, {}, None
        if settings:
            raise InputError("a frozen model is never refitted, so it takes no backend_params")
        scores = hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")
        if not scores or not hasattr(estimator, "classes_"):
            raise InputError(
                f"the frozen {self.name} must be a fitted classifier, with predict_proba or"
                " decision_function"
            )
        own = np.asarray(estimator.classes_).tolist()
        if not set(own) <= set(labels):
            raise InputError(
                f"the frozen {self.name} has the classes {listing(own)}, but y and the costs have"
                f" {listing(labels)}; give them under the model's names"
            )
        pairs = getattr(estimator, "decision_function_shape", "") == "ovo" and len(own) > 2
        if pairs and not hasattr(estimator, "predict_proba"):
            raise InputError(
                f"the frozen {self.name} scores pairs; set decision_function_shape='ovr'"
            )
        self._model = Widened(Frozen(estimator), np.array([*map(labels.index, own)]), len(labels))

    def reads_source(self, X: Any) -> bool:
        return True

    def fit(self, task: Task) -> Model:
        return self._model


def is_frozen(backend: Any) -> bool:
    from sklearn.frozen import FrozenEstimator

    return isinstance(backend, FrozenEstimator)
