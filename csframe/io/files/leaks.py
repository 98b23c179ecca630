"""Detect target leakage: a feature that predicts the label almost perfectly by itself."""

import numpy as np
import polars as pl

_MIN_ROWS = 20
_MIN_ROWS_PER_CATEGORY = 10
_MIN_EXPECTED_CHANGES = 8
_MAX_SHARE_OF_EXPECTED = 0.03


def gives_away(column: pl.Series, labels: pl.Series) -> bool:
    """Whether rows that are neighbours in this column nearly always share their label.

    This is a runs test. The rows are sorted by the column, and the changes of label from one row to
    the next are compared with the number expected at random. Categories have no order, so for them
    only changes within a value count.
    """
    if len(column) < _MIN_ROWS:
        return False
    order = np.random.default_rng(0).permutation(len(column))  # the file's own order is no evidence
    shuffled = pl.DataFrame({"x": column, "y": labels})[order]
    x, y = shuffled.drop_nulls("y").sort("x", maintain_order=True)
    shares = y.unique_counts().to_numpy() / max(1, len(y))
    change_probability, changed = 1 - (shares**2).sum(), y != y.shift()
    unavoidable = len(shares) - 1
    if _is_copy(x, y):
        return True
    if _are_few(int(changed.sum()) - unavoidable, len(y) * change_probability - unavoidable):
        return True
    if x.dtype != pl.String or x.n_unique() * _MIN_ROWS_PER_CATEGORY > len(x):
        return False
    within = changed.filter(x.eq_missing(x.shift()))
    return _are_few(int(within.sum()), len(within) * change_probability)


def _is_copy(x: pl.Series, y: pl.Series) -> bool:
    """Whether x is y under other names. The runs test misses that if a class has very few rows."""
    if len(y) < _MIN_ROWS or len(counts := y.unique_counts()) < 2 or (counts < 2).any():
        return False
    return x.n_unique() == len(counts) == pl.DataFrame([x, y]).n_unique()


def _are_few(changes: float, expected: float) -> bool:
    return bool(expected >= _MIN_EXPECTED_CHANGES and changes <= _MAX_SHARE_OF_EXPECTED * expected)
