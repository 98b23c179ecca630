"""One model for each pair of actions, and their vote: CSOVO, WAP and OVO."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import combinations
from typing import Any

import numpy as np

from csframe.core.jit import Bools, Floats, Ints
from csframe.core.pairs import pair_weights, thin, wap_values
from csframe.core.trees import Trees
from csframe.methods import rare
from csframe.methods.backends.models import CERTAIN, ColumnStack, Mean, column_stack, mean
from csframe.methods.backends.views import EncodedModel
from csframe.methods.reduction import Reduction
from csframe.methods.regrets import undominated
from csframe.methods.vote import Vote
from csframe.protocols.methods import Job, Problem, Recipe
from csframe.protocols.plugin_model import PluginModel
from csframe.protocols.tasks import Model, State, Task
from csframe.utils import limits
from csframe.utils.errors import InputError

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


class CSOVO(Reduction):
    """With `tune` and `sample` off it is the textbook algorithm.

    A pair's own rows are those for which one of its actions is the cheapest. With `sample` it sees
    only some of the other rows, weighted to stand for them all. A recipe's `others` scales their
    weight: below 1 that is biased, but spends the learner on the pair's own boundary.

    With many pairs a search takes long. If the backend has `extremes`, a `blend` of the two
    takes its place.
    """

    kind = "binary"

    def __init__(self, tune: bool = True, sample: bool = True) -> None:
        super().__init__(sample)
        self.tune = tune

    def values(self, problem: Problem) -> Floats:
        """(n, A): a pair learns from the difference between its two."""
        return self.regrets(problem)

    def recipes(self, problem: Problem, backend: Any) -> list[Recipe]:
        if (pairs := _count_pairs(problem)) > limits.PAIRS:
            raise InputError(
                f"{problem.n_actions} classes make {pairs:,} pairs, and the limit is"
                f" {limits.PAIRS:,}; use the method 'bayes', 'csova' or 'filter-tree'"
            )
        if not self.tune:
            return [Recipe()]
        # On sparse numbers a booster's random cuts can miss a threshold, so a search checks them.
        dense = isinstance(problem.data.narrow.X, np.ndarray)
        actions = undominated(self.regrets(problem))
        if self.sample and len(actions) in _BLENDED and backend.extremes and dense:
            return [Recipe(settings={"blend": True})]
        # Other classes' rows reach a pair only if a row has two different costs above its lowest.
        values = self.values(problem)[:, actions]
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

    def learn(self, job: Job) -> Vote:
        count = job.problem.n_actions
        pairs = list(combinations(range(count), 2))
        if not job.settings.get("blend"):
            return Vote(column_stack(job.map(self._fit_pair, pairs)), count)
        sharp, smooth, errors = zip(*job.map(self._fit_extremes, pairs), strict=True)
        weight = _smooth_weight(float(np.mean(errors)))
        if weight:
            # A smooth model also errs on a rule that is intricate but noiseless. Then a sharp one
            # does better on rows that it has not seen, and the classes overlap that much less.
            worst = int(np.argmax(errors))
            [held_out] = job.map(self._held_out_errors, [pairs[worst]])
            weight = _smooth_weight(float(np.mean(errors)) * min(1.0, held_out / errors[worst]))
        blends = [mean([*two], [1, weight]) for two in zip(sharp, smooth, strict=True)]
        return Vote(column_stack(blends), count)

    def widen(self, model: Model | None, actions: Ints, n_actions: int) -> Vote:
        """An action that was left out loses to every other, by a constant score."""
        assert model is None or isinstance(model, Vote)
        pairs, kept = list(combinations(range(n_actions), 2)), np.isin(range(n_actions), actions)
        learned = np.flatnonzero([kept[i] and kept[j] for i, j in pairs])
        fixed = CERTAIN * np.array([int(kept[j]) - int(kept[i]) for i, j in pairs])
        if model is None:
            return Vote(Trees.constant(fixed), n_actions)
        if isinstance(trees := model.pairs, Trees):
            fixed[learned] = trees.bias
            outputs = learned[trees.outputs].astype(np.int32)
            return Vote(replace(trees, outputs=outputs, bias=fixed), n_actions)
        own = dict(zip(learned.tolist(), trees.models, strict=True))
        return Vote(
            ColumnStack([own.get(at, Trees.constant(s)) for at, s in enumerate(fixed)]), n_actions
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

    def _held_out_errors(self, job: Job, pair: tuple[int, int]) -> float:
        """The `_errors` of a sharp model on a quarter of the pair's rows, learned on the rest."""
        task, own = self._task(job, pair)
        held = np.random.default_rng(task.seed).permutation(len(own)) % 4 == 0
        sharp = replace(job, backend=job.backend.using(job.backend.extremes[0]))
        model = self._fit(sharp, replace(task, weights=task.weights * ~held), own, _DISCOUNT)
        return _errors(model, task, own & held)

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
        model = self.fit_task(job, task)
        if self.tune and self.sample:
            return _with_bias(model, cache(partial(lean, model, task, own)))
        return model


class WAP(CSOVO):
    def values(self, problem: Problem) -> Floats:
        if "wap" not in problem._derived:
            problem._derived["wap"] = wap_values(problem.regrets)
        return problem._derived["wap"]

    def in_auto(self, problem: Problem, main: bool) -> int:
        return 0


class OVO(CSOVO):
    def regrets(self, problem: Problem) -> Floats:
        """0 for the row's class, or else for the action that suits that class best; else 1."""
        if "ovo" not in problem._derived:
            right = np.arange(problem.n_classes)
            if not problem.by_class:
                right = replace(problem, matrices=None).matrices_of(right)[0].argmin(axis=1)
            wrong = 1 - np.eye(problem.n_actions, dtype=np.float32)
            problem._derived["ovo"] = wrong[right[problem.y]]
        return problem._derived["ovo"]

    def in_auto(self, problem: Problem, main: bool) -> int:
        return 0

    def trial(self, problem: Problem) -> Problem:
        """It ignores the costs in tuning too."""
        blind = {"unit": 1.0, "floor": np.zeros(len(problem.y)), "matrices": None}
        return super().trial(replace(problem, regrets=self.values(problem), **blind))  # type: ignore[arg-type]


def _smooth_weight(errors: float) -> float:
    """The smooth model's weight beside the sharp one's 1: more, the more the classes overlap."""
    return round(min(2.0, (2 * errors) ** 3), 1)


def _with_bias(model: Model, bias: Callable[[], float]) -> Model:
    """The model with `bias()` added to its scores, if it is made of trees."""
    if isinstance(model, Trees):
        return replace(model, bias=model.bias + bias())
    if isinstance(model, PluginModel | EncodedModel):
        return replace(model, model=_with_bias(model.model, bias))  # type: ignore[arg-type]
    if isinstance(model, Mean):
        return replace(model, models=[_with_bias(member, bias) for member in model.models])
    return model


def lean(model: Model, task: Task, own: Bools) -> float:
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
