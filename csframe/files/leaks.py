"""Find a feature that gives the label away."""

import numpy as np
import polars as pl

_LEAST_ROWS = 20


def gives_away(column: pl.Series, labels: pl.Series) -> bool:
    """Whether rows that are neighbours in this column nearly always share their label."""
    if len(column) < _LEAST_ROWS:
        return False
    order = np.random.default_rng(0).permutation(len(column))  # the file's own order is no evidence
    shuffled = pl.DataFrame({"x": column, "y": labels})[order]
    pairs = shuffled.drop_nulls("y").sort("x", maintain_order=True)
    shares = pairs["y"].unique_counts().to_numpy() / max(1, len(pairs))
    by_chance = len(pairs) * (1 - (shares**2).sum())
    changes = (pairs["y"] != pairs["y"].shift()).sum()
    categories = min(column.n_unique(), len(pairs) // 10) if column.dtype == pl.String else 0
    unavoidable = max(len(shares), categories) - 1
    return bool(by_chance >= 8 and changes - unavoidable <= 0.03 * by_chance)
