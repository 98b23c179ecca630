"""A training set as plain arrays, and what every method makes of one."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.parallel.workers import Workers
from csframe.protocols import Data, Task
from csframe.sampling.seeds import child_seed
from csframe.trees.flat import Matrix


def matrices_at(matrices: Floats | None, rows: Ints | slice) -> Floats | None:
    """The cost matrices of `rows`, or the one that all rows share."""
    return matrices if matrices is None or len(matrices) == 1 else matrices[rows]


@dataclass(frozen=True)
class Problem:
    """Rows to learn from, with their costs free of unit and offset.

    `regrets` is (n, K): each cost less its row's lowest, over `unit`. Rounding it to float32 is
    what makes a model the same, bit for bit, in cents as in dollars. `matrices` is (1, K, K) or
    (n, K, K) for the methods that decide by expected cost, if the costs allow that. `values` is
    what pairs learn from, where that is not the regrets.
    """

    data: Data
    y: Ints
    regrets: Floats
    unit: float
    floor: Floats
    weights: Floats
    matrices: Floats | None
    seed: int
    values: Floats | None = None

    @classmethod
    def of(
        cls, data: Data, y: Ints, costs: Floats, weights: Floats, matrices: Floats | None, seed: int
    ) -> "Problem":
        floor = costs.min(axis=1)
        regrets = costs - floor[:, None]
        unit = float(regrets.max()) or 1.0
        regrets /= unit
        return cls(data, y, regrets.astype(np.float32), unit, floor, weights, matrices, seed)

    @property
    def n_classes(self) -> int:
        return int(self.regrets.shape[1])

    @property
    def rows(self) -> Ints:
        return np.flatnonzero(self.weights)

    @property
    def labels(self) -> Task:
        """The plain task of telling the classes apart, on every row."""
        rows = np.arange(len(self.y))
        return Task("multiclass", self.data, rows, self.y, self.weights, self.n_classes, self.seed)

    def matrices_of(self, rows: Ints) -> Floats | None:
        return matrices_at(self.matrices, rows)

    def with_mean_matrix(self) -> tuple["Problem", Floats]:
        """With one matrix for all rows, in which each class has the mean costs of its own rows."""
        assert self.matrices is not None
        mean = self.matrices.mean(axis=0, keepdims=True)
        for k in np.unique(self.y):
            mean[0, k] = self.matrices[self.y == k, k].mean(axis=0)
        return replace(self, matrices=mean), mean

    def losses(self, rows: Ints, decisions: Ints) -> Floats:
        """The weighted regret of each decision."""
        losses: Floats = self.regrets[rows, decisions] * self.weights[rows]
        return losses

    def mean_cost(self, rows: Ints, losses: Floats) -> float:
        """What `losses` come to for a row, in the user's money."""
        weights = self.weights[rows]
        return float((losses.sum() * self.unit + self.floor[rows] @ weights) / weights.sum())

    def task(
        self,
        kind: Literal["binary", "multiclass", "regression"],
        rows: Ints,
        y: Floats,
        weights: Floats | float,
        threads: int,
        *path: int,
    ) -> Task:
        n_classes = self.n_classes if kind == "multiclass" else 2
        seed = child_seed(self.seed, *path)
        return Task(
            kind, self.data, rows, y, weights * self.weights[rows], n_classes, seed, threads
        )


class Decider(Protocol):
    """A fitted method. `matrices` matters only to those that decide by expected cost."""

    def scores(self, X: Matrix, matrices: Floats | None) -> Floats:
        """(n, K), highest for the class to decide."""

    def decide(self, X: Matrix, matrices: Floats | None) -> Ints:
        """The class number for each row."""


class Recipe(Protocol):
    """A method with its backend and all its settings."""

    @property
    def settings(self) -> dict[str, Any]:
        """What sets it apart from the other recipes that tuning tries."""

    def train(self, workers: Workers[Problem], rows: Ints) -> Decider:
        """Learn from some of the problem's rows."""


class Highest:
    """A decider that takes the highest of its scores."""

    def scores(self, X: Matrix, matrices: Floats | None) -> Floats:
        raise NotImplementedError

    def decide(self, X: Matrix, matrices: Floats | None) -> Ints:
        decisions: Ints = self.scores(X, matrices).argmax(axis=1)
        return decisions
