"""The reductions that are not pairwise: mixture, CSOVA, regression and the filter tree."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from csframe.backends.guard import GuardedBackend
from csframe.backends.models import panel
from csframe.core.jit import Floats, Ints
from csframe.core.pairs import csova_margins
from csframe.core.transform import mixture_weights
from csframe.methods.problem import Decider, Highest, Problem, Recipe
from csframe.parallel.workers import Workers
from csframe.protocols import Model
from csframe.trees.flat import Matrix

Train = Callable[[GuardedBackend, Workers[Problem], Ints], Decider]


@dataclass(frozen=True)
class Reduction:
    """The recipe: one of this module's functions, on a backend."""

    method: Train
    learner: GuardedBackend
    settings: dict[str, Any] = field(default_factory=dict)

    def train(self, workers: Workers[Problem], rows: Ints) -> Decider:
        return self.method(self.learner, workers, rows)


@dataclass(frozen=True)
class Ranking(Highest):
    """A model with a score for each class, times `scale`."""

    model: Model
    scale: float = 1.0

    def scores(self, X: Matrix, matrices: Floats | None) -> Floats:
        return self.model.predict(X) * self.scale


@dataclass(frozen=True)
class Averaged:
    """The recipe that averages the scores of several others, which must be on one scale."""

    recipes: list[Recipe]
    settings: dict[str, Any] = field(default_factory=dict)

    def train(self, workers: Workers[Problem], rows: Ints) -> "Committee":
        return Committee([recipe.train(workers, rows) for recipe in self.recipes])


@dataclass(frozen=True)
class Committee(Highest):
    deciders: list[Decider]

    def scores(self, X: Matrix, matrices: Floats | None) -> Floats:
        mean: Floats = np.mean([decider.scores(X, matrices) for decider in self.deciders], axis=0)
        return mean


def mixture(learner: GuardedBackend, workers: Workers[Problem], rows: Ints) -> Ranking:
    """Split each row into (x, l) with weight q[l], for a weighted multiclass learner."""
    return Ranking(workers.map(partial(_fit_mixture, learner), [rows])[0])


def _fit_mixture(learner: GuardedBackend, workers: Workers[Problem], rows: Ints) -> Model:
    q = mixture_weights(workers.shared.regrets[rows])
    at, labels = q.nonzero()
    task = workers.shared.task("multiclass", rows[at], labels, q[at, labels], workers.cores)
    return learner.fit(task)


def csova(learner: GuardedBackend, workers: Workers[Problem], rows: Ints) -> Ranking:
    """For each class, learn whether it is nearer the cheapest choice than the dearest."""
    classes = range(workers.shared.n_classes)
    return Ranking(panel(workers.map(partial(_fit_csova, learner, rows), classes, "Classes")))


def _fit_csova(learner: GuardedBackend, rows: Ints, workers: Workers[Problem], k: int) -> Model:
    return _fit_signed(learner, workers, rows, csova_margins(workers.shared.regrets[rows], k), k)


def regression(learner: GuardedBackend, workers: Workers[Problem], rows: Ints) -> Ranking:
    """Estimate each prediction's regret, all on one scale. Scores are minus that, in money."""
    problem = workers.shared
    scale = float(problem.regrets[rows].mean(dtype=np.float64)) or 1.0
    fit = partial(_fit_regret, learner, rows, scale)
    models = workers.map(fit, range(problem.n_classes), "Classes")
    return Ranking(panel(models), -scale * problem.unit)


def _fit_regret(
    learner: GuardedBackend, rows: Ints, scale: float, workers: Workers[Problem], k: int
) -> Model:
    target = workers.shared.regrets[rows, k].astype(np.float64) / scale
    return learner.fit(workers.shared.task("regression", rows, target, 1.0, workers.cores, k))


Match = tuple[range, range]


def _rounds(n_classes: int) -> Iterator[list[Match]]:
    """The matches of a knockout, round by round, each between two runs of classes."""
    size = 1
    while size < n_classes:
        yield [
            (range(middle - size, middle), range(middle, min(middle + size, n_classes)))
            for middle in range(size, n_classes, 2 * size)
        ]
        size *= 2


@dataclass(frozen=True)
class Knockout(Highest):
    """A model for each match, in the order of `_rounds`."""

    matches: Model
    n_classes: int

    def scores(self, X: Matrix, matrices: Floats | None) -> Floats:
        """Each class's narrowest margin on its way to the final. Only the winner's is positive."""
        margins = self.matches.predict(X).reshape(X.shape[0], self.n_classes - 1)
        margins = np.where(margins == 0, -np.finfo(float).tiny, margins)  # a draw goes left
        scores = np.full((X.shape[0], self.n_classes), np.inf)
        matches = (match for matches in _rounds(self.n_classes) for match in matches)
        for margin, (left, right) in zip(margins.T, matches, strict=True):
            scores[:, left] = np.minimum(scores[:, left], -margin[:, None])
            scores[:, right] = np.minimum(scores[:, right], margin[:, None])
        return scores


def filter_tree(learner: GuardedBackend, workers: Workers[Problem], rows: Ints) -> Knockout:
    """Train each match on the two winners below it, weighted by their difference in cost."""
    n_classes = workers.shared.n_classes
    # For each run of classes, by its first: the class that has won it so far on each row.
    winners: dict[int, Any] = {k: k for k in range(n_classes)}
    models = []
    for matches in _rounds(n_classes):
        entrants = [
            (right.start, winners[left.start], winners[right.start]) for left, right in matches
        ]
        played = workers.map(partial(_fit_match, learner, rows), entrants, "Matches")
        for (left, _), (model, winner) in zip(matches, played, strict=True):
            models.append(model)
            winners[left.start] = winner
    return Knockout(panel(models), n_classes)


def _fit_match(
    learner: GuardedBackend, rows: Ints, workers: Workers[Problem], match: tuple[int, Any, Any]
) -> tuple[Model, Ints]:
    problem, (number, left, right) = workers.shared, match
    saving = problem.regrets[rows, left] - problem.regrets[rows, right]
    model = _fit_signed(learner, workers, rows, saving, number)
    return model, np.where(model.predict(problem.data.X[rows]) > 0, right, left)


def _fit_signed(
    learner: GuardedBackend, workers: Workers[Problem], rows: Ints, margins: Floats, number: int
) -> Model:
    labels = (margins > 0).astype(np.int8)
    return learner.fit(
        workers.shared.task("binary", rows, labels, np.abs(margins), workers.cores, number)
    )
