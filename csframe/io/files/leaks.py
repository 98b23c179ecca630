"""Find a feature that gives the label away."""

import numpy as np
import polars as pl

_LEAST_ROWS = 20
_LEAST_ROWS_PER_CATEGORY = 10
_LEAST_EXPECTED_CHANGES = 8
_MOST_CHANGES_SHARE = 0.03


def gives_away(column: pl.Series, labels: pl.Series) -> bool:
    """Whether rows that are neighbours in this column nearly always share their label.

    The rows are sorted by the column, and the changes of label from one row to the next are
    counted against the number that chance would give. A category's values have no order, so for
    text whose values recur it is enough that the label seldom changes within a value.
    """
    if len(column) < _LEAST_ROWS:
        return False
    order = np.random.default_rng(0).permutation(len(column))  # the file's own order is no evidence
    shuffled = pl.DataFrame({"x": column, "y": labels})[order]
    x, y = shuffled.drop_nulls("y").sort("x", maintain_order=True)
    shares = y.unique_counts().to_numpy() / max(1, len(y))
    chance, changed = 1 - (shares**2).sum(), y != y.shift()
    unavoidable = len(shares) - 1
    if _are_few(int(changed.sum()) - unavoidable, len(y) * chance - unavoidable):
        return True
    if x.dtype != pl.String or x.n_unique() * _LEAST_ROWS_PER_CATEGORY > len(x):
        return False
    within = changed.filter(x.eq_missing(x.shift()))
    return _are_few(int(within.sum()), len(within) * chance)


def _are_few(changes: float, expected: float) -> bool:
    return bool(expected >= _LEAST_EXPECTED_CHANGES and changes <= _MOST_CHANGES_SHARE * expected)
