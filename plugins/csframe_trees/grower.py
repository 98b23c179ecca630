"""Grow unpruned entropy trees, quickly enough to refit a forest for every candidate label.

Every random draw is a hash. A bootstrap count hashes the seed, the tree and the row, and a node's
features hash its path from the root. One more label then changes only the branches that it reaches,
so the difference between two forests is due to that label and not to noise.
"""

import math
from typing import Any

import numpy as np

from csframe.core import kernel
from csframe_trees.arrays import Bools, Floats, Ints

MISSING = 2**30
"""The rank of a missing value, past every other."""


@kernel
def _mix(state: int | np.integer[Any], value: int | np.integer[Any]) -> np.uint64:
    """Hash `value` into `state`, with one step of the SplitMix64 generator."""
    z = np.uint64(state) + (np.uint64(value) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def bootstrap(rows: Ints, weights: Floats, seed: int, n_trees: int) -> Ints:
    """How often each tree draws each row: a Poisson count whose mean is the row's weight."""
    counts = np.zeros((n_trees, len(rows)), np.int32)
    for tree in range(n_trees):
        for n in range(len(rows)):
            if weights[n] > 100:  # where exp would soon underflow, and the draw hardly varies
                counts[tree, n] = round(weights[n])
                continue
            draw = float(_mix(_mix(seed, tree), rows[n]) >> np.uint64(11)) / 2.0**53
            term = math.exp(-weights[n])
            while draw > term > 0:
                draw -= term
                counts[tree, n] += 1
                term *= weights[n] / counts[tree, n]
    return counts


@kernel
def rank(X: Floats) -> Ints:
    """Each value's rank among the distinct values of its column, as (features, rows)."""
    ranks = np.empty((X.shape[1], len(X)), np.int32)
    for feature in range(X.shape[1]):
        column = X[:, feature].copy()
        place, previous = -1, np.nan
        for n in np.argsort(column):
            place += int(column[n] != previous)
            previous = column[n]
            ranks[feature, n] = MISSING if math.isnan(column[n]) else place
    return ranks


@kernel
def _sort(rows: Ints, ranks: Ints, ordered: Ints, tally: Ints) -> int:
    """Sort `rows` by rank into `ordered`, missing values last. Return how many are not missing."""
    low, high, n_present = MISSING, -1, 0
    for row in rows:
        if ranks[row] != MISSING:
            low, high, n_present = min(low, ranks[row]), max(high, ranks[row]), n_present + 1
    span = high - low + 1
    if n_present and span <= len(rows) ** 2 // 4:  # counting is then quicker than insertion
        tally[: span + 2] = 0
        for row in rows:
            tally[min(ranks[row] - low, span) + 1] += 1
        for place in range(span):
            tally[place + 1] += tally[place]
        for row in rows:
            place = min(ranks[row] - low, span)
            ordered[tally[place]] = row
            tally[place] += 1
    else:
        for n in range(len(rows)):
            at = n
            while at and ranks[ordered[at - 1]] > ranks[rows[n]]:
                ordered[at] = ordered[at - 1]
                at -= 1
            ordered[at] = rows[n]
    return n_present


@kernel
def _entropy(left: Ints, total: Ints, xlogx: Floats) -> float:
    """The summed entropy of a split's two sides, each weighted by its number of rows."""
    n_left = n_right = 0
    entropy = 0.0
    for k in range(len(total)):
        n_left += left[k]
        n_right += total[k] - left[k]
        entropy -= xlogx[left[k]] + xlogx[total[k] - left[k]]
    return float(entropy + xlogx[n_left] + xlogx[n_right])


@kernel
def _best_cut(
    ordered: Ints,
    n_present: int,
    ranks: Ints,
    categorical: bool,
    y: Ints,
    counts: Ints,
    total: Ints,
    left: Ints,
    xlogx: Floats,
) -> tuple[float, int, bool]:
    """Find the split of least entropy on one feature, among the rows in `ordered`.

    Returns the entropy, the last position in `ordered` that goes left (-1 if there is no split),
    and whether missing values go left. On a categorical feature, only the category at that position
    goes left.
    """
    best, cut, missing_left = np.inf, -1, False
    has_missing = n_present < len(ordered)
    for with_missing in range(2 if has_missing and not categorical else 1):
        left[:] = 0
        if with_missing:
            for row in ordered[n_present:]:
                left[y[row]] += counts[row]
        for at in range(n_present):
            row = ordered[at]
            left[y[row]] += counts[row]
            if at + 1 < n_present and ranks[ordered[at + 1]] == ranks[row]:
                continue
            if at + 1 < n_present or (
                (has_missing and not with_missing)
                or (categorical and ranks[ordered[0]] != ranks[row])
            ):
                entropy = _entropy(left, total, xlogx)
                if entropy < best - 1e-9:
                    best, cut, missing_left = entropy, at, with_missing == 1
            if categorical:
                left[:] = 0
    return best, cut, missing_left


@kernel
def grow(
    X: Floats,
    ranks: Ints,
    categorical: Bools,
    y: Ints,
    n_classes: int,
    samples: Ints,
    max_features: int,
    seed: int,
    first_tree: int,
) -> tuple[Ints, Ints, Floats, Ints]:
    """Grow a tree for each row of bootstrap counts in `samples`, in the layout of `Trees.pack`.

    Returns each tree's number of nodes; each node's feature, left child (the right one is the next)
    and whether missing values go left; each node's threshold or category; and each leaf's class
    counts.
    """
    n_trees, (n_features, n_rows) = len(samples), ranks.shape
    max_nodes = 2 * np.count_nonzero(samples) + n_trees
    sizes, links = np.zeros(n_trees, np.int64), np.full((max_nodes, 3), -1, np.int32)
    thresholds, leaves = (
        np.zeros(max_nodes),
        np.empty((max_nodes // 2 + n_trees, n_classes), np.int32),
    )
    xlogx = np.zeros(samples.sum(axis=1).max() + 1)
    for count in range(1, len(xlogx)):
        xlogx[count] = count * math.log(count)

    rows, ordered = np.empty(n_rows, np.int32), np.empty(n_rows, np.int32)
    tally, features = np.empty(n_rows + 2, np.int32), np.empty(n_features, np.int32)
    total, left = np.empty(n_classes, np.int64), np.empty(n_classes, np.int64)
    spans, paths = np.empty((2 * n_rows + 1, 2), np.int32), np.empty(2 * n_rows + 1, np.uint64)
    base = n_leaves = 0
    for tree in range(n_trees):
        counts, n_drawn = samples[tree], 0
        for row in range(n_rows):
            if counts[row]:
                rows[n_drawn] = row
                n_drawn += 1
        spans[0, 0], spans[0, 1], paths[0] = 0, n_drawn, _mix(seed + 1, first_tree + tree)
        node, size = 0, 1
        while node < size:
            start, end = spans[node, 0], spans[node, 1]
            own = rows[start:end]
            total[:] = 0
            for row in own:
                total[y[row]] += counts[row]

            best, tried = np.inf, 0
            if total.max() < total.sum():
                for place in range(n_features):
                    features[place] = place
                for place in range(n_features):
                    pick = place + int(_mix(paths[node], place + 2) % np.uint64(n_features - place))
                    feature, features[pick] = features[pick], features[place]
                    n_present = _sort(own, ranks[feature], ordered, tally)
                    entropy, cut, missing_left = _best_cut(
                        ordered[: len(own)],
                        n_present,
                        ranks[feature],
                        categorical[feature],
                        y,
                        counts,
                        total,
                        left,
                        xlogx,
                    )
                    if entropy < best - 1e-9:
                        best, threshold = entropy, X[ordered[cut], feature]
                        if not categorical[feature]:
                            if n_present == len(own):  # missing values will take the larger side
                                missing_left = 2 * (cut + 1) > n_present
                            above = X[ordered[cut + 1], feature] if cut + 1 < n_present else np.inf
                            middle = threshold / 2 + above / 2
                            threshold = middle if middle < above or above == np.inf else threshold
                        links[base + node, 0], links[base + node, 2] = feature, missing_left
                        thresholds[base + node] = threshold
                    tried += int(cut >= 0)  # a feature that cannot split does not count
                    if tried == max_features:
                        break

            if best == np.inf:
                for k in range(n_classes):
                    leaves[n_leaves, k] = total[k]
                n_leaves += 1
            else:
                feature, threshold, n_left = links[base + node, 0], thresholds[base + node], 0
                for at in range(len(own)):
                    value = X[own[at], feature]
                    goes_left = value == threshold if categorical[feature] else value <= threshold
                    if goes_left or (math.isnan(value) and links[base + node, 2]):
                        own[at], own[n_left] = own[n_left], own[at]
                        n_left += 1
                links[base + node, 1] = size
                spans[size, 0], spans[size, 1] = start, start + n_left
                spans[size + 1, 0], spans[size + 1, 1] = start + n_left, end
                paths[size], paths[size + 1] = _mix(paths[node], 0), _mix(paths[node], 1)
                size += 2
            node += 1
        sizes[tree] = size
        base += size
    return sizes, links[:base], thresholds[:base], leaves[:n_leaves]
