"""Decision thresholds: with two classes, the probabilities at which the action changes."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from csframe.core.decisions import undominated
from csframe.core.jit import Floats
from csframe.decisions.step import Decisions
from csframe.studies.decided import DecidedRows

_STAKES_QUANTILES = {"low": 0.1, "typical": 0.5, "high": 0.9}
_HISTOGRAM_BINS = 40


@dataclass(frozen=True)
class Band:
    """The range of probabilities in which `action` is the cheapest."""

    action: Hashable
    low: float
    high: float


@dataclass(frozen=True)
class Thresholds:
    """The cheapest action for each probability of the class `label`.

    `bands["typical"]` is for a row of median stakes, where a row's stakes are how much its costs
    depend on the action. If the thresholds differ between rows, there are "low" and "high" too.
    `histogram` counts each action's rows in equal bins of the probability, if the model has one.
    """

    label: Hashable
    bands: dict[str, list[Band]]
    histogram: dict[Hashable, list[int]]


def thresholds(rows: DecidedRows, made: Decisions, surcharges: Floats) -> Thresholds | None:
    """The thresholds for the rarer class, or None unless there are two classes.

    A model without probabilities gets those that follow from each class's mean costs.
    """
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
    for stakes, quantile in _STAKES_QUANTILES.items():
        matrix = matrices[by_stakes[int(quantile * len(matrices))]] + surcharges
        bands[stakes] = _bands(matrix[1 - rarer], matrix[rarer], offered)
    if bands["low"] == bands["typical"] == bands["high"]:
        bands = {"typical": bands["typical"]}

    histogram = {}
    if probabilities is not None:
        for at in np.unique(rows.decisions):
            of_rarer = probabilities[rows.decisions == at, rarer].clip(0, 1)
            histogram[actions[at]] = np.histogram(of_rarer, _HISTOGRAM_BINS, (0, 1))[0].tolist()
    return Thresholds(rows.classes.tolist()[rarer], bands, histogram)


def _bands(at_zero: Floats, at_one: Floats, actions: list[Hashable]) -> list[Band]:
    """The lower envelope of the actions' expected costs, given those at probability 0 and 1.

    Each expected cost is a line, so the cheapest action changes only where two lines cross.
    """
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
