"""Did the decisions cost what the model expected? If not, these rows are unlike its training."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from csframe.core.jit import Floats
from csframe.metrics.bootstrap import Interval
from csframe.studies.decided import DecidedRows

_MOST_STRETCHES = 10
_STRETCH_ROWS = 50


@dataclass(frozen=True)
class Stretch:
    """Neighbouring rows, up to the row `end`."""

    end: int
    expected: float
    real: float


@dataclass(frozen=True)
class ClassShare:
    label: Any
    expected: float
    real: float


@dataclass(frozen=True)
class Drift:
    """`gap` is the real cost of a decision less the `expected` one.

    Its interval allows for chance in the training rows too, and that of `measured` only for chance
    in these. `classes` has the most surprising first.
    """

    expected: float
    gap: Interval
    measured: Interval
    stretches: list[Stretch]
    classes: list[ClassShare]


def drift(rows: DecidedRows, expected: Floats, shares: Floats | None, n_trained: float) -> Drift:
    """Against the cost that the model `expected` of each row, and its `shares` of classes.

    What it expects was itself learned from `n_trained` rows, which widens the interval.
    """
    paid, kept = rows.paid(rows.decisions), np.flatnonzero(rows.weights)
    count = int(np.clip(len(kept) // _STRETCH_ROWS, 1, _MOST_STRETCHES))
    stretches = [
        Stretch(
            int(part[-1]) + 1,
            float(np.average(expected[part], weights=rows.weights[part])),
            float(np.average(paid[part], weights=rows.weights[part])),
        )
        for part in np.array_split(kept, count)
    ]
    classes = []
    if shares is not None:
        columns = rows.classes.tolist(), shares.tolist(), rows.class_shares.tolist()
        classes = sorted(map(ClassShare, *columns), key=lambda one: -abs(one.real - one.expected))
    gap, wider = rows.interval(paid - expected), (1 + rows.n_rows / n_trained) ** 0.5
    low, high = (gap.estimate + wider * (end - gap.estimate) for end in (gap.low, gap.high))
    return Drift(rows.mean(expected), Interval(gap.estimate, low, high), gap, stretches, classes)
