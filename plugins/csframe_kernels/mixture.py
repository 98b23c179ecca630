"""Fit the weights of the blend's mixture to out-of-fold probabilities (stacking).

Actively chosen rows are unusually hard, so cross-validation on them is biased. Weights on logits, a
temperature or intercepts that are fitted there can ruin the model on all the easy rows. So the
components are averaged as probabilities, and only their weights are fitted: a label moves those by
at most one count, and the result never leaves the range of the components.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from csframe.protocols import Task
from csframe_kernels.algebra import subtask, targets_of
from csframe_kernels.arrays import Floats
from csframe_kernels.table import TableModel, mixed

PRIOR_WEIGHTS = np.array([0.5, 0.3, 0.15, 0.05])
_PRIOR_LABELS = 6.0  # the strength of the Dirichlet prior, as a number of labels
_EM_STEPS = 30
_FOLDS = 4
_TREES_PER_FOLD = 30
_MIN_LABELS = 8
_MAX_LABELS = 2_000  # with more, a sample of this many is cross-validated


@dataclass(frozen=True)
class Mixture:
    """The `weights` fitted to `task`, and its rows' out-of-fold probabilities if all have one."""

    task: Task
    weights: Floats
    held_out: Floats | None = None

    @classmethod
    def fit(cls, task: Task) -> Self:
        distinct, inverse = np.unique(task.rows, return_inverse=True)
        if len(distinct) < _MIN_LABELS:
            return cls(task, PRIOR_WEIGHTS)
        # A row that is repeated stays within one fold.
        place = np.random.default_rng(task.seed).permutation(len(distinct))[inverse]
        sample, fold = subtask(task, np.flatnonzero(place < _MAX_LABELS)), place % _FOLDS
        fold = fold[place < _MAX_LABELS]
        estimates = np.empty((len(PRIOR_WEIGHTS), len(fold), task.n_classes))
        for k in range(_FOLDS):
            model = TableModel.fit(subtask(sample, np.flatnonzero(fold != k)), _TREES_PER_FOLD)
            estimates[:, fold == k] = model.estimates(task.data.X[sample.rows[fold == k]])
        weights = mixture_weights(estimates, targets_of(sample) * sample.weights[:, None])
        is_whole = len(fold) == len(task.rows)
        return cls(task, weights, mixed(weights, estimates) if is_whole else None)


def mixture_weights(estimates: Floats, counts: Floats) -> Floats:
    """The weights of greatest posterior probability, by expectation-maximisation.

    `estimates` is (components, rows, classes), and `counts` the weight of each row in each class.
    """
    observed = counts > 0
    likelihoods, counts, weights = estimates[:, observed], counts[observed], PRIOR_WEIGHTS
    for _ in range(_EM_STEPS):
        joint = weights[:, None] * likelihoods
        totals = (joint / joint.sum(axis=0)) @ counts + _PRIOR_LABELS * PRIOR_WEIGHTS
        weights = totals / totals.sum()
    return weights
