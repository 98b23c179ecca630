"""Wrappers around the models that plugins fit."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix, Trees
from csframe.protocols import Model

CERTAIN = 30.0
"""Log-odds that stand for certainty."""


@dataclass(frozen=True)
class AllClassesModel:
    """Extends a model of the classes `present` in training. The others get very low scores."""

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
class ColumnStack:
    """Joins models of one score each into one model, with a column for each."""

    models: list[Model]

    def predict(self, X: Matrix) -> Floats:
        return np.column_stack([model.predict(X) for model in self.models])


def column_stack(models: list[Model]) -> Trees | ColumnStack:
    """One model with a column for each of `models`: flat trees, if they all are."""
    trees = [model for model in models if isinstance(model, Trees)]
    return Trees.side_by_side(trees) if len(trees) == len(models) else ColumnStack(models)


@dataclass(frozen=True)
class Mean:
    """The mean of models whose scores are on one scale. `weights`, if any, add up to 1."""

    models: list[Model]
    weights: list[float] | None = None

    def predict(self, X: Matrix) -> Floats:
        scores: Floats = np.average([m.predict(X) for m in self.models], 0, self.weights)
        return scores

    def predict_proba(self, X: Matrix) -> Floats:
        models: list[Any] = self.models
        probabilities: Floats = np.average([m.predict_proba(X) for m in models], 0, self.weights)
        return probabilities


def mean(models: list[Model], weights: list[float] | None = None) -> Model:
    """One model with the weighted mean of the scores of `models`: flat trees, if they all are."""
    shares = np.divide(weights, sum(weights)) if weights else np.full(len(models), 1 / len(models))
    models, shares = (
        [m for m, share in zip(models, shares, strict=True) if share],
        shares[shares > 0],
    )
    trees = [model for model in models if isinstance(model, Trees)]
    if len(models) == 1:
        return models[0]
    if len(trees) < len(models):
        return Mean(models, shares.tolist() if weights else None)
    scaled = [
        replace(own, values=own.values * share, bias=own.bias * share)
        for own, share in zip(trees, shares, strict=True)
    ]
    joined, width = Trees.side_by_side(scaled), len(trees[0].bias)
    bias = joined.bias.reshape(-1, width).sum(axis=0)
    return replace(joined, outputs=joined.outputs % width, bias=bias)
