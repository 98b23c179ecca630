"""Rows that are copies of one another, which a split must keep on one side.

Equal rows are not always copies. With a few columns of a few values, rows are equal by chance, new
rows will be too, and holding all of a kind out would hide what there is to learn.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from csframe.core.jit import Floats, Ints

_COMMON = 20, 0.02  # a row repeated this often, and this large a share, is a kind and no accident
_UNLIKELY = 0.1  # of a row's repeats could be chance, for them to be copies
_MOST_COLUMNS = 40  # looked at for that chance
_FEWEST_TERMS = 5  # in a sparse row, for its repeat not to be chance
_BLOCK_CELLS = 2**18


def fingerprints(X: Any) -> Ints:
    """A 64-bit hash of each row of features, the same whether they are dense or sparse."""
    if not isinstance(X, np.ndarray):
        sums: Ints = np.cumsum(_mixed(X.data, X.indices), dtype=np.uint64)
        ends: Ints = np.append(np.uint64(0), sums)[X.indptr]
        return np.diff(ends)
    step, columns = max(1, _BLOCK_CELLS // X.shape[1]), np.arange(X.shape[1])
    blocks = (X[start : start + step] for start in range(0, max(1, len(X)), step))
    return np.concatenate([_mixed(block, columns).sum(axis=1) for block in blocks])


def _mixed(values: Floats, columns: Ints) -> Ints:
    bits = np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0).view(np.uint64)
    for factor in (0x9E3779B97F4A7C15, 2 * columns.astype(np.uint64) + 1, 0xBF58476D1CE4E5B9):
        bits = (bits ^ bits >> 31) * np.uint64(factor)
    return bits ^ bits >> 31


def copy_groups(
    X: Any, categories: Sequence[int] = (), counts: Floats | None = None
) -> Ints | None:
    """A number for each row that its copies share, or None if there are no copies.

    `categories` are the features that hold codes. `counts` says how often each row occurs.
    """
    _, first, kind = np.unique(fingerprints(X), return_index=True, return_inverse=True)
    counts = np.ones(len(kind)) if counts is None else counts
    repeats, total = np.bincount(kind, counts), counts.sum()
    suspect = (repeats > 1) & (repeats < max(_COMMON[0], _COMMON[1] * total))
    if not suspect.any():
        return None
    if isinstance(X, np.ndarray):
        chance = np.ones(len(first))
        for column in X.T[:: -(-X.shape[1] // _MOST_COLUMNS)]:
            values, value = np.unique(column, return_inverse=True)
            if len(values) == len(first) and len(categories) == X.shape[1]:
                return None  # a key, such as a postcode, and what follows from it
            chance *= (np.bincount(value, counts) / total)[value[first]]
        suspect &= total * chance < _UNLIKELY * (repeats - 1)
    else:
        suspect &= np.diff(X.indptr)[first] >= _FEWEST_TERMS
    return np.where(suspect[kind], first[kind], np.arange(len(kind))) if suspect.any() else None
