"""Fit an active learner's probability estimator."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.methods.backends.estimator import ConfiguredEstimator
from csframe.protocols import Data, Space, Task
from csframe.protocols.adapters import EstimatorAdapter
from csframe.protocols.plugin_model import PluginModel
from csframe.utils.cores import cores_for
from csframe.utils.workers import Workers

_MAX_LABELS_ON_ONE_THREAD = 100


@dataclass(frozen=True)
class UniformModel:
    """The model before there is anything to learn: every class is as likely as any other."""

    n_classes: int

    def predict_proba(self, X: Matrix) -> Floats:
        return np.ones((X.shape[0], self.n_classes)) / self.n_classes


def default_estimator(data: Data) -> str:
    """`blend` if there are plain columns, for which it has trees, and otherwise `kernel`."""
    return "blend" if Space.of(data).has_table else "kernel"


def fit(estimator: ConfiguredEstimator, task: Task, n_jobs: int | None) -> PluginModel:
    """Fit the estimator from scratch."""
    return _fit_with(estimator.fit, estimator.name, task, n_jobs)


def refit(
    estimator: ConfiguredEstimator,
    task: Task,
    n_jobs: int | None,
    previous: PluginModel | None,
    order: Ints,
) -> PluginModel:
    """Fit the estimator, building on the `previous` model if the estimator has `update`.

    `order` lists the task's rows, by position, in the order in which they were labeled.
    """
    # `update` is handed the features as they are, so the estimator must also read wide data.
    plugin = EstimatorAdapter.of(estimator.plugin)
    if (update := plugin.update) is None or not plugin.wide:
        return fit(estimator, task, n_jobs)
    last = previous.model if previous and previous.name == estimator.name else None
    if isinstance(last, UniformModel):
        last = None

    def learn(own: Task) -> PluginModel:
        return PluginModel("estimator", estimator.name, update(last, own))

    task = replace(task, rows=task.rows[order], y=task.y[order], weights=task.weights[order])
    return _fit_with(learn, estimator.name, task, n_jobs)


def _fit_with(
    learn: Callable[[Task], PluginModel], name: str, task: Task, n_jobs: int | None
) -> PluginModel:
    if len(task.rows) == 0 or task.n_classes < 2:
        return PluginModel("estimator", name, UniformModel(task.n_classes))

    def work(workers: Workers[None], _: int) -> PluginModel:
        return learn(replace(task, threads=workers.cores))

    # Threads pay only on many rows, and must then be started from a pool thread: see Workers.
    threads = cores_for(n_jobs) if len(task.rows) > _MAX_LABELS_ON_ONE_THREAD else 1
    return Workers(None, threads).map(work, [0])[0]
