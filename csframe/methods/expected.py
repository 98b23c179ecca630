"""The Bayes rule: estimate the probabilities, then take the decision of least expected cost."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from csframe.backends import Learner, Plugged, Prober
from csframe.core.decisions import decide, expected_cost
from csframe.core.jit import Floats, Ints
from csframe.estimators.calibrated import fit_on, held_out_scores
from csframe.estimators.pooling import Pooled, calibrate
from csframe.folds import Fold
from csframe.methods.problem import Problem
from csframe.parallel import Workers
from csframe.protocols import Model
from csframe.trees import Matrix


@dataclass(frozen=True)
class BayesRule:
    """A decider over a probability model."""

    estimate: Plugged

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

    prober: Prober
    settings: dict[str, Any] = field(default_factory=dict)

    def train(self, workers: Workers[Problem], rows: Ints) -> BayesRule:
        return BayesRule(workers.map(self._fit, [rows])[0])

    def _fit(self, workers: Workers[Problem], rows: Ints) -> Plugged:
        problem = workers.shared
        task = problem.task("multiclass", rows, problem.y[rows], 1.0, workers.cores)
        return self.prober.fit(replace(task, weights=task.weights / task.weights.mean()))


@dataclass(frozen=True)
class Blend:
    """The recipe for backends whose calibration is already known from held-out rows."""

    learners: list[Learner]
    weights: Floats
    bias: Floats
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def calibrated(
        cls, problem: Problem, learners: list[Learner], scores: list[Floats], held: Ints
    ) -> tuple["Blend", Floats]:
        """The blend that fits the `scores` of the `held` rows best, and its losses on them."""
        weights, bias, probabilities = calibrate(scores, problem.y[held], problem.weights[held])
        matrices = problem.matrices_of(held)
        assert matrices is not None
        return cls(learners, weights, bias), problem.losses(held, decide(probabilities, matrices))

    def train(self, workers: Workers[Problem], rows: Ints) -> BayesRule:
        models = workers.map(partial(_fit_member, rows), self.learners, "Final fit")
        return BayesRule(
            Plugged("estimator", "calibrated", Pooled(models, self.weights, self.bias))
        )


def _fit_member(rows: Ints, workers: Workers[Problem], learner: Learner) -> Model:
    return fit_on(learner, workers.shared.labels, rows, workers.cores)


def score_fold(workers: Workers[Problem], trial: tuple[Learner, Fold]) -> Floats:
    """A backend's raw scores on the rows that a fold holds out."""
    return held_out_scores(trial[0], workers.shared.labels, trial[1], workers.cores)
