"""The model that a labeling run exports, for which there is time to try an ensemble.

The learner's estimator is made for few labels and quick refits. On many labels, logistic
regression or boosting may add to it, and rows that are held out say whether they do.
"""

from dataclasses import dataclass, replace

import numpy as np

from csframe.active.run import LabelingRun
from csframe.core.decisions import expected_cost, paid
from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.methods.backends.estimator import ConfiguredEstimator
from csframe.methods.backends.guard import GuardedBackend
from csframe.methods.stacking import CalibratedEnsemble, calibrate
from csframe.protocols import Model, Space, Task
from csframe.protocols.plugin_model import PluginModel
from csframe.utils.folds import stratified

MIN_LABELS = 300
"""Fewer cannot tell two good models apart."""

_FOLDS = 5
_ENOUGH_HELD_OUT = 3_000
# Prefer the ensemble unless the single model is cheaper by this many standard errors. Actively
# chosen rows are unusually hard, so they understate the ensemble's benefit.
_SELECTION_MARGIN = 1.0


@dataclass(frozen=True)
class LogProbabilities:
    """A probability model, as a member of an ensemble."""

    model: PluginModel

    def predict(self, X: Matrix) -> Floats:
        logs: Floats = np.log(np.maximum(self.model.predict_proba(X), 1e-300))
        return logs


def final_model(run: LabelingRun) -> PluginModel:
    """The run's model, or its ensemble with other learners if held-out labels find that cheaper."""
    rows, y = run.aggregation.rows, run.aggregation.y
    return best_model(run.estimator(), run.model(), run.task(rows, y), run.pool.matrices(rows))


def best_model(
    estimator: ConfiguredEstimator, fitted: PluginModel, task: Task, matrices: Floats
) -> PluginModel:
    """An ensemble of backends with `fitted`, which the estimator made of the task, or that alone.

    `matrices` are the costs of the task's rows.
    """
    if len(task.y) < MIN_LABELS or len(np.unique(task.y)) < 2:
        return fitted
    names = ["logistic", "lightgbm"] if Space.of(task.data).has_table else ["logistic"]
    backends = [GuardedBackend.of(name, None) for name in names]

    folds = stratified(task.y, _FOLDS, task.seed)
    folds = folds[: -(-_ENOUGH_HELD_OUT // len(folds[0][1]))]
    by_fold = []
    for train, test in folds:
        own = replace(task, rows=task.rows[train], y=task.y[train], weights=task.weights[train])
        members = _members(estimator.fit(own), backends, own)
        by_fold.append([member.predict(task.data.X[task.rows[test]]) for member in members])
    scores = [np.concatenate(own) for own in zip(*by_fold, strict=True)]
    held = np.concatenate([test for _, test in folds])
    y, matrices = task.y[held], matrices[held] if len(matrices) > 1 else matrices
    weights, bias, pooled = calibrate(scores, y, task.weights[held])

    saving = _paid(np.exp(scores[0]), y, matrices) - _paid(pooled, y, matrices)
    if saving.mean() <= -_SELECTION_MARGIN * saving.std() / len(saving) ** 0.5:
        return fitted
    pool = CalibratedEnsemble(_members(fitted, backends, task), weights, bias)
    return PluginModel("estimator", "calibrated", pool)


def _members(fitted: PluginModel, backends: list[GuardedBackend], task: Task) -> list[Model]:
    return [LogProbabilities(fitted), *(backend.fit(task) for backend in backends)]


def _paid(probabilities: Floats, y: Ints, matrices: Floats) -> Floats:
    """What the Bayes decision costs on each row."""
    return paid(matrices, expected_cost(probabilities, matrices).argmin(axis=1), y)
