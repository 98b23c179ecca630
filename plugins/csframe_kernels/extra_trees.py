"""Extremely randomised trees, quick enough to regrow for each label."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from csframe.core import kernel
from csframe.protocols import Trees

_MOST_TRIED = 100  # features at a node
_ROUNDING = 1e-9  # the features are standardised, so values this close are equal
_FINEST = 500  # a node with under one in this many of the rows is a leaf


def extra_trees(X: Any, y: Any, weights: Any, n_classes: int, n_trees: int, seed: int) -> Trees:
    """Trees whose sum is each class's share. They try half the features at a node."""
    columns, rng = np.array(X.T, order="C"), np.random.default_rng(seed)
    tried, least = min(math.ceil(X.shape[1] / 2), _MOST_TRIED), max(2, len(y) // _FINEST)
    y, weights = np.array(y, np.int64), np.array(weights, np.float64)
    sizes, feature, left, threshold, shares = grow(
        columns, y, weights, n_classes, n_trees, tried, least, rng
    )
    trees = Trees.pack(
        sizes=sizes,
        feature=feature,
        threshold=threshold,
        left=left,
        right=left + 1,
        missing_left=np.zeros(len(left), bool),
        value=np.zeros(len(left)),
        bias=np.zeros(n_classes),
    )
    return replace(trees, values=shares / n_trees)


@kernel
def grow(
    columns: Any,
    y: Any,
    weights: Any,
    n_classes: int,
    n_trees: int,
    tried: int,
    least: int,
    rng: Any,
) -> tuple[Any, Any, Any, Any, Any]:
    """The trees' sizes; each node's feature, left child and threshold; the leaves' class shares.

    A right child follows the left one.
    """
    room = n_trees * 2 * len(y)
    sizes, features = np.zeros(n_trees, np.int64), np.zeros(room, np.int32)
    lefts, thresholds = np.full(room, -1, np.int32), np.zeros(room)
    shares = np.empty((room // 2, n_classes))  # pages that no leaf reaches take no memory
    rows, order = np.arange(len(y)), np.arange(len(columns))
    spans, sums = np.empty((2 * len(y), 2), np.int64), np.empty((2, n_classes))
    base = n_leaves = 0
    for tree in range(n_trees):
        spans[0, 0], spans[0, 1] = 0, len(y)
        node, size = 0, 1
        while node < size:
            start, end = spans[node, 0], spans[node, 1]
            own, total = rows[start:end], sums[0]
            total[:] = 0
            for row in own:
                total[y[row]] += weights[row]
            feature, threshold = -1, 0.0
            if len(own) >= least and np.count_nonzero(total) > 1:
                feature, threshold = _best_split(columns, y, weights, own, order, tried, sums, rng)
            if feature < 0:
                weight = total.sum()
                for k in range(n_classes):
                    shares[n_leaves, k] = total[k] / weight
                n_leaves += 1
            else:
                middle = start
                for at in range(start, end):
                    if columns[feature, rows[at]] <= threshold:
                        rows[at], rows[middle] = rows[middle], rows[at]
                        middle += 1
                features[base + node], thresholds[base + node] = feature, threshold
                lefts[base + node] = size
                spans[size, 0], spans[size, 1] = start, middle
                spans[size + 1, 0], spans[size + 1, 1] = middle, end
                size += 2
            node += 1
        sizes[tree] = size
        base += size
    return sizes, features[:base], lefts[:base], thresholds[:base], shares[:n_leaves]


@kernel
def _best_split(
    columns: Any, y: Any, weights: Any, rows: Any, order: Any, tried: int, sums: Any, rng: Any
) -> tuple[int, float]:
    """Of a random cut in each of `tried` features that vary, the one of least entropy."""
    total, left = sums[0], sums[1]
    least, best, best_cut = np.inf, -1, 0.0
    for place in range(len(order)):
        pick = place + int(rng.random() * (len(order) - place))
        order[place], order[pick] = order[pick], order[place]
        column, low, high = columns[order[place]], np.inf, -np.inf
        for row in rows:
            low, high = min(low, column[row]), max(high, column[row])
        cut = low + rng.random() * (high - low)
        if high - low < _ROUNDING or cut >= high:
            continue
        left[:] = 0
        for row in rows:
            left[y[row]] += weights[row] * (column[row] <= cut)
        entropy = _x_log_x(left.sum()) + _x_log_x(total.sum() - left.sum())
        for k in range(len(total)):
            entropy -= _x_log_x(left[k]) + _x_log_x(total[k] - left[k])
        if entropy < least - 1e-9:
            least, best, best_cut = entropy, order[place], cut
        if (tried := tried - 1) == 0:
            break
    return best, best_cut


@kernel
def _x_log_x(x: float) -> float:
    return x * math.log(x) if x > 0 and x != 1 else 0.0
