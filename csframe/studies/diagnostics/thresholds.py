"""With two classes, at what probability does the decision change?"""

from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np

from csframe.core.decisions import undominated
from csframe.core.jit import Floats
from csframe.decisions.step import Decisions
from csframe.studies.decided import DecidedRows

_STAKES = {"low": 0.1, "typical": 0.5, "high": 0.9}  # quantiles over the rows
_BINS = 40


@dataclass(frozen=True)
class Band:
    """The probabilities at which `action` is the cheapest."""

    action: Any
    low: float
    high: float


@dataclass(frozen=True)
class Thresholds:
    """The bands of the probability of `label`, for a row of typical stakes.

    Where the costs differ from row to row, there are those of low and of high stakes too.
    `histogram` counts each action's rows in equal bins of the probability, if the model has one.
    """

    label: Any
    bands: dict[str, list[Band]]
    histogram: dict[Any, list[int]]


def thresholds(rows: DecidedRows, made: Decisions, surcharges: Floats) -> Thresholds | None:
    """For a model without probabilities they are those of each class's mean costs."""
    if len(rows.classes) != 2 or not (made.matrices is not None or rows.class_shares.all()):
        return None
    matrices, probabilities = made.matrices, made.probabilities
    if matrices is None:
        means = [np.average(rows.costs, 0, rows.weights * (rows.y == k)) for k in (0, 1)]
        matrices = np.array([means])
    rarer, actions = int(rows.class_shares.argmin()), rows.actions.tolist()
    if len(matrices) > 1:
        matrices = matrices[rows.weights > 0]
    usable = np.ones(len(actions), bool) if rows.capacity is None else rows.capacity.share > 0
    matrices, surcharges = matrices[:, :, usable], surcharges[usable]
    offered = rows.actions[usable].tolist()
    spreads = np.ptp(matrices[:, :, undominated(matrices + surcharges)], axis=2)
    by_stakes = np.argsort(spreads.sum(axis=1), kind="stable")
    bands = {}
    for stakes, quantile in _STAKES.items():
        matrix = matrices[by_stakes[int(quantile * len(matrices))]] + surcharges
        bands[stakes] = _bands(matrix[1 - rarer], matrix[rarer], offered)
    if bands["low"] == bands["typical"] == bands["high"]:
        bands = {"typical": bands["typical"]}

    histogram = {}
    if probabilities is not None:
        for at in np.unique(rows.decisions):
            chances = probabilities[rows.decisions == at, rarer].clip(0, 1)
            histogram[actions[at]] = np.histogram(chances, _BINS, (0, 1))[0].tolist()
    return Thresholds(rows.classes.tolist()[rarer], bands, histogram)


def _bands(at_zero: Floats, at_one: Floats, actions: list[Any]) -> list[Band]:
    """Each action's expected cost is a line, so the cheapest changes only where two cross."""
    slopes = at_one - at_zero
    crossings = {
        round(float((at_zero[b] - at_zero[a]) / (slopes[a] - slopes[b])), 12)
        for a, b in combinations(range(len(actions)), 2)
        if slopes[a] != slopes[b]
    }
    bands: list[Band] = []
    for low, high in pairwise(sorted({0.0, 1.0, *(at for at in crossings if 0 < at < 1)})):
        action = actions[(at_zero + slopes * (low + high) / 2).argmin()]
        start = bands.pop().low if bands and bands[-1].action == action else low
        bands.append(Band(action, start, high))
    return bands
