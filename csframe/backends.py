"""Stand between csframe and a plugin's learner, so that the learner sees only sound problems."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe import registry
from csframe.core.jit import Floats, Ints
from csframe.errors import InputError, listing
from csframe.protocols import Model, ProbabilityModel, Task
from csframe.trees import Matrix, Trees, dense

DEFAULT_BACKEND = "lightgbm"
OBJECT_BACKEND = "sklearn"  # takes a user's own estimator as its setting `estimator`
KINDS = ("binary", "multiclass", "regression")

CERTAIN = 30.0
"""Log-odds that stand for certainty."""


@dataclass(frozen=True)
class Plugged:
    """A plugin's fitted model, with the name of the plugin that can restore it."""

    kind: str
    name: str
    model: Any

    def predict(self, X: Matrix) -> Floats:
        return self._checked(self.model.predict(X), X)

    def predict_proba(self, X: Matrix) -> Floats:
        return self._checked(self.model.predict_proba(X), X)

    def _checked(self, output: Any, X: Matrix) -> Floats:
        values = dense(np.asarray(output))
        if len(values) != X.shape[0] or not np.isfinite(values).all():
            raise RuntimeError(
                f"the {self.kind} {self.name!r} must give finite values for each row"
            )
        return values


@dataclass(frozen=True)
class Widened:
    """A model of the classes that were `present`, giving scores for all of them."""

    model: Model
    present: Ints
    n_classes: int

    def predict(self, X: Matrix) -> Floats:
        own = self.model.predict(X)
        if own.ndim == 1:
            own = np.column_stack([-own / 2, own / 2])
        scores = np.repeat(own.min(axis=1, keepdims=True) - CERTAIN, self.n_classes, axis=1)
        scores[:, self.present] = own
        return scores


@dataclass(frozen=True)
class Panel:
    """Models of one score each, as the columns of one model."""

    models: list[Model]

    def predict(self, X: Matrix) -> Floats:
        return np.column_stack([model.predict(X) for model in self.models])


def panel(models: list[Model]) -> Trees | Panel:
    """One model with a column for each of `models`: flat trees, if they all are."""
    trees = [model for model in models if isinstance(model, Trees)]
    return Trees.side_by_side(trees) if len(trees) == len(models) else Panel(models)


class Configured:
    """A backend or an estimator with the user's settings, and the settings that tuning may try."""

    kind: str

    def __init__(self, name: str, factory: Callable[..., Any], settings: dict[str, Any]) -> None:
        self.name, self.factory, self.settings = name, factory, settings
        self.plugin = registry.make(self.kind, name, factory, settings)

    def candidates(self, kind: str) -> list[dict[str, Any]]:
        """The plugin's distinct suggestions, less any setting that the user has fixed."""
        distinct: list[dict[str, Any]] = []
        for candidate in getattr(self.plugin, "candidates", lambda _: [])(kind):
            free = {key: value for key, value in candidate.items() if key not in self.settings}
            if free not in distinct:
                distinct.append(free)
        return distinct or [{}]

    def using(self, candidate: dict[str, Any]) -> Any:
        return type(self)(self.name, self.factory, candidate | self.settings) if candidate else self


class Learner(Configured):
    """A backend that takes any task: zero weights, one label or none, classes without rows."""

    kind = "backend"

    @classmethod
    def of(cls, backend: Any, settings: Any = None) -> "Learner":
        """From the arguments `backend` and `backend_params`."""
        settings = registry.as_settings(cls.kind, settings)
        name = DEFAULT_BACKEND if backend is None else backend
        if not isinstance(name, str):
            name, settings = OBJECT_BACKEND, settings | {"estimator": backend}
        return cls(name, registry.installed().factory(cls.kind, name), settings)

    def serves(self, kind: str, n_classes: int = 0) -> bool:
        kind = "binary" if kind == "multiclass" and n_classes == 2 else kind
        return kind in getattr(self.plugin, "kinds", KINDS)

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
        return Widened(self._fit(narrow), present, task.n_classes)

    def _fit(self, task: Task) -> Model:
        model: Model = self.plugin.fit(task)
        return model if isinstance(model, Trees) else Plugged(self.kind, self.name, model)


class Prober(Configured):
    """A probability estimator, given the user's backend if it takes one."""

    kind = "estimator"

    @classmethod
    def of(cls, name: str, settings: Any, backend: Any, backend_params: Any) -> "Prober":
        factory = registry.installed().factory(cls.kind, name)
        settings = registry.as_settings(cls.kind, settings)
        if "backend" in settings:
            raise InputError("give the backend as backend=, not in estimator_params")
        if "backend" in registry.parameters(factory):
            settings["backend"] = Learner.of(backend, backend_params)
        elif backend is not None or backend_params:
            raise InputError(
                f"the estimator {name!r} uses no backend; leave backend and backend_params out,"
                " or choose the estimator 'bagged' or 'calibrated'"
            )
        return cls(name, factory, settings)

    def candidates(self, kind: str) -> list[dict[str, Any]]:
        """Its own suggestions, or those of its backend if it takes one."""
        learner = self.settings.get("backend")
        return learner.candidates(kind) if learner else super().candidates(kind)

    def using(self, candidate: dict[str, Any]) -> Any:
        if learner := self.settings.get("backend"):
            return Prober(
                self.name, self.factory, self.settings | {"backend": learner.using(candidate)}
            )
        return super().using(candidate)

    def fit(self, task: Task) -> Plugged:
        model: ProbabilityModel = self.plugin.fit(task)
        return Plugged(self.kind, self.name, model)
