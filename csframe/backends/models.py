"""Wrappers around the models that plugins fit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.protocols import Model
from csframe.trees.flat import Matrix, Trees, dense

CERTAIN = 30.0
"""Log-odds that stand for certainty."""


@dataclass(frozen=True)
class PluginModel:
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
