"""Shapley values by permutation sampling, with antithetic pairs.

A walk goes from a background row to the explained row, replacing one column at a time. Each step's
change in the value is credited to the column that it replaced. The changes along a walk add up to
the whole difference, and a column that the value ignores changes nothing, so both hold exactly
however few walks there are. Every order is also walked backwards, which makes the result exact for
the interactions of two columns.
"""

from collections.abc import Callable

import numpy as np

from csframe.core.jit import Bools, Floats, Ints

_STEPS_PER_ROW = 1_600  # exceeded only to reach _MIN_BACKGROUND_ROWS
_MIN_BACKGROUND_ROWS = 4


def effects(value: Callable[[Ints, Ints, Ints], Floats], differs: Bools) -> tuple[Floats, float]:
    """Each column's effect, and the mean value of the background rows that were used.

    `differs` says in which columns each background differs from the row. `value(places, walks,
    reached)` gives the value at some points of the walks: the columns whose `places[walk]` are
    below `reached` are the row's own, and the rest those of the background `walk // 2`.
    """
    affordable = np.count_nonzero(2 * differs.sum(axis=1).cumsum() <= _STEPS_PER_ROW)
    differs = np.repeat(differs[: max(_MIN_BACKGROUND_ROWS, affordable)], 2, axis=0)
    count, width = differs.shape
    places = np.random.default_rng(0).permuted(np.tile(np.arange(width), (count, 1)), axis=1)
    places[1::2] = width - 1 - places[::2]

    walks, columns = np.nonzero(differs)
    order = np.lexsort((places[walks, columns], walks))
    walks, columns = walks[order], columns[order]
    reached = np.concatenate([np.zeros(count, np.int64), places[walks, columns] + 1])
    values = value(places, np.concatenate([np.arange(count), walks]), reached)
    starts, after = values[:count], values[count:]
    before = np.where(np.diff(walks, prepend=-1) == 0, np.roll(after, 1), starts[walks])
    return np.bincount(columns, after - before, width) / count, float(starts.mean())
