"""The model of a pairwise method: a classifier for each pair of actions, and their vote."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from csframe.core.jit import Floats, Ints, for_steps
from csframe.core.tree_walk import STAGES, record_pair, rows_needing_pair, standings
from csframe.core.trees import Matrix, Trees, lazy_scores
from csframe.core.votes import votes
from csframe.methods.backends.models import ColumnStack
from csframe.protocols.tasks import Model, State


@dataclass(frozen=True)
class Vote:
    """`pairs` gives a score for each pair, in the order of `csframe.core.votes`."""

    pairs: Trees | ColumnStack
    n_actions: int

    def __post_init__(self) -> None:
        count = len(self.pairs.bias if isinstance(self.pairs, Trees) else self.pairs.models)
        if self.n_actions < 2 or count != self.n_actions * (self.n_actions - 1) // 2:
            raise ValueError(f"{count} models are not the pairs of {self.n_actions} actions")

    @cached_property
    def sides(self) -> tuple[Ints, Ints]:
        """The first and the second action of each pair. A positive score favours the second."""
        first, second = np.triu_indices(self.n_actions, 1)
        return first.copy(), second.copy()

    def pair_scores(self, X: Matrix) -> Floats:
        return self.pairs.predict(X).reshape(X.shape[0], len(self.sides[0]))

    def predict(self, X: Matrix) -> Floats:
        return self._count(self.pair_scores(X))

    def decide(self, X: Matrix) -> Ints:
        """The full vote's winner, from only the pairs that could change it."""
        if self.n_actions == 2:
            return (self.pairs.predict(X).ravel() > 0).astype(np.int64)
        if isinstance(self.pairs, Trees):
            asked = lazy_scores(self.pairs, X, *self.sides)
        else:
            asked = self._ask_in_batches(self.pairs.models, X)
        decisions: Ints = self._count(asked).argmax(axis=1)
        return decisions

    def state(self) -> State:
        return {"pairs": self.pairs, "n_actions": self.n_actions}

    def _count(self, scores: Floats) -> Floats:
        return for_steps(votes, scores.size + 10)(scores, self.n_actions)

    def _ask_in_batches(self, models: list[Model], X: Matrix) -> Floats:
        """The pair scores that the vote needs, and NaN for the rest, from models of any kind."""
        scores = np.full((X.shape[0], len(models)), np.nan)
        defeats = np.zeros((self.n_actions, X.shape[0]))
        played, found = np.zeros(defeats.shape, np.int64), np.empty(X.shape[0], np.int64)
        for stage in range(len(STAGES)):
            bound, leader = standings(stage, defeats, played)
            for model, i, j, own in zip(models, *self.sides, scores.T, strict=True):
                if len(
                    rows := found[
                        : rows_needing_pair(stage, i, j, own, defeats, bound, leader, found)
                    ]
                ):
                    own[rows] = model.predict(X[rows])
                    record_pair(rows, i, j, own, defeats, played)
        return scores
