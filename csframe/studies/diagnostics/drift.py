"""The real cost against the model's expected cost. A gap suggests drift or overconfidence."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from csframe.core.jit import Floats
from csframe.metrics.interval import Interval
from csframe.studies.decided import DecidedRows

MATERIAL_EXCESS = 0.25
"""The share of the expected cost by which the real cost must exceed it to be warned of."""

_MAX_BLOCKS = 10
_MIN_ROWS_PER_BLOCK = 50


@dataclass(frozen=True)
class RowBlock:
    """The mean expected and real cost of consecutive rows, up to the row `end`."""

    end: int
    expected: float
    real: float


@dataclass(frozen=True)
class ClassShare:
    """The share of rows that the model expected to be of a class, and the real share."""

    label: Hashable
    expected: float
    real: float


@dataclass(frozen=True)
class Drift:
    """The real mean cost of a decision less the `expected` one, as `gap` and as `measured`.

    The interval of `measured` allows for sampling error in these rows, and that of `gap` in the
    training rows too. `stretches` follows both costs along the rows. `classes` starts with the
    class whose share is furthest from what was expected.
    """

    expected: float
    gap: Interval
    measured: Interval
    stretches: list[RowBlock]
    classes: list[ClassShare]


def drift(rows: DecidedRows, expected: Floats, shares: Floats | None, n_trained: float) -> Drift:
    """Compare the real costs with each row's `expected` cost, and the classes with their `shares`.

    The expectation was itself estimated from `n_trained` rows, which widens the interval.
    """
    paid, kept = rows.row_cost, np.flatnonzero(rows.weights)
    count = int(np.clip(len(kept) // _MIN_ROWS_PER_BLOCK, 1, _MAX_BLOCKS))
    stretches = [
        RowBlock(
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
