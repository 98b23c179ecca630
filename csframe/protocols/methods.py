"""The protocols of cost-sensitive methods, and the objects that they are given."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.protocols.tasks import Data, Model, Settings, Task, TaskKind
from csframe.utils.aliases import CostsLike, LabelsLike, NumbersLike, TableLike
from csframe.utils.seeds import child_seed
from csframe.utils.workers import Workers

I = TypeVar("I")  # noqa: E741
R = TypeVar("R")


@dataclass(frozen=True)
class Problem:
    """The training rows as plain arrays, whatever form the user's columns and costs had.

    - `y`: class numbers below `n_classes`.
    - `regrets`, (n, A): what each action costs over the row's cheapest, scaled to at most 1. In
      money a cost is `floor + unit * regret`. Regrets are rounded to float32, which makes a model
      the same, bit for bit, in cents as in dollars.
    - `weights`: the user's sample weights over their median. Rows of weight 0 are left out.
    - `matrices`: the cost matrices, or None if a row's costs are known only under its true class.
    - `by_class`: whether the actions are the classes.
    - `monotone`: the user's monotonic constraints, as in `Task`.
    """

    data: Data
    y: Ints
    n_classes: int
    regrets: Floats
    unit: float
    floor: Floats
    weights: Floats
    matrices: Floats | None
    by_class: bool
    seed: int
    monotone: Mapping[int, int] = field(default_factory=dict)

    @property
    def n_actions(self) -> int:
        return int(self.regrets.shape[1])

    def matrices_of(self, rows: Ints) -> Floats:
        """The rows' cost matrices, (1, K, A) or (n, K, A); without any, each class's mean costs."""
        matrices = self._mean_matrix if self.matrices is None else self.matrices
        return matrices if len(matrices) == 1 else matrices[rows]

    @cached_property
    def _derived(self) -> dict[str, Floats]:
        """Arrays that a built-in method works out from the problem once, for all its tasks."""
        return {}

    @cached_property
    def _mean_matrix(self) -> Floats:
        totals = np.zeros((1, self.n_classes, self.n_actions))
        costs = self.floor[:, None] + self.unit * self.regrets
        np.add.at(totals[0], self.y, costs * self.weights[:, None])
        mass = np.bincount(self.y, self.weights, self.n_classes)
        return np.divide(totals, np.where(mass > 0, mass, 1)[:, None])


@dataclass(frozen=True)
class Recipe:
    """A hyperparameter setting: some for the `backend`, and `settings` of the method's own."""

    backend: Settings = field(default_factory=dict)
    settings: Settings = field(default_factory=dict)


@dataclass(frozen=True)
class Job:
    """A request to train one recipe on some `rows` of the `problem`: all of them, or a fold's.

    `settings` are the recipe's own. `backend` has the recipe's settings and the user's.
    """

    _workers: Workers[Problem]
    backend: Any
    rows: Ints
    settings: Settings = field(default_factory=dict)
    _prior_ratio: Floats | None = None
    _deadline: float = math.inf

    @property
    def problem(self) -> Problem:
        return self._workers.shared

    def task(
        self,
        kind: TaskKind,
        rows: Ints,
        y: Floats | Ints,
        weights: Floats | float = 1.0,
        *,
        n_classes: int = 2,
        key: Sequence[int] = (),
    ) -> Task:
        """A task for `fit`. Sample weights and priors are multiplied in; `key` picks its seed."""
        problem = self.problem
        weights = weights * problem.weights[rows]
        if self._prior_ratio is not None:
            weights *= self._prior_ratio[problem.y[rows]]
        seed, threads = child_seed(problem.seed, *key), self._workers.cores
        return Task(
            kind,
            problem.data,
            rows,
            y,
            weights,
            n_classes,
            seed,
            threads,
            self._deadline,
            monotone=problem.monotone,
        )

    def fit(self, task: Task) -> Model:
        """Fit the backend. The task may have zero weights, one label, or no rows at all."""
        if time.time() > self._deadline:
            raise TimeoutError
        model: Model = self.backend.fit(task)
        return model

    def map(self, function: Callable[["Job", I], R], items: Sequence[I]) -> list[R]:
        """`function(job, item)` for each item, spread over the cores or the cluster."""
        terms = {name: value for name, value in vars(self).items() if name != "_workers"}
        return self._workers.map(partial(_within, terms, function), items, "Fitting")


def _within(
    terms: dict[str, Any], function: Callable[[Job, I], R], workers: Workers[Problem], item: I
) -> R:
    return function(Job(workers, **terms), item)


class Trainer(Protocol):
    """A cost-sensitive method. It is a class, whose arguments are the method's own in `build`.

    csframe supplies the rest: columns, forms of costs, priors, tuning, saving, the command line
    and a place in `auto`. An argument named `tune` or `sample` is given the user's. Optional:

    - `kind`: the kind of task that it gives the backend. By default "multiclass".
    - `gives`: the kind of output of its model's `predict`. "scores", the default, has a column for
      each action, and the highest wins. "costs" are those columns' expected costs, in money.
      "logits" has a column for each class; csframe calibrates them out of fold and applies the
      Bayes rule. With "probabilities" it gives a `ProbabilityModel`, which is taken as it is.
    - `recipes(problem, backend) -> list[Recipe]`: the hyperparameter settings that a search may
      try, the most promising first. By default, the backend's `candidates`. It may refuse the
      problem with an `InputError`.
    - `in_auto(problem, main) -> int`: how many of those `auto` tries on a backend. By default
      one, on its `main` backend only.
    - `monotone`: True if its logits or probabilities keep `problem.monotone` whenever its backend
      does. Otherwise `auto` leaves it out when there are such constraints.
    - `trial(problem) -> Problem`: a smaller problem on which tuning compares the recipes.
    - `restore(state) -> Model`: the inverse of `state`, for a model of the method's own class. A
      state may hold models that `job.fit` gave.
    """

    def train(self, job: Job) -> Model:
        """Learn from the job's rows. A model of scores may add a quicker `decide(X) -> (n,)`."""


class Method(Protocol):
    """A whole scikit-learn classifier as a method. Its factory takes `build`'s keywords.

    To serve `compare` and the command line it takes `cost_matrix`, `backend`, `random_state`,
    `n_jobs` and `verbose`. A `Trainer` is less to write, and gets more.
    """

    def fit(
        self,
        X: TableLike,
        y: LabelsLike,
        costs: CostsLike = None,
        sample_weight: NumbersLike = None,
    ) -> Self:
        """Learn from the user's own X and y."""

    def predict(self, X: TableLike) -> LabelsLike:
        """The label to decide for each row."""
