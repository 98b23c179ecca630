"""Detect a frequency table, in which each row stands for many cases and its weight counts them.

Holding out such a row would hide all the cases of its kind. So the row is repeated, and the repeats
are spread over the folds. A frequency table is recognised by its rows, and never by whether its
weights are whole numbers: counts, percentages and shares of one table all give the same repeats.
"""

from collections.abc import Sequence

import numpy as np

from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix
from csframe.utils.copies import copy_groups, fingerprints
from csframe.utils.weights import standardised

_MAX_TABLE_ROWS = 2_000
_MAX_ROWS_WITH_DUPLICATES = 60  # a longer table with duplicate rows is a list of single cases
_TOTAL_REPEATS = 1_000, 20_000  # the fewest and the most
_MAX_DISTINCT_SHARE = 0.75  # of the rows, for values to count as recurring
_MIN_GRID_SHARE = 0.1  # of the combinations of the columns' values that must occur
# These three are not round numbers, so that no usual weight lies on the edge of a rule.
_UNEVEN_RATIO = 2**0.5  # of the largest weight to the smallest
_MIN_EVEN_COUNT = 3**0.5
_ROUND_UP_FROM = 2**-1.5


def repeats(X: Matrix, categories: Sequence[int], y: Ints, weights: Floats) -> Ints | None:
    """How often to repeat each row of a frequency table, or None if the rows are not one.

    `categories` are the features that hold codes, and `weights` are positive. Their unit matters
    in one case only: even weights near 1 or below are single cases, and larger ones are counts.
    """
    if len(y) > _MAX_TABLE_ROWS:
        return None
    even = weights.max() < _UNEVEN_RATIO * weights.min()
    if (even and weights.mean() < _MIN_EVEN_COUNT) or not _is_tabulated(X, categories, y):
        return None
    weights = standardised(weights)
    total = np.clip(weights.sum() / weights.min(), *_TOTAL_REPEATS)
    counts: Ints = np.ceil(total * weights / weights.sum() - _ROUND_UP_FROM).astype(np.int64)
    counts = counts.clip(1)
    # Repeats that chance could not explain would be kept in one fold, and so gain nothing.
    repeated = X[np.repeat(np.arange(len(y)), counts)]
    return counts if copy_groups(repeated, categories) is None else None


def _is_tabulated(X: Matrix, categories: Sequence[int], y: Ints) -> bool:
    """Whether each row is one cell of a cross-tabulation of recurring features by class."""
    distinct, kinds = np.unique(fingerprints(X), return_inverse=True)
    n_cells = len(np.unique(kinds * (y.max() + 1) + y))
    if len(y) > max(n_cells, _MAX_ROWS_WITH_DUPLICATES):
        return False
    most_distinct = _MAX_DISTINCT_SHARE * len(y)
    if len(distinct) <= most_distinct:
        return True
    if not isinstance(X, np.ndarray):
        return False
    levels = np.array([len(np.unique(column)) for column in X.T])
    discrete = (np.delete(levels, list(categories)) <= most_distinct).all()
    return bool(discrete and np.log(levels).sum() <= np.log(len(distinct) / _MIN_GRID_SHARE))
