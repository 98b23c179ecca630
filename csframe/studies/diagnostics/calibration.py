"""Do things happen as often as the probabilities say?"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.studies.decided import DecidedRows

_MOST_BINS = 10
_BIN_ROWS = 30
_DRAWS = 500


@dataclass(frozen=True)
class Bin:
    predicted: float
    observed: float
    rows: int


@dataclass(frozen=True)
class Calibration:
    """The reliability of the probability of `label`, or if that is None, of the likeliest class.

    `error` is the mean gap between the two shares of a bin (the expected calibration error), and
    `chance` what true probabilities would stay under 95% of the time on as many rows.
    """

    label: Any
    bins: list[Bin]
    error: float
    chance: float


def calibration(rows: DecidedRows, probabilities: Floats) -> Calibration:
    binary, rarer = len(rows.classes) == 2, rows.class_shares.argmin()
    about = np.full(len(rows.y), rarer) if binary else probabilities.argmax(axis=1)
    kept = np.flatnonzero(rows.weights)
    chances, weights = probabilities[kept, about[kept]], rows.weights[kept]
    bins = _bins(chances)

    def mean(values: Floats) -> Floats:
        return np.bincount(bins, values * weights) / np.bincount(bins, weights)

    predicted, observed = mean(chances), mean((rows.y == about)[kept])
    counts, shares = np.bincount(bins), np.bincount(bins, weights) / weights.sum()
    effective = np.bincount(bins, weights) ** 2 / np.bincount(bins, weights**2)
    sizes = effective.round().astype(np.int64)
    draws = np.random.default_rng(0).binomial(sizes, predicted.clip(0, 1), (_DRAWS, len(sizes)))
    return Calibration(
        rows.classes.tolist()[rarer] if binary else None,
        list(map(Bin, predicted.tolist(), observed.tolist(), counts.tolist())),
        float(np.abs(observed - predicted) @ shares),
        float(np.quantile(np.abs(draws / sizes - predicted) @ shares, 0.95)),
    )


def _bins(chances: Floats) -> Ints:
    """Bins of about equal size, numbered without gaps, that keep equal chances together."""
    count = int(np.clip(len(chances) // _BIN_ROWS, 1, _MOST_BINS))
    edges = np.quantile(chances, np.arange(1, count) / count)
    return np.unique(np.searchsorted(edges, chances), return_inverse=True)[1]
