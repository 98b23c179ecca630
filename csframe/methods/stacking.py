"""Calibration and stacking: turn the scores of one or more models into probabilities.

The ensemble is a logarithmic opinion pool, fitted by log loss on out-of-fold scores. With one model
it is temperature scaling with a bias for each class.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.protocols import Model, Task
from csframe.utils.held_out import HeldOut
from csframe.utils.workers import Workers

LOWEST = -20.0
"""The floor under a member's log-probabilities, so that no one member can rule a class out."""

# L2 penalties, in rows' worth of log loss. They matter only where the rows say little.
_WEIGHT_PENALTY = 0.5
_BIAS_PENALTY = 2.0
_MAX_START_SCALE = 10.0
_MIN_LONE_WEIGHT = 0.05  # at 0, a class that the model never saw would become likely
# NumPy reduces short rows far quicker in column order. Longer ones it would add in another order.
_MAX_CLASSES_BY_COLUMN = 7


def softmax(scores: Floats) -> Floats:
    """The softmax of each row. SciPy's is not used, so that predicting need not import SciPy."""
    odds: Floats = np.exp(scores - scores.max(axis=-1, keepdims=True))
    odds /= odds.sum(axis=-1, keepdims=True)
    return odds


@dataclass(frozen=True)
class CalibratedEnsemble:
    """The model softmax(`bias` + the sum of the members' log-probabilities times `weights`)."""

    models: list[Model]
    weights: Floats
    bias: Floats

    def predict_proba(self, X: Matrix) -> Floats:
        return _combine([model.predict(X) for model in self.models], self.weights, self.bias)


class Calibration(NamedTuple):
    """The parameters of a `CalibratedEnsemble`, and its probabilities on the rows that set them."""

    weights: Floats
    bias: Floats
    probabilities: Floats


@dataclass(frozen=True)
class OutOfFold:
    """The result of stacking: each member's `scores` on the held-out `rows`, and their calibration.

    `rows` are positions among the task's rows.
    """

    rows: Ints
    scores: list[Floats]
    calibration: Calibration

    def ensemble(self, models: list[Model]) -> CalibratedEnsemble:
        """The calibrated ensemble of the same members, refitted on all the rows."""
        return CalibratedEnsemble(models, self.calibration.weights, self.calibration.bias)


def stack_out_of_fold(
    fit_members: Callable[[Task], list[Model]], task: Task, folds: Sequence[tuple[Ints, HeldOut]]
) -> OutOfFold:
    """Fit the members on each fold of a multiclass task, and calibrate on their held-out scores.

    A fold is its training rows and its held-out rows, as positions among the task's rows.
    """
    by_fold = Workers(task, task.threads).map(partial(_held_out_scores, fit_members), folds)
    scores = [np.concatenate(member) for member in zip(*by_fold, strict=True)]
    held = sum((held for _, held in folds), HeldOut.none())
    return OutOfFold(held.rows, scores, calibrate(scores, task.y[held.rows], held.weights))


def calibrate(scores: Sequence[Floats], y: Ints, row_weights: Floats) -> Calibration:
    """Fit the members' weights, none negative, and the classes' bias to held-out `scores`."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    n_models, n_classes = len(scores), scores[0].shape[1]
    weights, bias = np.full(n_models, 1 / n_models), np.zeros(n_classes)
    if not row_weights.any():
        return Calibration(weights, bias, _combine(scores, weights, bias))
    # As (members, classes, rows), since NumPy is slow to reduce a short last axis.
    logs = np.maximum(log_softmax(np.transpose(scores, (0, 2, 1)).copy(), axis=1), LOWEST)
    # Strong regularisation makes logits too small. Scale the starting weights up, at most tenfold,
    # and penalise the distance from there.
    spread = (logs - logs.mean(axis=1, keepdims=True)).std(axis=2).max()
    scale = 1 / np.clip(2 * spread, 1 / _MAX_START_SCALE, 1)
    start = np.concatenate([weights * scale, bias])
    share, rows = row_weights / row_weights.mean(), np.arange(len(y))
    penalty = np.repeat([_WEIGHT_PENALTY / scale**2, _BIAS_PENALTY], [n_models, n_classes])

    def loss(theta: Floats) -> tuple[float, Floats]:
        total = np.einsum("m,mkn->kn", theta[:n_models], logs) + theta[n_models:, None]
        log_p = log_softmax(total, axis=0)
        slope = np.exp(log_p)
        slope[y, rows] -= 1
        slope *= share
        gradient = np.concatenate([np.einsum("mkn,kn->m", logs, slope), slope.sum(axis=1)])
        drift = theta - start
        return penalty @ drift**2 / 2 - (share * log_p[y, rows]).sum(), gradient + penalty * drift

    lowest_weight = 0.0 if n_models > 1 else _MIN_LONE_WEIGHT
    bounds = [(lowest_weight, None)] * n_models + [(None, None)] * n_classes
    theta = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    weights, bias = theta[:n_models], theta[n_models:]
    return Calibration(weights, bias, _combine(scores, weights, bias))


def _combine(scores: Sequence[Floats], weights: Floats, bias: Floats) -> Floats:
    if len(bias) <= _MAX_CLASSES_BY_COLUMN:
        scores = [np.asfortranarray(member) for member in scores]
    total = bias
    for member, weight in zip(scores, weights, strict=True):
        total = total + weight * np.log(np.maximum(softmax(member), np.exp(LOWEST)))
    return np.ascontiguousarray(softmax(total))


def _held_out_scores(
    fit_members: Callable[[Task], list[Model]], workers: Workers[Task], fold: tuple[Ints, HeldOut]
) -> list[Floats]:
    task, (train, held) = workers.shared, fold
    rows, y, weights = task.rows[train], task.y[train], task.weights[train]
    members = fit_members(replace(task, rows=rows, y=y, weights=weights, threads=workers.cores))
    return [member.predict(task.data.X[task.rows[held.shown]]) for member in members]
