"""A regression of each action's cost."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix, Trees
from csframe.methods.backends.models import column_stack
from csframe.methods.reduction import Reduction
from csframe.methods.regrets import PROHIBITIVE_RATIO
from csframe.protocols.methods import Job, Problem
from csframe.protocols.tasks import Model, State


@dataclass(frozen=True)
class Costs:
    """A fitted regression. A cost is `scale` times the action's regret plus the row's `floor`.

    `prohibitive`, (2, A), has a threshold and a value for each action whose costs were capped for
    training. A regret that is predicted above the threshold is replaced by the value.
    """

    regrets: Model
    floor: Model
    scale: float
    prohibitive: Floats | None = None

    def predict(self, X: Matrix) -> Floats:
        regrets = self.regrets.predict(X)
        if self.prohibitive is not None:
            threshold, value = self.prohibitive
            regrets = np.where(regrets > threshold, value, regrets)
        costs: Floats = (regrets + self.floor.predict(X)[:, None]) * self.scale
        return costs

    def state(self) -> State:
        return dict(vars(self))


class Regression(Reduction):
    """Fits a regressor for each action's regret, and one for the row's lowest cost."""

    kind = "regression"
    gives = "costs"

    def in_auto(self, problem: Problem, main: bool) -> int:
        """It enters only in place of the Bayes rule, which (n, A) costs rule out."""
        return 3 if problem.matrices is None else 0

    def learn(self, job: Job) -> Costs:
        return self.learn_among(job, np.arange(job.problem.n_actions))

    def learn_among(self, job: Job, actions: Ints, ceiling: float = np.inf) -> Costs:
        """Regrets are learned apart from the floor, whose noise would sway the decisions.

        The other actions get costs too, since a capacity may leave a row no better one.
        """
        problem, regrets = job.problem, job.problem.regrets[job.rows]
        mean = float(np.minimum(regrets[:, actions], ceiling).mean(dtype=np.float64)) or 1.0
        fit_column = partial(self._fit_column, mean, actions, ceiling)
        *columns, floor = job.map(fit_column, range(problem.n_actions + 1))
        lowered = np.isin(np.arange(problem.n_actions), actions) & (regrets.max(axis=0) > ceiling)
        limits = np.stack([np.where(lowered, ceiling / 2, np.inf), regrets.max(axis=0)]) / mean
        return Costs(
            column_stack(columns), floor, mean * problem.unit, limits if lowered.any() else None
        )

    def decisions(self, output: Floats) -> Ints:
        return np.asarray(output.argmin(axis=1))

    def restore(self, state: State) -> Costs:
        return Costs(**state)

    def _fit_column(self, mean: float, actions: Ints, ceiling: float, job: Job, k: int) -> Model:
        """The model of action k's regret, in units of `mean`. For k = A, that of the floor."""
        problem, rows = job.problem, job.rows
        if k == problem.n_actions:
            return job.fit(job.task("regression", rows, problem.floor[rows] / problem.unit / mean))
        target = problem.regrets[rows, k].astype(np.float64)
        if k in actions:
            target = np.minimum(target, ceiling)
        elif problem.regrets[:, k].max() > PROHIBITIVE_RATIO * mean:
            # A regressor's error on so large a target could make this action look the cheapest.
            return Trees.constant(problem.regrets[:, k].mean(dtype=np.float64) / mean)
        key = [int(np.searchsorted(actions, k))]  # the same seed with or without the other actions
        return self.fit_task(job, job.task("regression", rows, target / mean, key=key))
