"""One model for each pair of classes, and their vote: CSOVO, WAP and OVO."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np

from csframe.backends.guard import GuardedBackend
from csframe.backends.models import Panel, panel
from csframe.checks import limits
from csframe.checks.errors import InputError
from csframe.core.jit import Bools, Floats, Ints
from csframe.core.pairs import pair_weights, thin
from csframe.core.votes import votes
from csframe.methods.problem import Problem
from csframe.parallel.workers import Workers
from csframe.protocols import Model, Task
from csframe.trees.flat import Matrix, Trees
from csframe.trees.walk import STAGES, askers, book, standings

# Thinning leaves a pair this many rows of other classes for each of its own, or at least _FEWEST.
_OTHERS = 0.8
_FEWEST = 500
_DISCOUNT = 0.15  # the weight, beside 1, at which tuning tries the other classes' rows
_LEAN = 0.35


@dataclass(frozen=True)
class Pairs:
    """The recipe. With its defaults it is the textbook algorithm.

    A pair's own rows are those for which one of its classes is the cheapest. With `sample` it sees
    only some of the other rows, weighted to stand for them all. `others` scales their weight: below
    1 that is biased, but spends the learner on the pair's own boundary. With `lean`, boosted trees
    that separate their rows, and so ignore their weights, are shifted towards the dearer side.
    `among` limits the vote to some classes, for a cheap trial.
    """

    learner: GuardedBackend
    sample: bool = False
    others: float = 1.0
    lean: bool = False
    among: tuple[int, ...] | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    def train(self, workers: Workers[Problem], rows: Ints) -> "Vote":
        classes = self.among or range(workers.shared.n_classes)
        wanted = np.zeros(len(workers.shared.y), bool)
        wanted[rows] = True
        fit = partial(self._fit_pair, None if wanted.all() else wanted)
        return Vote(panel(workers.map(fit, list(combinations(classes, 2)), "Pairs")), len(classes))

    def _fit_pair(self, wanted: Any, workers: Workers[Problem], pair: tuple[int, int]) -> Model:
        problem, (i, j) = workers.shared, pair
        values = problem.regrets if problem.values is None else problem.values
        rows, labels, weights = pair_weights(values, i, j)
        if wanted is not None:
            rows, labels, weights = (array[wanted[rows]] for array in (rows, labels, weights))
        task = problem.task("binary", rows, labels, weights, workers.cores, i, j)
        own = np.minimum(values[rows, i], values[rows, j]) == 0
        share = task.weights[~own]
        target = max(_FEWEST, int(_OTHERS * np.count_nonzero(own)))
        if self.sample and len(share) > target:
            share = thin(share, target, np.random.default_rng(task.seed).random(len(share)))
        task.weights[~own] = share * self.others

        model = self.learner.fit(task)
        if self.lean and isinstance(model, Trees):
            return replace(model, bias=model.bias + _lean(model, task, own))
        return model


def _lean(model: Trees, task: Task, own: Bools) -> float:
    """Part of the log-ratio of the two sides' weights: the more, the better `model` separates."""
    sides = [np.flatnonzero(own & (task.y == label)) for label in (0, 1)]
    if not all(map(len, sides)):
        return 0.0
    errors = 0.0
    for label, side in enumerate(sides):
        rows = task.rows[side[:: 1 + len(side) // 100]]
        errors += np.mean((model.predict(task.data.X[rows]) > 0) != label)
    ratio = task.weights[sides[1]].mean() / task.weights[sides[0]].mean()
    return float(_LEAN * max(0.0, 1 - errors) ** 8 * np.clip(np.log(ratio), -5, 5))


def recipes(problem: Problem, learner: GuardedBackend, *, tune: bool, sample: bool) -> list[Pairs]:
    """What tuning may choose from, the likeliest first."""
    if not tune:
        return [Pairs(learner, sample)]
    values = problem.regrets if problem.values is None else problem.values
    # Other classes' rows reach a pair only if some row has two different costs above its lowest.
    graded = sample and ((values > 0) & (values < values.max(axis=1, keepdims=True))).any()
    return [
        Pairs(
            learner.using(c),
            sample,
            others,
            sample,
            settings=c | {"others": others} if graded else c,
        )
        for others in ((_DISCOUNT, 1.0) if graded else (1.0,))
        for c in learner.candidates("binary")
    ]


def check_pair_count(n_classes: int) -> None:
    pairs = n_classes * (n_classes - 1) // 2
    if pairs > limits.PAIRS:
        raise InputError(
            f"{n_classes} classes make {pairs:,} pairs, and the limit is {limits.PAIRS:,}; use"
            " the method 'bayes', 'csova' or 'filter-tree'"
        )


@dataclass(frozen=True)
class Vote:
    """The fitted pairs, in the order of `csframe.core.votes`."""

    pairs: Trees | Panel
    n_classes: int

    def __post_init__(self) -> None:
        count = len(self.pairs.bias if isinstance(self.pairs, Trees) else self.pairs.models)
        if self.n_classes < 2 or count != self.n_classes * (self.n_classes - 1) // 2:
            raise ValueError(f"{count} models are not the pairs of {self.n_classes} classes")

    @cached_property
    def sides(self) -> tuple[Ints, Ints]:
        first, second = np.triu_indices(self.n_classes, 1)
        return first.copy(), second.copy()

    def pair_scores(self, X: Matrix) -> Floats:
        return self.pairs.predict(X).reshape(X.shape[0], len(self.sides[0]))

    def scores(self, X: Matrix, matrices: Floats | None) -> Floats:
        return votes(self.pair_scores(X), self.n_classes)

    def decide(self, X: Matrix, matrices: Floats | None) -> Ints:
        if isinstance(self.pairs, Trees):
            asked = self.pairs._lazy_scores(X, *self.sides)
        else:
            asked = self._ask_in_batches(self.pairs.models, X)
        decisions: Ints = votes(asked, self.n_classes).argmax(axis=1)
        return decisions

    def _ask_in_batches(self, models: list[Model], X: Matrix) -> Floats:
        scores = np.full((X.shape[0], len(models)), np.nan)
        defeats = np.zeros((self.n_classes, X.shape[0]))
        played = np.zeros(defeats.shape, np.int64)
        for stage in range(len(STAGES)):
            bound, leader = standings(stage, defeats, played)
            for model, i, j, own in zip(models, *self.sides, scores.T, strict=True):
                if len(rows := askers(stage, i, j, own, defeats, bound, leader)):
                    own[rows] = model.predict(X[rows])
                    book(rows, i, j, own, defeats, played)
        return scores
