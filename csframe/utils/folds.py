"""Splits for held-out estimates, sound however few rows a class has."""

from numbers import Integral
from typing import Any

import numpy as np

from csframe.core.jit import Ints
from csframe.utils.errors import InputError, whole_number

Fold = tuple[Ints, Ints]


def stratified(y: Ints, n_folds: int, seed: int, copies: Ints | None = None) -> list[Fold]:
    """Deal each class round the folds. A class's only row is never held out.

    `copies` gives, for each row, the position of the one whose fold it must share.
    """
    dealt = np.arange(len(y)) if copies is None else np.unique(copies)
    shuffled = np.random.default_rng(seed).permutation(dealt)
    fold = np.empty(len(y), np.int64)
    fold[shuffled[np.argsort(y[shuffled], kind="stable")]] = np.arange(len(dealt)) % n_folds
    fold[dealt[np.bincount(y[dealt])[y[dealt]] == 1]] = -1
    fold = fold if copies is None else fold[copies]
    splits = [(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in range(n_folds)]
    return [(train, test) for train, test in splits if len(test)]


def at_most(count: int, rows: Ints, y: Ints, seed: int) -> Ints:
    """About `count` of `rows` in the classes' own shares, with a few of every class."""
    if len(rows) <= count:
        return rows
    labels = y[rows]
    chance = np.maximum(count / len(rows), 5 / np.bincount(labels)[labels])
    kept: Ints = rows[np.random.default_rng(seed).random(len(rows)) < chance]
    return kept


def splits_any_rows(cv: Any) -> bool:
    """Whether `cv` is a rule that fits any rows, as against splits that were made for certain ones.

    A splitter of the user's own may hold positions, or read a column, so it counts as the latter.
    """
    fixed = type(cv).__name__ in ("PredefinedSplit", "_CVIterableWrapper")
    return isinstance(cv, Integral) or (type(cv).__module__.startswith("sklearn.") and not fixed)


def among(splits: list[Fold], kept: Ints, n_rows: int) -> list[Fold]:
    """Splits of `n_rows` rows, as positions among the `kept` ones, less any with an empty side."""
    place = np.full(n_rows, -1)
    place[kept] = np.arange(len(kept))
    moved = ((place[train], place[test]) for train, test in splits)
    sides = ((train[train >= 0], test[test >= 0]) for train, test in moved)
    return [(train, test) for train, test in sides if len(train) and len(test)]


def from_cv(
    cv: Any, X: Any, y: Ints, groups: Any, seed: int, copies: Ints | None = None
) -> list[Fold]:
    """The folds that scikit-learn's `cv` and `groups` stand for."""
    from sklearn.model_selection import GroupKFold, check_cv

    if groups is not None and len(groups) != len(y):
        raise InputError(f"groups has {len(groups):,} entries, and there are {len(y):,} rows")
    if isinstance(cv, Integral):
        count = whole_number("cv", cv, least=2)
        if groups is None:
            return stratified(y, count, seed, copies)
        cv = GroupKFold(max(2, min(count, len(set(groups)))))
    try:
        rows = X if len(getattr(X, "shape", ())) else np.empty((len(y), 0))
        splits = check_cv(cv).split(rows, y, None if groups is None else np.asarray(groups))
        positions = np.arange(len(y))
        folds = [(np.sort(positions[train]), np.sort(positions[test])) for train, test in splits]
    except (ValueError, TypeError, IndexError) as error:
        raise InputError(f"cv cannot split these rows: {error}") from None
    if not folds or not all(len(train) and len(test) for train, test in folds):
        raise InputError("cv must give at least one split, with rows on both sides of each")
    return folds
