"""Confidence-based decisions: take the one most likely to be the cheapest (Margineantu, 2002)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from csframe import InputError
from csframe.protocols import State, Task
from csframe_trees.forest import Forest, RandomForest

_TIE = 1e-9  # expected regrets this close, as a share of their size, are equal


class Confidence:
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
    """Its probabilities are the members' mean. Its decisions look at their spread."""

    method: str

    def decide(self, X: Any, matrices: Any) -> Any:
        regrets = matrices - matrices.min(axis=2, keepdims=True)
        costs = (self.members(X)[:, :, None, :] @ regrets)[:, :, 0]  # (members, rows, decisions)
        rivals = _undominated(regrets)
        support = _counted(costs) if self.method == "counts" else _by_normal_fit(costs, rivals)
        support = np.where(rivals, support, -np.inf)
        best = support >= support.max(axis=1, keepdims=True) - 1e-9
        return np.where(best & rivals, costs.mean(axis=0), np.inf).argmin(axis=1)

    def state(self) -> State:
        return super().state() | {"method": self.method}


def _undominated(matrices: Any) -> Any:
    """For each matrix, the decisions that no other matches under every class and beats under one.

    Of equal decisions only the first is kept.
    """
    kept = np.empty((len(matrices), matrices.shape[2]), bool)
    for k in range(matrices.shape[2]):
        gaps = matrices - matrices[:, :, [k]]
        preferred = (gaps < 0).any(axis=1) | (np.arange(matrices.shape[2]) < k)
        kept[:, k] = ~((gaps <= 0).all(axis=1) & preferred).any(axis=1)
    return kept


def _counted(costs: Any) -> Any:
    """How many members find each decision the cheapest. `costs` are expected regrets."""
    return (costs <= costs.min(axis=2, keepdims=True) * (1 + _TIE)).sum(axis=0)


def _by_normal_fit(costs: Any, rivals: Any) -> Any:
    """The log chance that each decision beats every rival, with the gaps normal and independent."""
    support = np.zeros(costs.shape[1:])
    for k in range(costs.shape[2]):
        # Each pair of decisions has its own scale, so a third one's cost changes nothing.
        size = np.maximum(costs, costs[:, :, [k]]).max(axis=0)
        gaps = (costs - costs[:, :, [k]]) / np.where(size > 0, size, 1.0)
        spread = np.maximum(gaps.std(axis=0), _TIE)
        support[:, k] = np.where(rivals, log_ndtr(gaps.mean(axis=0) / spread), 0.0).sum(axis=1)
    return support
