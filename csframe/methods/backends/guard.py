"""The wrapper that settles degenerate tasks, so that a backend sees only sound ones."""

from dataclasses import replace

import numpy as np

from csframe.core.trees import Trees
from csframe.methods.backends import views
from csframe.methods.backends.models import CERTAIN, AllClassesModel
from csframe.methods.backends.settings import Configured
from csframe.protocols import Model, Task
from csframe.protocols.adapters import BackendAdapter
from csframe.protocols.plugin_model import PluginModel
from csframe.protocols.tasks import Settings
from csframe.registry import registry
from csframe.utils.aliases import TableLike
from csframe.utils.errors import InputError, listing

DEFAULT_BACKEND = "lightgbm"

OBJECT_BACKEND = "sklearn"  # takes a user's own estimator as its setting `estimator`


class GuardedBackend(Configured):
    """A backend that takes any task: zero weights, one label or none, classes without rows."""

    kind = "backend"
    frozen = False

    @classmethod
    def of(cls, backend: object, params: object = None) -> "GuardedBackend":
        """From the arguments `backend` and `backend_params`."""
        settings = registry.as_settings(cls.kind, params)
        name = DEFAULT_BACKEND if backend is None else backend
        if type(name).__name__ == "FrozenEstimator":
            raise InputError("a frozen model cannot be trained; use the method 'bayes' or 'auto'")
        if not isinstance(name, str):
            name, settings = OBJECT_BACKEND, settings | {"estimator": backend}
        return cls(name, registry.installed().factory(cls.kind, name), settings)

    @property
    def optional(self) -> BackendAdapter:
        return BackendAdapter.of(self.plugin)

    def serves(self, kind: str, n_classes: int = 0) -> bool:
        """Whether it takes that kind of task. A multiclass task of two classes is binary."""
        kind = "binary" if kind == "multiclass" and n_classes == 2 else kind
        return kind in self.optional.kinds

    def reads_source(self, X: TableLike) -> bool:
        """Whether it takes the user's own X in place of features."""
        reads_source = self.optional.reads_source
        return reads_source is not None and bool(reads_source(X))

    @property
    def extremes(self) -> list[Settings]:
        return list(self.optional.extremes)

    def sketch(self) -> "GuardedBackend | None":
        """The backend set for a quick and rough fit, if it has such settings."""
        if not (settings := self.optional.sketch):
            return None
        return GuardedBackend(self.name, self.factory, self.settings | settings)

    def require(self, kind: str, n_classes: int, method: str) -> None:
        """Raise an error that names the `method`, unless the backend serves that kind of task."""
        if not self.serves(kind, n_classes):
            own = self.settings.get("estimator")
            raise InputError(
                f"{method} needs a backend for {kind} problems, and"
                f" {type(own).__name__ if own is not None else self.name!r} serves only"
                f" {listing(self.optional.kinds)}; choose another backend or method"
            )

    def fit(self, task: Task) -> Model:
        # A booster is swayed by rows of weight 0, and by the weights' unit: drop those, fix this.
        rows, y, weights = task.rows, task.y, task.weights
        if not weights.all():
            rows, y, weights = rows[weights > 0], y[weights > 0], weights[weights > 0]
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
