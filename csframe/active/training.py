"""Fit an active learner's probability estimator."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.methods.backends.estimator import ConfiguredEstimator
from csframe.protocols import Data, Space, Task
from csframe.protocols.adapters import EstimatorAdapter, ModelAdapter
from csframe.protocols.plugin_model import PluginModel
from csframe.utils.blocks import in_blocks
from csframe.utils.cores import cores_for
from csframe.utils.workers import Workers

MAX_LEAVE_ONE_OUT_ROWS = 4_000
"""With more labels, held-out scores come from folds, and cost several fits."""

_MAX_LABELS_ON_ONE_THREAD = 100
_MIN_SOFT_LABEL_SHARE = 0.05  # a less likely class gets no copy of the row
_FOLDS = 3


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
    """Fit the estimator from scratch, on the task's soft labels if it has any."""
    if task.targets is not None and not EstimatorAdapter.of(estimator.plugin).soft_labels:
        task = _as_weighted_copies(task, task.targets)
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
    if (update := plugin.update) is None or not plugin.wide or task.targets is not None:
        return fit(estimator, task, n_jobs)
    last = previous.model if previous and previous.name == estimator.name else None
    if isinstance(last, UniformModel):
        last = None

    def learn(own: Task) -> PluginModel:
        return PluginModel("estimator", estimator.name, update(last, own))

    return _fit_with(learn, estimator.name, subset(task, order), n_jobs)


def held_out(estimator: ConfiguredEstimator, task: Task, n_jobs: int | None) -> Floats:
    """Each row's class probabilities by a model that was not trained on its label.

    They are the estimator's own leave-one-out scores if it has them, and else cross-validated.
    """
    if EstimatorAdapter.of(estimator.plugin).soft_labels and len(task.y) <= MAX_LEAVE_ONE_OUT_ROWS:
        own = ModelAdapter.of(fit(estimator, task, n_jobs).model).held_out
        if own is not None:
            return own
    fold = np.random.default_rng(task.seed).permutation(len(task.y)) % _FOLDS
    result = np.empty((len(task.y), task.n_classes))
    for test in (fold == k for k in np.unique(fold)):
        model = fit(estimator, subset(task, np.flatnonzero(~test)), n_jobs)
        result[test] = probabilities(model, task.data, task.rows[test], task.n_classes)
    return result


def probabilities(model: PluginModel, data: Data, rows: Ints, n_classes: int) -> Floats:
    """The model's class probabilities for those rows of `data`."""
    if len(rows) == 0:
        return np.empty((0, n_classes))
    predict_rows = ModelAdapter.of(model.model).predict_rows

    def block(at: slice) -> Floats:
        if predict_rows:
            return predict_rows(data, rows[at])
        return model.predict_proba(data.X[rows[at]])

    return in_blocks(block, len(rows), n_classes, None)


def subset(task: Task, at: Ints) -> Task:
    """The task with only the rows at those positions, in that order."""
    targets = None if task.targets is None else task.targets[at]
    return replace(
        task, rows=task.rows[at], y=task.y[at], weights=task.weights[at], targets=targets
    )


def _as_weighted_copies(task: Task, targets: Floats) -> Task:
    """Soft labels for any estimator: a copy of the row for each likely class, with its weight."""
    likely = targets >= np.minimum(targets.max(axis=1, keepdims=True), _MIN_SOFT_LABEL_SHARE)
    at, y = np.nonzero(likely)
    weights = task.weights[at] * targets[at, y]
    weights /= weights.mean() if len(weights) else 1.0
    return replace(task, rows=task.rows[at], y=y, weights=weights, targets=None)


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
