"""Walk flat trees, and ask only the pairs that a vote needs.

The walk and the schedule share a file because `lazy_tree_scores` calls both (see `kernel`).

A row of `nodes` is (feature, left, right, flags). A child below zero is the leaf ~child. Bit 0 of
flags sends NaN left; the other bits are 0, or 1 + the row of `sets` whose bits name the
categories that go left. Any other value goes left if it is at most the threshold.
"""

import math

import numpy as np

from csframe.core.jit import Floats, Ints, kernel

MAX_CATEGORY = 255

_LANES = 32  # rows in one sweep; with fewer, LLVM unrolls the loop and does not vectorise it
FEWEST_SWEPT = 6  # rows; fewer are quicker to walk one by one
_MOST_SWEPT = 100  # splits in an average tree
_WIDEST_SWEPT = 8  # columns for each tree, since all of them are copied

_BOTH, _LEADER, _EITHER = range(3)
STAGES = (_BOTH, _LEADER, _LEADER, _BOTH, _EITHER)
"""The lazy vote goes through the pairs once for each stage, which says who must still contend.

A knockout among the undefeated finds a leader, which plays all its pairs; so does the runner-up.
That bounds the winner's defeats. Contenders then knock each other out, and those left finish. So
every class that could win or tie has played all its pairs, and `votes` gives the full vote's
winner. Choosing each row's next pair singly would ask a few fewer, but could not batch the rows.
"""


@kernel
def _descend(
    x: Floats, nodes: Ints, thresholds: Floats, sets: Ints, roots: Ints, at: Ints, live: Ints
) -> None:
    """Leave in `at` the leaf that x reaches in each tree, as ~leaf.

    All trees go down a level together. With no branch to mispredict and no step waiting on the
    one before, the processor overlaps them.
    """
    n_live = 0
    for tree in range(len(roots)):
        at[tree] = roots[tree]
        live[np.uint32(n_live)] = tree
        n_live += int(roots[tree] >= 0)
    while n_live:
        remaining = 0
        for slot in range(n_live):
            walker = np.uint32(live[slot])
            node = np.uint32(at[walker])
            value = x[np.uint32(nodes[node, 0])]
            flags = nodes[node, 3]
            right = value > thresholds[node]
            if math.isnan(value):
                right = not flags & 1
            elif flags > 1:
                right = True
                if 0 <= value <= MAX_CATEGORY:
                    code = int(value)
                    right = not (sets[(flags >> 1) - 1, code >> 3] >> (code & 7)) & 1
            child = nodes[node, np.uint32(1 + int(right))]
            at[walker] = child
            live[np.uint32(remaining)] = walker
            remaining += int(child >= 0)
        n_live = remaining


@kernel
def _sweep(
    tile: Floats, nodes: Ints, thresholds: Floats, sets: Ints, roots: Ints, at: Ints
) -> None:
    """As `_descend`, for the rows that are the columns of `tile`; `at` is (trees, _LANES).

    Every node is shown to every row. That is more steps than a walk takes, but on small trees
    they are vector instructions without a branch or a wait, and several times quicker.
    """
    lanes = np.empty(_LANES, np.int64)
    for tree in range(len(roots)):
        node = last = np.int64(roots[tree])
        for lane in range(_LANES):
            lanes[lane] = node
        while 0 <= node <= last:
            here = np.uint32(node)
            feature, flags = np.uint32(nodes[here, 0]), nodes[here, 3]
            left, right = np.int64(nodes[here, 1]), np.int64(nodes[here, 2])
            threshold, if_missing = thresholds[here], left if flags & 1 else right
            if flags > 1:
                for lane in range(_LANES):
                    if lanes[lane] == node:
                        value = tile[feature, lane]
                        lanes[lane] = if_missing if math.isnan(value) else right
                        if 0 <= value <= MAX_CATEGORY:
                            code = int(value)
                            if (sets[(flags >> 1) - 1, code >> 3] >> (code & 7)) & 1:
                                lanes[lane] = left
            else:
                for lane in range(_LANES):
                    value, was = tile[feature, lane], lanes[lane]
                    child = left if value <= threshold else if_missing
                    child = right if value > threshold else child
                    lanes[lane] = was + (child - node) * (was == node)  # a masked store is slow
            node, last = node + 1, max(last, left, right)
        for lane in range(_LANES):
            at[tree, lane] = lanes[lane]


@kernel
def _walk(
    X: Floats, rows: Ints, nodes: Ints, thresholds: Floats, sets: Ints, roots: Ints, small: bool
) -> Ints:
    """(trees, _LANES): the ~leaf that each of at most _LANES `rows` reaches, the quicker way."""
    reached = np.empty((len(roots), _LANES), np.int32)
    if small and len(rows) >= FEWEST_SWEPT and X.shape[1] <= _WIDEST_SWEPT * len(roots):
        tile = np.zeros((X.shape[1], _LANES))
        for lane in range(len(rows)):
            for feature in range(X.shape[1]):
                tile[feature, lane] = X[rows[lane], feature]
        _sweep(tile, nodes, thresholds, sets, roots, reached)
    else:
        at, live = np.empty(len(roots), np.int32), np.empty(len(roots), np.int32)
        for lane in range(len(rows)):
            _descend(X[rows[lane]], nodes, thresholds, sets, roots, at, live)
            for tree in range(len(roots)):
                reached[tree, lane] = at[tree]
    return reached


@kernel
def tree_leaves(X: Floats, nodes: Ints, thresholds: Floats, sets: Ints, roots: Ints) -> Ints:
    """The leaf that each row reaches in each tree."""
    leaves = np.empty((len(X), len(roots)), np.int32)
    small = len(nodes) <= _MOST_SWEPT * len(roots)
    for start in range(0, len(X), _LANES):
        rows = np.arange(start, min(start + _LANES, len(X)))
        reached = _walk(X, rows, nodes, thresholds, sets, roots, small)
        for lane in range(len(rows)):
            for tree in range(len(roots)):
                leaves[start + lane, tree] = ~reached[tree, lane]
    return leaves


@kernel
def tree_scores(
    X: Floats,
    nodes: Ints,
    thresholds: Floats,
    sets: Ints,
    roots: Ints,
    values: Floats,
    outputs: Ints,
    bias: Floats,
) -> Floats:
    """The bias plus the leaves' values; each tree adds to the columns from `outputs[tree]` on."""
    scores = np.empty((len(X), len(bias)))
    for n in range(len(X)):
        for k in range(len(bias)):
            scores[n, k] = bias[k]
    small = len(nodes) <= _MOST_SWEPT * len(roots)
    group = 128  # this many trees stay in the cache while the rows pass
    for first in range(0, len(roots), group):
        some = roots[first : first + group]
        for start in range(0, len(X), _LANES):
            rows = np.arange(start, min(start + _LANES, len(X)))
            reached = _walk(X, rows, nodes, thresholds, sets, some, small)
            for tree in range(len(some)):
                for k in range(values.shape[1]):
                    column = np.uint32(outputs[first + tree] + k)
                    for lane in range(len(rows)):
                        leaf = np.uint32(~reached[tree, lane])
                        scores[np.uint32(start + lane), column] += values[leaf, k]
    return scores


@kernel
def standings(stage: int, defeats: Floats, played: Ints) -> tuple[Floats, Ints]:
    """As a stage opens: the most defeats that a contender may have in each row, and its leader.

    `defeats` and `played` are (K, n). The leader is the best class with pairs still to play.
    """
    n_classes, n_rows = defeats.shape
    bound = np.full(n_rows, np.inf if stage else 0.0)
    leader, fewest = np.full(n_rows, -1, np.int64), np.full(n_rows, np.inf)
    for k in range(n_classes):
        for n in range(n_rows):
            if played[k, n] == n_classes - 1:
                bound[n] = min(bound[n], defeats[k, n])
            elif defeats[k, n] < fewest[n]:
                leader[n], fewest[n] = k, defeats[k, n]
    return bound, leader


@kernel
def askers(
    stage: int,
    i: int,
    j: int,
    scores: Floats,
    defeats: Floats,
    bound: Floats,
    leader: Ints,
    rows: Ints,
) -> int:
    """Put in `rows` those that ask the pair (i, j) in this stage, and count them.

    The pair's `scores` are NaN where it is unasked.
    """
    count, who = 0, STAGES[stage]
    for n in range(len(scores)):
        i_contends, j_contends = defeats[i, n] <= bound[n], defeats[j, n] <= bound[n]
        if who == _BOTH:
            wanted = i_contends & j_contends
        elif who == _EITHER:
            wanted = i_contends | j_contends
        else:
            wanted = (i_contends & (leader[n] == i)) | (j_contends & (leader[n] == j))
        if wanted and math.isnan(scores[n]):
            rows[count] = n
            count += 1
    return count


@kernel
def book(rows: Ints, i: int, j: int, scores: Floats, defeats: Floats, played: Ints) -> None:
    """Enter the results of the pair (i, j), whose `scores` are now known on `rows`."""
    for n in rows:
        for_j = 1.0 if scores[n] > 0 else 0.0 if scores[n] < 0 else 0.5
        defeats[i, n] += for_j
        defeats[j, n] += 1.0 - for_j
        played[i, n] += 1
        played[j, n] += 1


@kernel
def lazy_tree_scores(
    X: Floats,
    nodes: Ints,
    thresholds: Floats,
    sets: Ints,
    roots: Ints,
    values: Floats,
    starts: Ints,
    bias: Floats,
    first: Ints,
    second: Ints,
) -> Floats:
    """The scores of the pairs that the vote needs, and NaN for the rest.

    Pair p is between `first[p]` and `second[p]`, and owns the trees from `starts[p]` to the next.
    """
    scores = np.full((len(X), len(bias)), np.nan)
    defeats = np.zeros((second[-1] + 1, len(X)))
    played, found = np.zeros(defeats.shape, np.int64), np.empty(len(X), np.int64)
    small = len(nodes) <= _MOST_SWEPT * len(roots)
    for stage in range(len(STAGES)):
        bound, leader = standings(stage, defeats, played)
        for pair in range(len(bias)):
            i, j, own = first[pair], second[pair], scores[:, pair]
            count = askers(stage, i, j, own, defeats, bound, leader, found)
            if count == 0:
                continue
            asking = found[:count]
            for start in range(0, len(asking), _LANES):
                rows, trees = asking[start : start + _LANES], roots[starts[pair] : starts[pair + 1]]
                reached = _walk(X, rows, nodes, thresholds, sets, trees, small)
                totals = np.full(len(rows), bias[pair])
                for tree in range(len(trees)):
                    for lane in range(len(rows)):
                        totals[lane] += values[np.uint32(~reached[tree, lane]), 0]
                for lane in range(len(rows)):
                    own[rows[lane]] = totals[lane]
            book(asking, i, j, own, defeats, played)
    return scores
