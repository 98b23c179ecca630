"""One model for each pair of classes, and their vote: CSOVO, WAP and OVO."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np

from csframe import limits
from csframe.backends import Learner, Panel, panel
from csframe.core.jit import Floats, Ints
from csframe.core.pairs import pair_weights, thin
from csframe.core.predictor import next_pairs
from csframe.core.votes import votes
from csframe.errors import InputError
from csframe.methods.problem import Problem
from csframe.parallel import Workers
from csframe.protocols import Model
from csframe.trees import Matrix, Trees

# Thinning leaves a pair this many rows of other classes for each of its own, or at least FEWEST.
OTHERS = 1.5
FEWEST = 1_000


@dataclass(frozen=True)
class Pairs:
    """The recipe.

    With `sample`, a pair sees a sample of the rows for which neither of its classes is cheapest,
    weighted to stand for them all. `others` then scales their weight: below 1 it is biased, but
    spends the learner on the boundary between the pair's own classes. `among` limits the vote to
    some classes, for a cheap trial.
    """

    learner: Learner
    sample: bool
    others: float = 1.0
    among: tuple[int, ...] | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    def train(self, workers: Workers[Problem], rows: Ints) -> "Vote":
        classes = self.among or range(workers.shared.n_classes)
        check_pair_count(len(classes))
        # A mask is what every task would make of the rows, and an eighth of their size.
        wanted = np.zeros(len(workers.shared.y), bool)
        wanted[rows] = True
        fit = partial(self._fit_pair, None if wanted.all() else wanted)
        return Vote(panel(workers.map(fit, list(combinations(classes, 2)), "Pairs")), len(classes))

    def _fit_pair(self, wanted: Any, workers: Workers[Problem], pair: tuple[int, int]) -> Model:
        problem, (i, j) = workers.shared, pair
        rows, labels, weights = pair_weights(problem.regrets, i, j)
        if wanted is not None:
            rows, labels, weights = (array[wanted[rows]] for array in (rows, labels, weights))
        task = problem.task("binary", rows, labels, weights, workers.cores, i, j)
        if self.sample:
            other = np.minimum(problem.regrets[rows, i], problem.regrets[rows, j]) > 0
            count = np.count_nonzero(other)
            share = task.weights[other]
            target = max(FEWEST, int(OTHERS * (len(rows) - count)))
            if count > target and share.any():
                share = thin(share, target, np.random.default_rng(task.seed).random(count))
            task.weights[other] = share * self.others
        return self.learner.fit(task)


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
        n_rows = X.shape[0]
        scores = np.full((n_rows, len(models)), np.nan)
        defeats = np.zeros((n_rows, self.n_classes))
        played = np.zeros((n_rows, self.n_classes), np.int64)
        asked = np.full(n_rows, -2, np.int64)
        while next_pairs(scores, defeats, played, asked, *self.sides):
            # A call has a fixed price, so short queues wait until they have grown.
            queues = np.bincount(asked[asked >= 0])
            for pair in np.flatnonzero(2 * queues >= queues.max()):
                rows = np.flatnonzero(asked == pair)
                scores[rows, pair] = models[pair].predict(X[rows])
        return scores
