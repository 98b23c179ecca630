"""Find duplicate rows, which must share a fold or they leak into the held-out score.

Not all equal rows are duplicates. With a few columns of a few values each, rows are equal by
chance, and new rows will be too. Holding out all such rows together would hide what there is to
learn, so only repeats that chance cannot explain count as copies.
"""

from collections.abc import Sequence

import numpy as np

from csframe.core.blocks import row_blocks
from csframe.core.jit import Floats, Ints
from csframe.core.trees import Matrix

# A row that occurs this often, both in number and as a share, is a common case and not a copy.
_COMMON_ROWS, _COMMON_SHARE = 20, 0.02
_MAX_SHARE_BY_CHANCE = 0.1  # repeats are copies if chance explains less than this share of them
_MAX_COLUMNS_COMPARED = 40  # in estimating how often a row would occur by chance
_MIN_SPARSE_TERMS = 5  # a sparse row with fewer may well be repeated by chance
_BLOCK_CELLS = 2**18


def fingerprints(X: Matrix) -> Ints:
    """A 64-bit hash of each row of features, the same whether they are dense or sparse."""
    if not isinstance(X, np.ndarray):
        sums: Ints = np.cumsum(_mixed(X.data, X.indices), dtype=np.uint64)
        ends: Ints = np.append(np.uint64(0), sums)[X.indptr]
        return np.diff(ends)
    blocks, columns = row_blocks(len(X), _BLOCK_CELLS // X.shape[1]), np.arange(X.shape[1])
    return np.concatenate([_mixed(X[block], columns).sum(axis=1) for block in blocks])


def _mixed(values: Floats, columns: Ints) -> Ints:
    """A hash of each cell, from its value and column. A zero hashes to 0, as if it were absent."""
    bits = np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0).view(np.uint64)
    for factor in (0x9E3779B97F4A7C15, 2 * columns.astype(np.uint64) + 1, 0xBF58476D1CE4E5B9):
        bits = (bits ^ bits >> 31) * np.uint64(factor)
    return bits ^ bits >> 31


def copy_groups(
    X: Matrix, categories: Sequence[int] = (), counts: Floats | None = None
) -> Ints | None:
    """For each row, the position of its first copy; or None if no row has a copy.

    `categories` are the features that hold category codes. `counts` says how often each row occurs.
    """
    _, first, kind = np.unique(fingerprints(X), return_index=True, return_inverse=True)
    counts = np.ones(len(kind)) if counts is None else counts
    repeats, total = np.bincount(kind, counts), counts.sum()
    suspect = (repeats > 1) & (repeats < max(_COMMON_ROWS, _COMMON_SHARE * total))
    if not suspect.any():
        return None
    if isinstance(X, np.ndarray):
        probability = np.ones(len(first))
        for column in X.T[:: -(-X.shape[1] // _MAX_COLUMNS_COMPARED)]:
            values, value = np.unique(column, return_inverse=True)
            if len(values) == len(first) and len(categories) == X.shape[1]:
                return None  # one column, such as a postcode, determines all the others
            probability *= (np.bincount(value, counts) / total)[value[first]]
        suspect &= total * probability < _MAX_SHARE_BY_CHANCE * (repeats - 1)
    else:
        suspect &= np.diff(X.indptr)[first] >= _MIN_SPARSE_TERMS
    return np.where(suspect[kind], first[kind], np.arange(len(kind))) if suspect.any() else None
