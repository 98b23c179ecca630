"""A backend whose probabilities are calibrated on rows that it did not train on."""

from dataclasses import replace

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.methods.backends.guard import GuardedBackend
from csframe.methods.stacking import CalibratedEnsemble, calibrate
from csframe.protocols import Task
from csframe.utils import held_out
from csframe.utils.errors import whole_number
from csframe.utils.folds import stratified
from csframe.utils.held_out import HeldOut
from csframe.utils.workers import Workers

_MANY_ROWS = 50_000  # past this, one held-out fold has rows enough


class Calibrated:
    wide = True  # its backend is shown what suits it

    def __init__(self, backend: GuardedBackend, cv: int = 5) -> None:
        self.backend = backend
        self.cv = whole_number("cv", cv, least=2)

    def fit(self, task: Task) -> CalibratedEnsemble:
        self.backend.require("multiclass", task.n_classes, "the estimator 'calibrated'")
        splits = stratified(task.y, self.cv, task.seed)[: 1 if len(task.y) > _MANY_ROWS else None]
        rounds = list(held_out.rounds(task.y, task.weights, splits, task.seed, len(task.y)))
        if not rounds:
            return CalibratedEnsemble(
                [self.backend.fit(task)], np.ones(1), np.zeros(task.n_classes)
            )
        scores = Workers(task, task.threads).map(self._scores, rounds)
        held = sum((held for _, held in rounds), HeldOut.none())
        weights, bias, _ = calibrate([np.concatenate(scores)], task.y[held.rows], held.weights)
        return CalibratedEnsemble([self.backend.fit(task)], weights, bias)

    def _scores(self, workers: Workers[Task], fold: tuple[Ints, HeldOut]) -> Floats:
        task, (train, held) = workers.shared, fold
        rows, y, weights = task.rows[train], task.y[train], task.weights[train]
        own = replace(task, rows=rows, y=y, weights=weights, threads=workers.cores)
        return self.backend.fit(own).predict(task.data.X[task.rows[held.shown]])
