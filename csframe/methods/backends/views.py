"""Give each plugin the features in a form that it can use.

Most learners want a few dense numbers. In place of a text's sparse terms they get its dense
summary. In place of a category with very many values they get a cross-fitted target encoding.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from csframe.core.jit import Bools, Floats, Ints
from csframe.core.trees import Matrix, Trees, dense
from csframe.methods.backends.settings import Configured
from csframe.protocols import Data, Span, Task
from csframe.protocols.plugin_model import PluginModel

_CROSS_FITTING_FOLDS = 10
_SMOOTHING_ROWS = (0.5, 100.0)  # the fewest and the most rows that the overall mean counts for


@dataclass(frozen=True)
class TargetEncoding:
    """The mean targets of the values of the feature `at`. The last row is for any other value."""

    at: int
    means: Floats

    def __call__(self, X: Floats) -> Floats:
        means: Floats = self.means[_slots(X[:, self.at], len(self.means) - 1)]
        return means


@dataclass(frozen=True)
class EncodedModel:
    """A model of the first `width` features, with some of them target-encoded.

    An encoding's first mean takes the place of its code, and any others follow the features.
    """

    model: PluginModel | Trees
    width: int
    encodings: list[TargetEncoding]

    def view(self, X: Matrix) -> Floats:
        """The features as the inner model was fitted on them."""
        X = dense(X[:, : self.width])
        return _with(X, {encoding.at: encoding(X) for encoding in self.encodings})

    def predict(self, X: Matrix) -> Floats:
        return self.model.predict(self.view(X))

    def __getattr__(self, name: str) -> Any:
        """Pass on the optional members of a probability model, if the inner model has them."""
        if name not in ("predict_proba", "leaves", "leaf_sizes", "decide"):
            raise AttributeError(name)
        member = getattr(getattr(self.model, "model", self.model), name)
        return (lambda X, *more: member(self.view(X), *more)) if callable(member) else member


def fit(part: Configured, task: Task) -> Any:
    """Fit the plugin on the features that suit it. The model takes those of `task`."""
    if part.optional.wide or not task.data.spans_of("terms", "codes"):
        return part.plugin.fit(task)
    data = task.data.narrow
    width, encodings = data.X.shape[1], []
    if codes := data.spans_of("codes"):
        X = dense(data.X[task.rows])
        fitted = {span.start: _cross_fitted(task, X[:, span.start], span) for span in codes}
        encodings = [TargetEncoding(at, means) for at, (means, _) in fitted.items()]
        X = _with(X, {at: held_out for at, (_, held_out) in fitted.items()})
        data = Data(X, data.categorical, tuple(span for span in data.spans if span not in codes))
        task = replace(task, rows=np.arange(len(X)))
    model = part.plugin.fit(replace(task, data=data))
    if not isinstance(model, Trees):
        return EncodedModel(PluginModel(part.kind, part.name, model), width, encodings)
    return EncodedModel(model, width, encodings) if encodings else model  # trees read no further


def _with(X: Floats, means: dict[int, Floats]) -> Floats:
    """X with each encoded feature's `means` in place of its code."""
    if means:
        X = np.hstack([X, *(own[:, 1:] for own in means.values())])
        for at, own in means.items():
            X[:, at] = own[:, 0]
    return X


def _slots(codes: Floats, levels: int) -> Ints:
    """Each code's row in a table of means. A missing or unseen value gets the last."""
    return np.where(codes < levels, codes, levels).astype(np.int64)


def _cross_fitted(task: Task, codes: Floats, span: Span) -> tuple[Floats, Floats]:
    """Each value's mean targets; and for each row, those that the other folds give its value.

    A row's own target is never in its feature, so a learner cannot mistake it for a pattern.
    """
    targets = np.eye(task.n_classes)[task.y] if task.kind == "multiclass" else task.y[:, None]
    prior = np.average(targets, axis=0, weights=task.weights)
    slots = _slots(codes, span.levels)
    weights = np.where(slots < span.levels, task.weights, 0.0)
    residuals = targets - prior

    def totals(rows: Bools | slice) -> tuple[Floats, Floats]:
        def total(values: Floats) -> Floats:
            return np.asarray(np.bincount(slots[rows], weights[rows] * values, span.levels + 1))

        return total(np.ones(1))[:, None], np.column_stack([*map(total, residuals[rows].T)])

    mass, sums = totals(slice(None))
    smoothing = _smoothing(residuals, weights, sums, slots)
    distinct, copies = np.unique(task.rows, return_inverse=True)
    folds = (np.random.default_rng(task.seed).permutation(len(distinct)) % _CROSS_FITTING_FOLDS)[
        copies
    ]
    held_out = np.empty(targets.shape)
    for fold in range(_CROSS_FITTING_FOLDS):
        rows = folds == fold
        own_mass, own_sums = totals(rows)
        held_out[rows] = ((sums - own_sums) / (mass - own_mass + smoothing))[slots[rows]]
    # Rounding, so that no trace of the sums that were taken away is left to learn from.
    scale = np.abs(residuals).max() or 1.0
    means = sums / (mass + smoothing)
    return prior + means, prior + (held_out / scale).round(9) * scale


def _smoothing(residuals: Floats, weights: Floats, sums: Floats, slots: Ints) -> float:
    """The empirical Bayes smoothing: the variance within a value over that between values."""
    squares = (residuals**2).sum(axis=1)
    pairs = (np.bincount(slots, weights) ** 2).sum() - weights @ weights
    between = ((sums**2).sum() - weights**2 @ squares) / pairs if pairs > 1e-9 else 0.0
    if between <= 0:
        return _SMOOTHING_ROWS[1]
    return float(np.clip(np.average(squares, weights=weights) / between - 1, *_SMOOTHING_ROWS))
