"""A regression of each action's cost."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from csframe.backends.models import panel
from csframe.core.jit import Floats
from csframe.methods.reduction import Reduction
from csframe.protocols.methods import Job, Problem
from csframe.protocols.tasks import Model, State
from csframe.trees.flat import Matrix


@dataclass(frozen=True)
class Costs:
    """`scale` times the sum of each action's regret and the `floor` that all of them share."""

    regrets: Model
    floor: Model
    scale: float

    def predict(self, X: Matrix) -> Floats:
        costs: Floats = (self.regrets.predict(X) + self.floor.predict(X)[:, None]) * self.scale
        return costs

    def state(self) -> State:
        return dict(vars(self))


class Regression(Reduction):
    kind = "regression"
    gives = "costs"

    def in_auto(self, problem: Problem, main: bool) -> int:
        return 3 if problem.matrices is None else int(main)

    def train(self, job: Job) -> Costs:
        """Regrets are learned apart from the floor, whose noise would sway the decisions."""
        problem = job.problem
        mean = float(problem.regrets[job.rows].mean(dtype=np.float64)) or 1.0
        *regrets, floor = job.map(partial(self._fit_column, mean), range(problem.n_actions + 1))
        return Costs(panel(regrets), floor, mean * problem.unit)

    def restore(self, state: State) -> Costs:
        return Costs(**state)

    def _fit_column(self, mean: float, job: Job, k: int) -> Model:
        problem, rows = job.problem, job.rows
        if k == problem.n_actions:
            return job.fit(job.task("regression", rows, problem.floor[rows] / problem.unit / mean))
        target = problem.regrets[rows, k].astype(np.float64) / mean
        return self.fit(job, job.task("regression", rows, target, key=[k]))
