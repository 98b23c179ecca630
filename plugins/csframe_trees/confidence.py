"""Confidence-based decisions: take the one most likely to be the cheapest (Margineantu, 2002)."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr

from csframe import InputError
from csframe.protocols import State, Task
from csframe_trees.arrays import Bools, Floats, Ints, Matrix
from csframe_trees.forest import Forest, RandomForest

_RELATIVE_TIE = 1e-9  # expected regrets this close, as a share of their size, are equal


class Confidence:
    """The estimator `confidence`: a forest that decides by the spread of its trees' estimates.

    With the `method` "counts" the trees vote. With "normal" a normal distribution is fitted to the
    differences in expected cost between decisions.
    """

    def __init__(self, forest: RandomForest, method: str) -> None:
        if method not in ("counts", "normal"):
            raise InputError(f"method must be 'counts' or 'normal', not {method!r}")
        self.forest, self.method = forest, method
        self.candidates = forest.candidates

    def fit(self, task: Task) -> "ConfidentForest":
        return self.restore(self.forest.fit(task).state())

    def restore(self, state: State) -> "ConfidentForest":
        return ConfidentForest(
            state["trees"], state["leaf_sizes"], state.get("method", self.method)
        )


@dataclass(frozen=True)
class ConfidentForest(Forest):
    """A forest whose probabilities are its trees' mean, and whose decisions use their spread."""

    method: str

    def decide(self, X: Matrix, matrices: Floats) -> Ints:
        """The decision most likely to be the cheapest. Ties go to the lowest mean cost."""
        regrets = matrices - matrices.min(axis=2, keepdims=True)
        costs = (self.members(X)[:, :, None, :] @ regrets)[:, :, 0]  # (members, rows, decisions)
        rivals = _undominated(regrets)
        support = _counted(costs) if self.method == "counts" else _by_normal_fit(costs, rivals)
        support = np.where(rivals, support, -np.inf)
        best = support >= support.max(axis=1, keepdims=True) - 1e-9
        decisions: Ints = np.where(best & rivals, costs.mean(axis=0), np.inf).argmin(axis=1)
        return decisions

    def state(self) -> State:
        return super().state() | {"method": self.method}


def _undominated(matrices: Floats) -> Bools:
    """For each cost matrix, a mask of the decisions that no other decision dominates.

    A decision dominates another if it costs no more for any class, and less for some. Of decisions
    with equal costs, only the first is kept.
    """
    kept = np.empty((len(matrices), matrices.shape[2]), bool)
    for k in range(matrices.shape[2]):
        gaps = matrices - matrices[:, :, [k]]
        preferred = (gaps < 0).any(axis=1) | (np.arange(matrices.shape[2]) < k)
        kept[:, k] = ~((gaps <= 0).all(axis=1) & preferred).any(axis=1)
    return kept


def _counted(costs: Floats) -> Ints:
    """How many trees find each decision the cheapest. `costs` is (trees, rows, decisions)."""
    votes: Ints = (costs <= costs.min(axis=2, keepdims=True) * (1 + _RELATIVE_TIE)).sum(axis=0)
    return votes


def _by_normal_fit(costs: Floats, rivals: Bools) -> Floats:
    """The log-probability that each decision is cheaper than all its `rivals`.

    The differences in cost are taken to be normal across the trees, and independent between rivals.
    """
    support = np.zeros(costs.shape[1:])
    for k in range(costs.shape[2]):
        # Each pair of decisions has its own scale, so a third one's cost changes nothing.
        size = np.maximum(costs, costs[:, :, [k]]).max(axis=0)
        gaps = (costs - costs[:, :, [k]]) / np.where(size > 0, size, 1.0)
        spread = np.maximum(gaps.std(axis=0), _RELATIVE_TIE)
        support[:, k] = np.where(rivals, log_ndtr(gaps.mean(axis=0) / spread), 0.0).sum(axis=1)
    return support
