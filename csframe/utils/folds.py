"""Cross-validation splits that work however few rows a class has."""

from numbers import Integral

import numpy as np

from csframe.core.jit import Ints
from csframe.utils.aliases import LabelsLike
from csframe.utils.errors import InputError, whole_number

Fold = tuple[Ints, Ints]
"""The positions of the training rows, and of the held-out rows."""

_MIN_SAMPLED_PER_CLASS = 5  # rows, on average


def stratified(y: Ints, n_folds: int, seed: int, copies: Ints | None = None) -> list[Fold]:
    """Shuffled, stratified K-fold splits. The only row of a class is never held out.

    `copies` gives, for each row, the position of a row whose fold it must share.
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
    """A random sample of about `count` of `rows`, which keeps a few rows of every class."""
    if len(rows) <= count:
        return rows
    labels = y[rows]
    probability = np.maximum(
        count / len(rows), _MIN_SAMPLED_PER_CLASS / np.bincount(labels)[labels]
    )
    kept: Ints = rows[np.random.default_rng(seed).random(len(rows)) < probability]
    return kept


def splits_any_rows(cv: object) -> bool:
    """Whether `cv` can split any set of rows, as opposed to holding splits of particular rows.

    A user's own splitter may hold positions or read a column, so it counts as the latter.
    """
    fixed = type(cv).__name__ in ("PredefinedSplit", "_CVIterableWrapper")
    return isinstance(cv, Integral) or (type(cv).__module__.startswith("sklearn.") and not fixed)


def among(splits: list[Fold], kept: Ints, n_rows: int) -> list[Fold]:
    """Restrict splits of `n_rows` rows to the `kept` rows, renumbered.

    A split that is left with an empty side is dropped.
    """
    place = np.full(n_rows, -1)
    place[kept] = np.arange(len(kept))
    moved = ((place[train], place[test]) for train, test in splits)
    sides = ((train[train >= 0], test[test >= 0]) for train, test in moved)
    return [(train, test) for train, test in sides if len(train) and len(test)]


def from_cv(
    cv: object, X: object, y: Ints, groups: LabelsLike, seed: int, copies: Ints | None = None
) -> list[Fold]:
    """The splits for scikit-learn's `cv` and `groups` arguments. `copies` is as in `stratified`."""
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
