"""The rows on which a model is judged or calibrated."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.utils import folds

_MOST_TEST_ROWS = 30_000  # more would change no choice
_MOST_STAND_INS = 20  # for a row in a fold; with one, its luck would set the calibration


@dataclass(frozen=True)
class HeldOut:
    """A model is shown the features of `shown`, and judged on the classes and costs of `rows`.

    The two differ for a class that no fold holds out, as when it has one row. Left out, it would
    seem never to occur. So its rows count as rows that the model knows nothing about: each takes
    the features of several others, in every fold, at a part of its weight.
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
    """Each fold's training rows, at most about `most_rows` of them, and those that it holds out."""
    tested = np.zeros(y.max() + 1, bool)
    for _, test in splits:
        tested[y[test[weights[test] > 0]]] = True
    untested = np.flatnonzero(~tested[y] & (weights > 0))
    for number, (train, test) in enumerate(splits):
        test = folds.at_most(_MOST_TEST_ROWS, test[weights[test] > 0], y, number)
        if len(test):
            repeats = int(np.clip(len(test) // max(1, len(untested)), 1, _MOST_STAND_INS))
            rows = untested.repeat(repeats)
            others = np.random.default_rng([seed, number]).choice(test, len(rows))
            part = weights[rows] * weights[test].sum() / weights.sum() / repeats
            held = HeldOut(test, test, weights[test]) + HeldOut(rows, others, part)
            yield folds.at_most(most_rows, train, y, number), held
