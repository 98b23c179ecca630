"""The held-out rows of each fold, on which a model is scored and calibrated."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.utils import folds

_MAX_TEST_ROWS = 30_000  # in a fold; more would not change which model is chosen
_MAX_STAND_INS = 20  # per row and fold (see `HeldOut`); a single one would make calibration noisy


@dataclass(frozen=True)
class HeldOut:
    """Held-out rows: a model predicts from the features of `shown`, and is scored on `rows`.

    The two are the same, except for a class that no fold holds out, such as one with a single row.
    If it were left out, calibration would learn that it never occurs. So its rows are scored as if
    the model knew nothing about them: in every fold, each borrows the features of several random
    rows (its stand-ins), and divides its weight among them.
    """

    rows: Ints
    shown: Ints
    weights: Floats

    @classmethod
    def none(cls) -> "HeldOut":
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))

    def __len__(self) -> int:
        return len(self.rows)

    def __add__(self, more: "HeldOut") -> "HeldOut":
        return HeldOut(*map(np.append, vars(self).values(), vars(more).values()))


def rounds(
    y: Ints, weights: Floats, splits: list[folds.Fold], seed: int, most_rows: int
) -> Iterator[tuple[Ints, HeldOut]]:
    """Yield each fold's training rows, sampled down to about `most_rows`, and its held-out rows."""
    tested = np.zeros(y.max() + 1, bool)
    for _, test in splits:
        tested[y[test[weights[test] > 0]]] = True
    untested = np.flatnonzero(~tested[y] & (weights > 0))
    for number, (train, test) in enumerate(splits):
        test = folds.at_most(_MAX_TEST_ROWS, test[weights[test] > 0], y, number)
        if len(test):
            repeats = int(np.clip(len(test) // max(1, len(untested)), 1, _MAX_STAND_INS))
            rows = untested.repeat(repeats)
            others = np.random.default_rng([seed, number]).choice(test, len(rows))
            part = weights[rows] * weights[test].sum() / weights.sum() / repeats
            held = HeldOut(test, test, weights[test]) + HeldOut(rows, others, part)
            yield folds.at_most(most_rows, train, y, number), held
