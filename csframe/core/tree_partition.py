"""A kernel that takes many rows through large trees, by partitioning the rows at each split.

A walk loads another split at every step, and a forest's splits do not fit in the CPU cache. Here a
split is loaded once for all its rows, which is several times quicker on a few thousand rows.
`csframe.core.tree_walk` describes the arrays.
"""

import math

import numpy as np

from csframe.core.jit import Floats, Ints, kernel
from csframe.core.tree_walk import MAX_CATEGORY


@kernel
def _partition(
    columns: Floats, nodes: Ints, thresholds: Floats, sets: Ints, root: int, reached: Ints
) -> None:
    """Write to `reached` the leaf that each row reaches in one tree. `columns` is X transposed.

    A node's rows are a range of one side of `rows`. Its split deals them into the same range of the
    other side, from both ends. Positions are unsigned, to spare numba its check for negative ones.
    """
    n_rows, one = len(reached), np.uint64(1)
    rows = np.empty((2, n_rows), np.uint32)
    for row in range(n_rows):
        rows[0, row] = row
    # The nodes still to visit, as (node, side, start, stop). None is without rows.
    stack, size = np.empty((n_rows + 1, 4), np.int64), 1
    stack[0, 0], stack[0, 1], stack[0, 2], stack[0, 3] = root, 0, 0, n_rows
    while size:
        size -= 1
        node, side = stack[size, 0], np.uint64(stack[size, 1])
        start, stop = np.uint64(stack[size, 2]), np.uint64(stack[size, 3])
        if node < 0:
            for at in range(start, stop):
                reached[rows[side, at]] = ~node
            continue
        feature, flags, threshold = np.uint64(nodes[node, 0]), nodes[node, 3], thresholds[node]
        other, low, high = one - side, start, stop - one
        for at in range(start, stop):
            value = columns[feature, rows[side, at]]
            if flags <= 1:
                left = not value > threshold if flags else value <= threshold
            elif 0 <= value <= MAX_CATEGORY:
                left = (sets[(flags >> 1) - 1, int(value) >> 3] >> (int(value) & 7)) & 1 == 1
            else:
                left = math.isnan(value) and flags & 1 == 1
            rows[other, low] = rows[other, high] = rows[side, at]  # both, so that nothing branches
            low, high = low + np.uint64(left), high - np.uint64(not left)
        for child, first, last in ((nodes[node, 2], low, stop), (nodes[node, 1], start, low)):
            stack[size, 0], stack[size, 1] = child, other
            stack[size, 2], stack[size, 3] = first, last
            size += int(first < last)


@kernel
def partitioned_scores(
    X: Floats,
    nodes: Ints,
    thresholds: Floats,
    sets: Ints,
    roots: Ints,
    values: Floats,
    outputs: Ints,
    bias: Floats,
) -> Floats:
    """The same as `tree_walk.tree_scores`, to the last bit."""
    columns, scores = np.empty(X.shape[::-1]), np.empty((len(X), len(bias)))
    for n in range(len(X)):
        for feature in range(X.shape[1]):
            columns[feature, n] = X[n, feature]
        for k in range(len(bias)):
            scores[n, k] = bias[k]
    reached = np.empty(len(X), np.uint32)
    for tree in range(len(roots)):
        _partition(columns, nodes, thresholds, sets, roots[tree], reached)
        first = np.uint64(outputs[tree])
        for n in range(len(X)):
            for k in range(np.uint64(values.shape[1])):
                scores[n, first + k] += values[reached[n], k]
    return scores
