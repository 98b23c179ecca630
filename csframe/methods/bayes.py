"""The trainer of `bayes`. It estimates class probabilities; `decisions` applies the rule."""

from dataclasses import replace
from typing import Any

from csframe.methods.backends.estimator import ConfiguredEstimator
from csframe.methods.backends.guard import GuardedBackend
from csframe.protocols.methods import Job, Problem, Recipe
from csframe.utils.errors import InputError

_MAX_ROWS_FOR_THREE_RECIPES = 3_000


class Bayes:
    """Fits the backend, whose logits the search then calibrates; or else a named `estimator`."""

    kind = "multiclass"
    monotone = True

    def __init__(self, estimator: ConfiguredEstimator | None = None, tune: bool = True) -> None:
        self.estimator, self.tune = estimator, tune
        self.gives = "logits" if estimator is None else "probabilities"

    def recipes(self, problem: Problem, backend: GuardedBackend) -> list[Recipe]:
        if problem.matrices is None:
            raise InputError(
                "bayes weighs the costs under every class, and (n, K) costs give only those under"
                " the true one. Give (n, K, K) costs, or use 'csovo', 'regression' or 'auto'"
            )
        if problem.monotone and self.estimator is not None:
            self.estimator.require_monotone()
        kind = "binary" if problem.n_classes == 2 else "multiclass"
        if not self.tune:
            return [Recipe()]
        if self.estimator is not None:
            return [Recipe(settings=candidate) for candidate in self.estimator.candidates(kind)]
        return [Recipe(candidate) for candidate in backend.candidates(kind)]

    def in_auto(self, problem: Problem, main: bool) -> int:
        return 3 if len(problem.y) <= _MAX_ROWS_FOR_THREE_RECIPES or problem.n_classes == 2 else 2

    def train(self, job: Job) -> Any:
        return job.map(self._fit, [job.problem.n_classes])[0]

    def _fit(self, job: Job, n_classes: int) -> Any:
        task = job.task("multiclass", job.rows, job.problem.y[job.rows], n_classes=n_classes)
        if self.estimator is None:
            return job.fit(task)
        task = replace(task, weights=task.weights / task.weights.mean())
        return self.estimator.using(job.settings).fit(task)
