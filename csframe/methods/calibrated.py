"""The probability estimator `calibrated`."""

import numpy as np

from csframe.methods.backends.guard import GuardedBackend
from csframe.methods.stacking import CalibratedEnsemble, stack_out_of_fold
from csframe.protocols import Model, Task
from csframe.utils import held_out
from csframe.utils.errors import whole_number
from csframe.utils.folds import stratified

_MAX_ROWS_FOR_ALL_FOLDS = 50_000  # past this, one held-out fold has enough rows


class Calibrated:
    """A backend with temperature scaling, fitted on the held-out rows of `cv` folds."""

    wide = True  # the features are narrowed later, if the backend needs that

    def __init__(self, backend: GuardedBackend, cv: int = 5) -> None:
        self.backend = backend
        self.cv = whole_number("cv", cv, least=2)

    def fit(self, task: Task) -> CalibratedEnsemble:
        self.backend.require("multiclass", task.n_classes, "the estimator 'calibrated'")
        splits = stratified(task.y, self.cv, task.seed)
        if len(task.y) > _MAX_ROWS_FOR_ALL_FOLDS:
            splits = splits[:1]
        folds = list(held_out.rounds(task.y, task.weights, splits, task.seed, len(task.y)))
        if not folds:
            return CalibratedEnsemble(self._members(task), np.ones(1), np.zeros(task.n_classes))
        return stack_out_of_fold(self._members, task, folds).ensemble(self._members(task))

    def _members(self, task: Task) -> list[Model]:
        return [self.backend.fit(task)]
