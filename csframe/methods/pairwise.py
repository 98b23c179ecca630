"""One model for each pair of actions, and their vote: CSOVO, WAP and OVO."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from csframe.backends.models import mean, panel
from csframe.checks import limits
from csframe.checks.errors import InputError
from csframe.core.jit import Bools, Floats, Ints
from csframe.core.pairs import pair_weights, thin, wap_values
from csframe.methods import rare
from csframe.methods.vote import Vote
from csframe.protocols.methods import Job, Problem, Recipe
from csframe.protocols.tasks import Model, State, Task
from csframe.trees.flat import Trees

# Thinning leaves a pair this many rows of other classes for each of its own, or at least _FEWEST.
_OTHERS = 0.8
_FEWEST = 500
_DISCOUNT = 0.15  # the weight, beside 1, at which tuning tries the other classes' rows
_LEAN = 0.35
_MOST_TRIAL_ACTIONS = 12  # past this, tuning looks at the pairs among _TRIAL_ACTIONS of them
_TRIAL_ACTIONS = 9
# A search is quick on fewer actions, and on more it looks at only some of them.
_BLENDED = range(4, _MOST_TRIAL_ACTIONS + 1)
_MOST_RIVAL_PAIRS = 100  # in `auto`, where the Bayes rule can run


class CSOVO:
    """With `tune` and `sample` off it is the textbook algorithm.

    A pair's own rows are those for which one of its actions is the cheapest. With `sample` it sees
    only some of the other rows, weighted to stand for them all. A recipe's `others` scales their
    weight: below 1 that is biased, but spends the learner on the pair's own boundary.

    With many pairs a search takes long. If the backend has `extremes`, a `blend` of the two
    takes its place.
    """

    kind = "binary"

    def __init__(self, tune: bool = True, sample: bool = True) -> None:
        self.tune, self.sample = tune, sample

    def values(self, problem: Problem) -> Floats:
        """(n, A): a pair learns from the difference between its two."""
        return problem.regrets

    def recipes(self, problem: Problem, backend: Any) -> list[Recipe]:
        if (pairs := _count_pairs(problem)) > limits.PAIRS:
            raise InputError(
                f"{problem.n_actions} classes make {pairs:,} pairs, and the limit is"
                f" {limits.PAIRS:,}; use the method 'bayes', 'csova' or 'filter-tree'"
            )
        if not self.tune:
            return [Recipe()]
        if self.sample and problem.n_actions in _BLENDED and backend.extremes:
            return [Recipe(settings={"blend": True})]
        # Other classes' rows reach a pair only if a row has two different costs above its lowest.
        values = self.values(problem)
        graded = self.sample and ((values > 0) & (values < values.max(axis=1)[:, None])).any()
        return [
            Recipe(candidate, settings)
            for settings in ([{"others": _DISCOUNT}, {"others": 1.0}] if graded else [{}])
            for candidate in backend.candidates(self.kind)
        ]

    def in_auto(self, problem: Problem, main: bool) -> int:
        few = _count_pairs(problem) <= _MOST_RIVAL_PAIRS
        if problem.matrices is not None or problem.data.has_text:
            return int(main and few)
        return 6 if main else 3

    def trial(self, problem: Problem) -> Problem:
        """With many actions: some of them, on the rows for which one of those is the cheapest."""
        needed = np.unique(problem.regrets.argmin(axis=1))
        if len(needed) <= _MOST_TRIAL_ACTIONS:
            return problem
        some = np.sort(np.random.default_rng(problem.seed).choice(needed, _TRIAL_ACTIONS, False))
        regrets = np.ascontiguousarray(problem.regrets[:, some])
        weights = problem.weights * (regrets.min(axis=1) == 0)
        return replace(problem, regrets=regrets, weights=weights, matrices=None, by_class=False)

    def train(self, job: Job) -> Vote:
        count = job.problem.n_actions
        pairs = list(combinations(range(count), 2))
        if not job.settings.get("blend"):
            return Vote(panel(job.map(self._fit_pair, pairs)), count)
        # The more rows the smooth models are content to get wrong, the more the classes overlap.
        sharp, smooth, errors = zip(*job.map(self._fit_extremes, pairs), strict=True)
        weight = round(min(2.0, (2 * float(np.mean(errors))) ** 3), 1)
        return Vote(
            panel([mean([*two], [1, weight]) for two in zip(sharp, smooth, strict=True)]), count
        )

    def restore(self, state: State) -> Vote:
        return Vote(**state)

    def _fit_pair(self, job: Job, pair: tuple[int, int]) -> Model:
        return self._fit(job, *self._task(job, pair), job.settings.get("others", 1.0))

    def _fit_extremes(self, job: Job, pair: tuple[int, int]) -> tuple[Model, Model, float]:
        """A sharp model, for the boundary; a smooth one, which heeds the costs; and its errors."""
        task, own = self._task(job, pair)
        sharp, smooth = (replace(job, backend=job.backend.using(c)) for c in job.backend.extremes)
        second = rare.fit(smooth, task)
        return self._fit(sharp, task, own, _DISCOUNT), second, _errors(second, task, own)

    def _task(self, job: Job, pair: tuple[int, int]) -> tuple[Task, Bools]:
        """The pair's task, and which of its rows are its own."""
        values, (i, j) = self.values(job.problem), pair
        rows, labels, weights = pair_weights(values, i, j)
        if len(job.rows) < len(values):
            wanted = np.isin(rows, job.rows, kind="table")
            rows, labels, weights = rows[wanted], labels[wanted], weights[wanted]
        task = job.task("binary", rows, labels, weights, key=pair)
        own = np.minimum(values[rows, i], values[rows, j]) == 0
        share = task.weights[~own]
        target = max(_FEWEST, int(_OTHERS * np.count_nonzero(own)))
        if self.sample and np.count_nonzero(share) > target:
            share = thin(share, target, np.random.default_rng(task.seed).random(len(share)))
        task.weights[~own] = share
        return task, own

    def _fit(self, job: Job, task: Task, own: Bools, others: float) -> Model:
        task = replace(task, weights=np.where(own, 1.0, others) * task.weights)
        model = rare.fit(job, task) if self.sample else job.fit(task)
        if self.tune and self.sample and isinstance(model, Trees):
            return replace(model, bias=model.bias + lean(model, task, own))
        return model


class WAP(CSOVO):
    def values(self, problem: Problem) -> Floats:
        key = "wap", problem.n_actions
        return problem.data.share(key, lambda: wap_values(problem.regrets))

    def in_auto(self, problem: Problem, main: bool) -> int:
        return 0


class OVO(CSOVO):
    def values(self, problem: Problem) -> Floats:
        """0 for the row's class, or else for the action that suits that class best; else 1."""

        def blind() -> Floats:
            right = np.arange(problem.n_classes)
            if not problem.by_class:
                right = replace(problem, matrices=None).matrices_of(right)[0].argmin(axis=1)
            wrong: Floats = 1 - np.eye(problem.n_actions, dtype=np.float32)
            return wrong[right[problem.y]]

        return problem.data.share(("ovo", problem.n_actions), blind)

    def in_auto(self, problem: Problem, main: bool) -> int:
        return 0

    def trial(self, problem: Problem) -> Problem:
        """It ignores the costs in tuning too."""
        blind = {"unit": 1.0, "floor": np.zeros(len(problem.y)), "matrices": None}
        return super().trial(replace(problem, regrets=self.values(problem), **blind))  # type: ignore[arg-type]


def lean(model: Trees, task: Task, own: Bools) -> float:
    """What to add to the scores of trees that separate their rows, and so ignore their weights.

    It is part of the log-ratio of the two sides' weights: the more, the better they separate.
    """
    sides = _sides(task, own)
    if not all(map(len, sides)):
        return 0.0
    ratio = task.weights[sides[1]].mean() / task.weights[sides[0]].mean()
    separation = max(0.0, 1 - _errors(model, task, own)) ** 8
    return float(_LEAN * separation * np.clip(np.log(ratio), -5, 5))


def _sides(task: Task, own: Bools) -> list[Ints]:
    return [np.flatnonzero(own & (task.y == label) & (task.weights > 0)) for label in (0, 1)]


def _errors(model: Model, task: Task, own: Bools) -> float:
    """The share of each side's own rows that a model gets wrong, added up; 1 if a side has none."""
    sides = _sides(task, own)
    if not all(map(len, sides)):
        return 1.0
    samples = (task.data.X[task.rows[side[:: 1 + len(side) // 100]]] for side in sides)
    return float(sum(np.mean((model.predict(X) > 0) != k) for k, X in enumerate(samples)))


def _count_pairs(problem: Problem) -> int:
    return problem.n_actions * (problem.n_actions - 1) // 2
