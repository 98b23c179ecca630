"""Extremely randomised trees (Geurts et al., 2006), quick enough to regrow after every label."""

import math
from dataclasses import replace

import numpy as np

from csframe.core import kernel
from csframe.protocols import Trees
from csframe_kernels.arrays import Floats, Ints

_MAX_FEATURES_PER_NODE = 100
_MIN_SOFT_LABEL_SHARE = 0.05  # of its likeliest class, for a row to count in another too
_EQUALITY_TOLERANCE = 1e-9  # the features are standardised, so values this close are equal
_MAX_ROWS_OVER_SPLIT_SIZE = 500  # a node with less than 1/500 of the rows is a leaf


def extra_trees(
    X: Floats, targets: Floats, weights: Floats, n_trees: int, seed: int, min_split: int = 2
) -> Trees:
    """Grow trees whose summed outputs are class probabilities. A node tries half the features.

    A row with a soft label counts as one weighted row for each of its likely classes. A node with
    fewer than `min_split` rows is a leaf.
    """
    rows, y = np.nonzero(targets >= _MIN_SOFT_LABEL_SHARE * targets.max(axis=1, keepdims=True))
    columns, rng = np.array(X[rows].T, order="C"), np.random.default_rng(seed)
    y, weights, n_classes = (
        np.array(y, np.int64),
        weights[rows] * targets[rows, y],
        targets.shape[1],
    )
    max_features = min(math.ceil(X.shape[1] / 2), _MAX_FEATURES_PER_NODE)
    min_split = max(min_split, len(y) // _MAX_ROWS_OVER_SPLIT_SIZE)
    sizes, feature, left, threshold, shares = grow(
        columns, y, weights, n_classes, n_trees, max_features, min_split, rng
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
    columns: Floats,
    y: Ints,
    weights: Floats,
    n_classes: int,
    n_trees: int,
    max_features: int,
    min_split: int,
    rng: np.random.Generator,
) -> tuple[Ints, Ints, Ints, Floats, Floats]:
    """Grow the trees breadth first, on `columns`, which has a row for each feature.

    Returns each tree's number of nodes; each node's feature, left child (-1 for a leaf) and
    threshold; and each leaf's weighted class shares. A right child directly follows the left one.
    """
    max_nodes = n_trees * 2 * len(y)
    sizes, features = np.zeros(n_trees, np.int64), np.zeros(max_nodes, np.int32)
    lefts, thresholds = np.full(max_nodes, -1, np.int32), np.zeros(max_nodes)
    shares = np.empty((max_nodes // 2, n_classes))  # pages that no leaf reaches take no memory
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
            if len(own) >= min_split and np.count_nonzero(total) > 1:
                feature, threshold = _best_split(
                    columns, y, weights, own, order, max_features, sums, rng
                )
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
    columns: Floats,
    y: Ints,
    weights: Floats,
    rows: Ints,
    order: Ints,
    max_features: int,
    sums: Floats,
    rng: np.random.Generator,
) -> tuple[int, float]:
    """Draw a random cut in each of `max_features` features, and return the one of least entropy.

    Constant features do not count. The feature is -1 if none varies. `sums[0]` holds the node's
    class weights, and `sums[1]` is scratch space.
    """
    total, left = sums[0], sums[1]
    least, best, best_cut = np.inf, -1, 0.0
    for place in range(len(order)):
        pick = place + int(rng.random() * (len(order) - place))
        order[place], order[pick] = order[pick], order[place]
        column, low, high = columns[order[place]], np.inf, -np.inf
        for row in rows:
            low, high = min(low, column[row]), max(high, column[row])
        cut = low + rng.random() * (high - low)
        if high - low < _EQUALITY_TOLERANCE or cut >= high:
            continue
        left[:] = 0
        for row in rows:
            left[y[row]] += weights[row] * (column[row] <= cut)
        entropy = _x_log_x(left.sum()) + _x_log_x(total.sum() - left.sum())
        for k in range(len(total)):
            entropy -= _x_log_x(left[k]) + _x_log_x(total[k] - left[k])
        if entropy < least - 1e-9:
            least, best, best_cut = entropy, order[place], cut
        if (max_features := max_features - 1) == 0:
            break
    return best, best_cut


@kernel
def _x_log_x(x: float) -> float:
    return x * math.log(x) if x > 0 and x != 1 else 0.0
