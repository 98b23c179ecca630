"""A model that the user has fitted already, in scikit-learn's `FrozenEstimator`, as a backend."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from csframe.core.jit import Floats, Ints
from csframe.methods.backends.guard import GuardedBackend
from csframe.methods.backends.models import AllClassesModel
from csframe.methods.backends.platt import platt_scaling
from csframe.protocols import Model, Task
from csframe.utils.aliases import TableLike
from csframe.utils.errors import InputError, listing
from csframe.utils.folds import at_most

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator
    from sklearn.frozen import FrozenEstimator

_MAX_SCALING_ROWS = 10_000
_MIN_PROBABILITY = 1e-6
_MIN_LOG_ODDS_SPREAD = 0.05  # probabilities that vary less are rescaled


@dataclass(frozen=True)
class Frozen:
    """The user's fitted estimator, as a model with a score for each of its own classes.

    With `offsets`, the scores are Platt-scaled: multiplied by `scale`, and shifted by the offsets.
    With `by_margins`, they come from `decision_function` even if there is a `predict_proba`.
    """

    estimator: "BaseEstimator"
    by_margins: bool = False
    scale: float = 1.0
    offsets: Floats | None = None

    def predict(self, X: TableLike) -> Floats:
        """The scores of X, which is a `Rows` around the user's own table."""
        X, names = X.native, list(getattr(self.estimator, "feature_names_in_", ()))
        if names and set(names) <= set(getattr(X, "columns", ())):
            X = X[names]  # the costs may have columns of their own
        if hasattr(self.estimator, "predict_proba") and not self.by_margins:
            probabilities = np.asarray(self.estimator.predict_proba(X), float)
            scores: Floats = np.log(probabilities + _MIN_PROBABILITY)
        else:
            scores = np.asarray(self.estimator.decision_function(X), float)
            scores = np.column_stack([-scores / 2, scores / 2]) if scores.ndim == 1 else scores
        return scores if self.offsets is None else self.scale * scores + self.offsets

    def scaled(self, rows: TableLike, y: Ints, weights: Floats) -> "Frozen":
        """The model after Platt scaling, so that its scores are about log-odds in any unit.

        Probabilities are left as they are, unless they hardly vary or are mostly 0 and 1.
        """
        model, scores = self, self.predict(rows)
        if hasattr(self.estimator, "predict_proba"):
            runners_up = np.sort(scores, axis=1)[:, -2]
            saturated = np.median(runners_up) < np.log(2 * _MIN_PROBABILITY)
            if saturated and hasattr(self.estimator, "decision_function"):
                model = replace(self, by_margins=True)
                scores = model.predict(rows)
            elif not 0 < scores.std(axis=0).max() < _MIN_LOG_ODDS_SPREAD:
                return self
        if not np.isfinite(scores).all():
            raise InputError(
                f"the frozen {type(self.estimator).__name__} gives scores that are missing or"
                " infinite; check the rows of X, or fit it again"
            )
        scale, offsets = platt_scaling(scores, y, weights)
        return replace(model, scale=scale, offsets=offsets)


class FrozenBackend(GuardedBackend):
    """A backend that answers every task with the user's model, and fits only Platt scaling."""

    frozen = True

    def __init__(self, frozen: "FrozenEstimator", settings: object, classes: NDArray[Any]) -> None:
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
        self._model, self._present = Frozen(estimator), np.array([*map(labels.index, own)])

    def reads_source(self, X: TableLike) -> bool:
        return True

    def fit(self, task: Task) -> Model:
        column = np.full(task.n_classes, -1)
        column[self._present] = np.arange(len(self._present))
        model, y = self._model, column[task.y]
        known = np.flatnonzero((y >= 0) & (task.weights > 0))
        if len(known) and len(self._present) > 1:
            at = at_most(_MAX_SCALING_ROWS, known, y, task.seed)
            model = model.scaled(task.data.X[task.rows[at]], y[at], task.weights[at])
        return AllClassesModel(model, self._present, task.n_classes)


def is_frozen(backend: object) -> bool:
    from sklearn.frozen import FrozenEstimator

    return isinstance(backend, FrozenEstimator)
