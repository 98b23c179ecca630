"""Stand between csframe and a backend, so that the backend sees only sound problems."""

from dataclasses import replace
from typing import Any

import numpy as np

from csframe.core.trees import Trees
from csframe.methods.backends import views
from csframe.methods.backends.models import CERTAIN, AllClassesModel
from csframe.methods.backends.settings import Configured
from csframe.protocols import Model, Task
from csframe.protocols.plugin_model import PluginModel
from csframe.registry import registry
from csframe.utils.errors import InputError, listing

DEFAULT_BACKEND = "lightgbm"

OBJECT_BACKEND = "sklearn"  # takes a user's own estimator as its setting `estimator`

KINDS = ("binary", "multiclass", "regression")


class GuardedBackend(Configured):
    """A backend that takes any task: zero weights, one label or none, classes without rows."""

    kind = "backend"
    frozen = False

    @classmethod
    def of(cls, backend: Any, settings: Any = None) -> "GuardedBackend":
        """From the arguments `backend` and `backend_params`."""
        settings = registry.as_settings(cls.kind, settings)
        name = DEFAULT_BACKEND if backend is None else backend
        if type(name).__name__ == "FrozenEstimator":
            raise InputError("a frozen model cannot be trained; use the method 'bayes' or 'auto'")
        if not isinstance(name, str):
            name, settings = OBJECT_BACKEND, settings | {"estimator": backend}
        return cls(name, registry.installed().factory(cls.kind, name), settings)

    def serves(self, kind: str, n_classes: int = 0) -> bool:
        kind = "binary" if kind == "multiclass" and n_classes == 2 else kind
        return kind in getattr(self.plugin, "kinds", KINDS)

    def reads_source(self, X: Any) -> bool:
        """Whether it takes the user's own X in place of features."""
        return hasattr(self.plugin, "reads_source") and bool(self.plugin.reads_source(X))

    @property
    def extremes(self) -> list[dict[str, Any]]:
        return list(getattr(self.plugin, "extremes", ()))

    def sketch(self) -> "GuardedBackend | None":
        """The backend set for a quick and rough fit, if it has such settings."""
        settings = getattr(self.plugin, "sketch", None)
        return settings and GuardedBackend(self.name, self.factory, self.settings | settings)

    def require(self, kind: str, n_classes: int, method: str) -> None:
        if not self.serves(kind, n_classes):
            own = self.settings.get("estimator")
            raise InputError(
                f"{method} needs a backend for {kind} problems, and"
                f" {type(own).__name__ if own is not None else self.name!r} serves only"
                f" {listing(self.plugin.kinds)}; choose another backend or method"
            )

    def fit(self, task: Task) -> Model:
        # To a booster a row of no weight is not an absent row, and the weights' unit matters.
        rows, y, weights = task.rows, task.y, task.weights
        if not weights.all():
            rows, y, weights = (array[weights > 0] for array in (rows, y, weights))
        if len(rows) == 0:
            return Trees.constant(np.zeros(task.n_classes if task.kind == "multiclass" else 1))
        task = replace(task, rows=rows, y=y, weights=weights / weights.mean())

        if task.kind == "regression":
            return Trees.constant(y[0]) if y.min() == y.max() else self._fit(task)
        present = np.flatnonzero(np.bincount(y))
        if task.kind == "binary":
            lone = Trees.constant(CERTAIN if present[0] else -CERTAIN)
            return lone if len(present) == 1 else self._fit(task)
        if len(present) == 1:
            return Trees.constant(CERTAIN * (np.arange(task.n_classes) == present[0]))
        if len(present) == task.n_classes > 2:
            return self._fit(task)
        narrow = replace(
            task,
            kind="binary" if len(present) == 2 else "multiclass",
            y=np.searchsorted(present, y),
            n_classes=len(present),
        )
        return AllClassesModel(self._fit(narrow), present, task.n_classes)

    def _fit(self, task: Task) -> Model:
        model: Model = views.fit(self, task)
        return model if isinstance(model, Trees) else PluginModel(self.kind, self.name, model)
