"""Calibration: whether classes occur as often as the model's probabilities say."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.studies.decided import DecidedRows

_MAX_BINS = 10
_MIN_ROWS_PER_BIN = 30
_N_SIMULATIONS = 500


@dataclass(frozen=True)
class Bin:
    """One point of a reliability diagram: the mean probability, and the share that came true."""

    predicted: float
    observed: float
    rows: int


@dataclass(frozen=True)
class Calibration:
    """A reliability diagram for the class `label`, or for each row's likeliest if that is None.

    `error` is the expected calibration error: the mean gap between a bin's predicted and observed
    share. A perfectly calibrated model's error would be below `chance` 95% of the time, on as many
    rows.
    """

    label: Hashable
    bins: list[Bin]
    error: float
    chance: float


def calibration(rows: DecidedRows, probabilities: Floats) -> Calibration:
    """Measure calibration for the rarer of two classes, or else for each row's likeliest class."""
    binary, rarer = len(rows.classes) == 2, rows.class_shares.argmin()
    about = np.full(len(rows.y), rarer) if binary else probabilities.argmax(axis=1)
    kept = np.flatnonzero(rows.weights)
    predictions, weights = probabilities[kept, about[kept]], rows.weights[kept]
    bins = _bins(predictions)

    def mean(values: Floats) -> Floats:
        return np.bincount(bins, values * weights) / np.bincount(bins, weights)

    predicted, observed = mean(predictions), mean((rows.y == about)[kept])
    counts, shares = np.bincount(bins), np.bincount(bins, weights) / weights.sum()
    effective = np.bincount(bins, weights) ** 2 / np.bincount(bins, weights**2)
    sizes = effective.round().astype(np.int64)
    draws = np.random.default_rng(0).binomial(
        sizes, predicted.clip(0, 1), (_N_SIMULATIONS, len(sizes))
    )
    return Calibration(
        rows.classes.tolist()[rarer] if binary else None,
        list(map(Bin, predicted.tolist(), observed.tolist(), counts.tolist())),
        float(np.abs(observed - predicted) @ shares),
        float(np.quantile(np.abs(draws / sizes - predicted) @ shares, 0.95)),
    )


def _bins(predictions: Floats) -> Ints:
    """Each row's bin. The bins are of about equal size, and equal predictions share one."""
    count = int(np.clip(len(predictions) // _MIN_ROWS_PER_BIN, 1, _MAX_BINS))
    edges = np.quantile(predictions, np.arange(1, count) / count)
    return np.unique(np.searchsorted(edges, predictions), return_inverse=True)[1]
