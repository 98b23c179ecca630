"""Undersampling ensembles for extreme class imbalance, such as five frauds in 20,000 rows.

When a handful of rows carry much of the weight, a learner draws tight boxes around them, and the
next such row falls outside them all. Shown only a few of the other rows at a time, it must draw the
boundary midway. So it is fitted on several such samples, each weighted to stand for all the rows,
and the scores are averaged.
"""

from dataclasses import replace

import numpy as np

from csframe.core.jit import Bools
from csframe.core.pairs import thin
from csframe.methods.backends.models import mean
from csframe.protocols.methods import Job
from csframe.protocols.tasks import Model, Task
from csframe.utils.seeds import child_seed

_MAX_RARE_ROWS = 25
_MIN_RARE_WEIGHT_SHARE = 0.1
_OTHER_ROWS_PER_RARE = 8
_MIN_UNDERSAMPLING_FACTOR = 10  # with less, there is nothing to gain
_N_SAMPLES = 8


def fit(job: Job, task: Task) -> Model:
    """`job.fit(task)`, or an undersampling ensemble if the task calls for one."""
    rare = _rare_rows(task)
    if rare is None:
        return job.fit(task)
    models = []
    for draw in range(_N_SAMPLES):
        seed, weights = child_seed(task.seed, draw), task.weights.copy()
        uniform = np.random.default_rng(seed).random(np.count_nonzero(~rare))
        weights[~rare] = thin(weights[~rare], _OTHER_ROWS_PER_RARE * int(rare.sum()), uniform)
        models.append(job.fit(replace(task, weights=weights, seed=seed)))
    return mean(models)


def _rare_rows(task: Task) -> Bools | None:
    """The handful of rows that carry much of the task's weight, or None if there is none."""
    live, stakes = task.weights > 0, task.weights
    if np.count_nonzero(live) < _OTHER_ROWS_PER_RARE * _MIN_UNDERSAMPLING_FACTOR:
        return None
    if task.kind == "regression":
        stakes = stakes * np.abs(task.y)
        rare = live & (task.y > 10 * np.average(task.y, weights=task.weights))
    elif task.n_classes == 2:
        rare = live & (task.y == (task.y[live].mean() < 0.5))
    else:
        return None
    count = np.count_nonzero(rare)
    scarce = (
        0
        < count
        <= min(
            _MAX_RARE_ROWS,
            np.count_nonzero(live) / (_OTHER_ROWS_PER_RARE * _MIN_UNDERSAMPLING_FACTOR),
        )
    )
    return rare if scarce and stakes[rare].sum() >= _MIN_RARE_WEIGHT_SHARE * stakes.sum() else None
