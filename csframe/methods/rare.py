"""Tasks in which a handful of rows carry much of the weight, such as five frauds in 20,000.

A learner then draws tight boxes around that handful, and the next such row falls outside them all.
Shown only a few of the other rows at a time, it must draw the line midway. So it is fitted on
several such draws, each weighted to stand for all the rows, and the scores are averaged.
"""

from dataclasses import replace

import numpy as np

from csframe.core.jit import Bools
from csframe.core.pairs import thin
from csframe.methods.backends.models import mean
from csframe.protocols.methods import Job
from csframe.protocols.tasks import Model, Task
from csframe.utils.seeds import child_seed

_HANDFUL = 25
_LEAST_STAKE = 0.1  # of the task's, for the handful to matter
_OTHERS = 8  # rows drawn for each of the handful
_FEWEST_LEFT_OUT = 10  # times as many as are drawn, or there is nothing to gain
_DRAWS = 8


def fit(job: Job, task: Task) -> Model:
    """`job.fit`, on several draws where that is called for."""
    few = _handful(task)
    if few is None:
        return job.fit(task)
    models = []
    for draw in range(_DRAWS):
        seed, weights = child_seed(task.seed, draw), task.weights.copy()
        chances = np.random.default_rng(seed).random(np.count_nonzero(~few))
        weights[~few] = thin(weights[~few], _OTHERS * int(few.sum()), chances)
        models.append(job.fit(replace(task, weights=weights, seed=seed)))
    return mean(models)


def _handful(task: Task) -> Bools | None:
    live, stakes = task.weights > 0, task.weights
    if np.count_nonzero(live) < _OTHERS * _FEWEST_LEFT_OUT:
        return None
    if task.kind == "regression":
        stakes = stakes * np.abs(task.y)
        few = live & (task.y > 10 * np.average(task.y, weights=task.weights))
    elif task.n_classes == 2:
        few = live & (task.y == (task.y[live].mean() < 0.5))
    else:
        return None
    count = np.count_nonzero(few)
    scarce = 0 < count <= min(_HANDFUL, np.count_nonzero(live) / (_OTHERS * _FEWEST_LEFT_OUT))
    return few if scarce and stakes[few].sum() >= _LEAST_STAKE * stakes.sum() else None
