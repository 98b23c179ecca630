"""The base class of the reductions, which handles dominated actions and prohibitive costs.

A learner that is given a cost of 1e9 beside costs of 1 sees nothing but the large one. So dominated
actions are left out, and a prohibitive cost is lowered to one that can be learned, provided that
the model then makes no such mistake on held-out rows. If it does, the action is never taken.
"""

from abc import ABC, abstractmethod
from dataclasses import replace

import numpy as np

from csframe.core.jit import Bools, Floats, Ints
from csframe.core.trees import Trees
from csframe.methods import rare
from csframe.methods.backends.models import CERTAIN, AllClassesModel
from csframe.methods.regrets import largest_ordinary, undominated
from csframe.protocols.methods import Job, Problem
from csframe.protocols.tasks import Model, Task
from csframe.utils.folds import stratified
from csframe.utils.workers import Workers

# What a prohibitive regret is lowered to, as multiples of the largest ordinary one, in order.
_CEILING_MULTIPLES = 4.0, 40.0
_CHECK_FOLDS = 4
_MIN_RISKY_RECALL = 0.8


class Reduction(ABC):
    """A method that turns costs into weighted tasks for the backend. A subclass defines `learn`."""

    def __init__(self, sample: bool = True) -> None:
        self.sample = sample

    def in_auto(self, problem: Problem, main: bool) -> int:
        return 0

    def train(self, job: Job) -> Model:
        regrets = self.regrets(job.problem)
        actions = undominated(regrets)
        ordinary = largest_ordinary(regrets, actions)
        if ordinary is None:
            return self.learn_among(job, actions)
        for ceiling in np.multiply(_CEILING_MULTIPLES, ordinary).tolist():
            if self._separates(job, actions, ceiling, regrets > ordinary):
                return self.learn_among(job, actions, ceiling)
        # Only an action that is never prohibitive is sure to be safe in the others' place.
        safe = actions[regrets[:, actions].max(axis=0) <= ordinary]
        return self.learn_among(job, safe if len(safe) else actions)

    @abstractmethod
    def learn(self, job: Job) -> Model:
        """The method itself: a model with a score for each of the job's actions, two at least."""

    def regrets(self, problem: Problem) -> Floats:
        """The (n, A) regrets that the method learns from."""
        return problem.regrets

    def learn_among(self, job: Job, actions: Ints, ceiling: float = np.inf) -> Model:
        """A model that takes only `actions`, learned on regrets that are capped at `ceiling`."""
        problem = job.problem
        if len(actions) == problem.n_actions and ceiling == np.inf:
            return self.learn(job)
        if len(actions) == 1:
            return self.widen(None, actions, problem.n_actions)
        regrets = np.minimum(self.regrets(problem)[:, actions], ceiling, order="C")
        regrets -= regrets.min(axis=1, keepdims=True)
        regrets /= regrets.max() or 1.0
        narrowed = replace(problem, regrets=regrets, unit=1.0, matrices=None, by_class=False)
        with Workers(narrowed, job._workers.cores) as workers:
            model = self.learn(replace(job, _workers=workers))
        return self.widen(model, actions, problem.n_actions)

    def widen(self, model: Model | None, actions: Ints, n_actions: int) -> Model:
        """Extend a model of some `actions` to them all. `model` is None if there is just one."""
        if model is None:
            return Trees.constant(CERTAIN * (np.arange(n_actions) == actions[0]))
        return model if len(actions) == n_actions else AllClassesModel(model, actions, n_actions)

    def decisions(self, output: Floats) -> Ints:
        """The action for each row, from the model's output."""
        return np.asarray(output.argmax(axis=1))

    def fit_task(self, job: Job, task: Task) -> Model:
        """Fit the backend, with undersampling for a very rare class if `sample` allows it."""
        return rare.fit(job, task) if self.sample else job.fit(task)

    def _separates(self, job: Job, actions: Ints, ceiling: float, prohibitive: Bools) -> bool:
        """Whether, under that ceiling, cross-validation finds no prohibitive mistake.

        The risky actions must also get most of the rows for which they are the cheapest. A model
        that merely takes them seldom has not shown that it knows when they are safe.
        """
        problem, made = job.problem, np.full(len(job.rows), -1)
        for train, test in stratified(problem.y[job.rows], _CHECK_FOLDS, problem.seed):
            model = self.learn_among(replace(job, rows=job.rows[train]), actions, ceiling)
            made[test] = self.decisions(model.predict(problem.data.X[job.rows[test]]))
            if prohibitive[job.rows[test], made[test]].any():
                return False
        best = self.regrets(problem)[job.rows].argmin(axis=1)
        risky = np.isin(best, np.flatnonzero(prohibitive.any(axis=0)))
        return bool((made == best)[risky].sum() >= _MIN_RISKY_RECALL * risky.sum())
