"""The Bayes rule: estimate the probabilities, then take the decision of least expected cost."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from csframe.backends.estimator import ConfiguredEstimator
from csframe.backends.guard import GuardedBackend
from csframe.backends.models import PluginModel
from csframe.core.decisions import decide, expected_cost
from csframe.core.jit import Floats, Ints
from csframe.estimators.calibrated import fit_on, held_out_scores
from csframe.estimators.pooling import Pooled, calibrate
from csframe.methods.problem import Problem
from csframe.parallel.workers import Workers
from csframe.protocols import Model
from csframe.sampling.folds import Fold
from csframe.trees.flat import Matrix


@dataclass(frozen=True)
class BayesRule:
    """A decider over a probability model."""

    estimate: PluginModel

    def scores(self, X: Matrix, matrices: Floats | None) -> Floats:
        return -expected_cost(*self._operands(X, matrices))

    def decide(self, X: Matrix, matrices: Floats | None) -> Ints:
        if hasattr(self.estimate.model, "decide"):
            return np.asarray(self.estimate.model.decide(X, matrices))
        return decide(*self._operands(X, matrices))

    def _operands(self, X: Matrix, matrices: Floats | None) -> tuple[Floats, Floats]:
        probabilities = self.estimate.predict_proba(X)
        if matrices is None or matrices.shape[1:] != 2 * probabilities.shape[1:]:
            raise RuntimeError(
                f"the estimator {self.estimate.name!r} must give a column for each class"
            )
        return probabilities, matrices


@dataclass(frozen=True)
class Estimated:
    """The recipe for any probability estimator."""

    estimator: ConfiguredEstimator
    settings: dict[str, Any] = field(default_factory=dict)

    def train(self, workers: Workers[Problem], rows: Ints) -> BayesRule:
        return BayesRule(workers.map(self._fit, [rows])[0])

    def _fit(self, workers: Workers[Problem], rows: Ints) -> PluginModel:
        problem = workers.shared
        task = problem.task("multiclass", rows, problem.y[rows], 1.0, workers.cores)
        return self.estimator.fit(replace(task, weights=task.weights / task.weights.mean()))


@dataclass(frozen=True)
class Blend:
    """The recipe for backends whose calibration is already known from held-out rows."""

    learners: list[GuardedBackend]
    weights: Floats
    bias: Floats
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def calibrated(
        cls, problem: Problem, learners: list[GuardedBackend], scores: list[Floats], held: Ints
    ) -> tuple["Blend", Floats]:
        """The blend that fits the `scores` of the `held` rows best, and its losses on them."""
        weights, bias, probabilities = calibrate(scores, problem.y[held], problem.weights[held])
        matrices = problem.matrices_of(held)
        assert matrices is not None
        return cls(learners, weights, bias), problem.losses(held, decide(probabilities, matrices))

    def train(self, workers: Workers[Problem], rows: Ints) -> BayesRule:
        models = workers.map(partial(_fit_member, rows), self.learners, "Final fit")
        return BayesRule(
            PluginModel("estimator", "calibrated", Pooled(models, self.weights, self.bias))
        )


def _fit_member(rows: Ints, workers: Workers[Problem], learner: GuardedBackend) -> Model:
    return fit_on(learner, workers.shared.labels, rows, workers.cores)


def score_fold(workers: Workers[Problem], trial: tuple[GuardedBackend, Fold]) -> Floats:
    """A backend's raw scores on the rows that a fold holds out."""
    return held_out_scores(trial[0], workers.shared.labels, trial[1], workers.cores)
