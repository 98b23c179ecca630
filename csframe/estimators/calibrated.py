"""A backend whose probabilities are calibrated on rows that it did not train on."""

from dataclasses import replace

import numpy as np

from csframe.backends.guard import GuardedBackend
from csframe.checks.errors import whole_number
from csframe.core.jit import Floats, Ints
from csframe.estimators.pooling import Pooled, calibrate
from csframe.parallel.workers import Workers
from csframe.protocols import Model, Task
from csframe.sampling import folds

_MANY_ROWS = 50_000  # past this, one held-out fold has rows enough


class Calibrated:
    def __init__(self, backend: GuardedBackend, cv: int = 5) -> None:
        self.learner = backend
        self.cv = whole_number("cv", cv, least=2)

    def folds(self, task: Task) -> list[folds.Fold]:
        splits = folds.stratified(task.y, self.cv, task.seed)
        return splits[:1] if len(task.y) > _MANY_ROWS else splits

    def fit(self, task: Task) -> Pooled:
        self.learner.require("multiclass", task.n_classes, "the estimator 'calibrated'")
        splits = self.folds(task)
        if not splits:
            return Pooled([self.learner.fit(task)], np.ones(1), np.zeros(task.n_classes))
        scores = Workers(task, task.threads).map(
            lambda workers, fold: held_out_scores(self.learner, task, fold, workers.cores), splits
        )
        held = np.concatenate([test for _, test in splits])
        weights, bias, _ = calibrate([np.concatenate(scores)], task.y[held], task.weights[held])
        return Pooled([self.learner.fit(task)], weights, bias)


def fit_on(learner: GuardedBackend, task: Task, at: Ints, threads: int) -> Model:
    """Fit on the task's rows at the positions `at`."""
    rows, y, weights = task.rows[at], task.y[at], task.weights[at]
    return learner.fit(replace(task, rows=rows, y=y, weights=weights, threads=threads))


def held_out_scores(learner: GuardedBackend, task: Task, fold: folds.Fold, threads: int) -> Floats:
    train, test = fold
    return fit_on(learner, task, train, threads).predict(task.data.X[task.rows[test]])
