"""Confidence-based decisions: take the one most likely to be the cheapest (Margineantu, 2002)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_ndtr

from csframe import InputError
from csframe.protocols import State, Task
from csframe_trees.forest import Forest, RandomForest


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
        costs = (self.members(X)[:, :, None, :] @ matrices)[:, :, 0]  # (members, rows, decisions)
        support = _counted(costs) if self.method == "counts" else _by_normal_fit(costs)
        best = support >= support.max(axis=1, keepdims=True) - 1e-9
        return np.where(best, costs.mean(axis=0), np.inf).argmin(axis=1)

    def state(self) -> State:
        return super().state() | {"method": self.method}


def _counted(costs: Any) -> Any:
    """How many members find each decision the cheapest."""
    slack = 1e-9 * np.ptp(costs, axis=2, keepdims=True)
    return (costs <= costs.min(axis=2, keepdims=True) + slack).sum(axis=0)


def _by_normal_fit(costs: Any) -> Any:
    """The log chance that each decision beats every other, with the gaps normal and independent."""
    support = np.zeros(costs.shape[1:])
    for k in range(costs.shape[2]):
        gaps = costs - costs[:, :, [k]]
        spread = np.maximum(
            gaps.std(axis=0), 1e-9 * np.abs(gaps).max(axis=(0, 2))[:, None] + 1e-100
        )
        support[:, k] = log_ndtr(gaps.mean(axis=0) / spread).sum(axis=1)
    return support
