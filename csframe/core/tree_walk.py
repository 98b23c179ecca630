"""Kernels that predict with flat trees, and that evaluate only the pairs a vote needs.

The two share a file because `lazy_tree_scores` calls both (see `kernel`).

A row of `nodes` is one split: (feature, left, right, flags). A negative child is the leaf number
~child. Bit 0 of flags sends NaN left. The other bits are 0 for a numeric split, where a value goes
left if it is at most the threshold. For a categorical split they are 1 + the row of `sets`, a
bitset of the categories that go left.
"""

import math

import numpy as np

from csframe.core.jit import Floats, Ints, kernel

MAX_CATEGORY = 255

_LANES = 32  # rows in one sweep; with fewer, LLVM unrolls the loop and does not vectorise it
_MISSING_BIT = 56  # the codes below this, and NaN, fit into one word that a sweep can test at once
# `_sweep` is quicker than `_descend` only within these limits.
_MIN_SWEEP_ROWS = 6
MAX_SWEEP_SPLITS_PER_TREE = 100
_MAX_SWEEP_COLUMNS_PER_TREE = 8  # a sweep copies every column

_BOTH, _LEADER, _EITHER = range(3)
STAGES = (_BOTH, _LEADER, _LEADER, _BOTH, _EITHER)
"""The stages of the lazy vote, which finds the one-versus-one winner without evaluating every pair.

A class is a contender while it has few enough defeats to win or tie. Each stage goes through the
pairs once, and evaluates those in which both classes contend, the leader plays, or either contends.

A knockout among the undefeated finds a leader, which plays all its pairs; so does the runner-up.
That bounds the winner's defeats. Contenders then knock each other out, and those left finish. So
every class that could win or tie has played all its pairs, and `votes` gives the full vote's
winner. Choosing each row's next pair singly would evaluate a few fewer, but could not batch rows.
"""


def plain_leaves(X: Floats, nodes: Ints, thresholds: Floats, sets: Ints, roots: Ints) -> Ints:
    """`tree_leaves` in NumPy, for so few rows that loading a kernel would take longer."""
    at = np.tile(roots, (len(X), 1))
    while (walking := at >= 0).any():
        node = at[walking]
        feature, left, right, flags = nodes[node].T
        value = X[walking.nonzero()[0], feature]
        goes_left = (value <= thresholds[node]) & (flags <= 1)
        coded = (flags > 1) & (value >= 0) & (value <= MAX_CATEGORY)
        code = value[coded].astype(np.int64)
        goes_left[coded] = (sets[(flags[coded] >> 1) - 1, code >> 3] >> (code & 7)) & 1
        at[walking] = np.where(np.where(np.isnan(value), flags & 1, goes_left), left, right)
    return ~at


@kernel
def _descend(
    x: Floats, nodes: Ints, thresholds: Floats, sets: Ints, roots: Ints, at: Ints, live: Ints
) -> None:
    """Walk one row, x, down every tree, and write the leaves it reaches to `at`, as ~leaf.

    All the trees go down one level together. No branch can be mispredicted and no step waits for
    the one before, so the processor overlaps them. `live` is scratch space.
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
def _set_code_bits(values: Floats, bits: Ints) -> bool:
    """Write each category code as the one bit that stands for it, and say if they all have one.

    NaN gets the bit `_MISSING_BIT`, and a value that is no code gets none.
    """
    for lane in range(_LANES):
        value = values[lane]
        if _MISSING_BIT <= value <= MAX_CATEGORY:
            return False
        bits[lane] = 1 << _MISSING_BIT if math.isnan(value) else 0
        if 0 <= value < _MISSING_BIT:
            bits[lane] = 1 << int(value)
    return True


@kernel
def _sweep(
    tile: Floats, nodes: Ints, thresholds: Floats, sets: Ints, roots: Ints, at: Ints
) -> None:
    """As `_descend`, for _LANES rows at once: the columns of `tile`. `at` is (trees, _LANES).

    Every split is tested on every row. That takes more steps than a walk, but they are vector
    instructions without branches, so on small trees it is several times quicker.
    """
    lanes, bits = np.empty(_LANES, np.int64), np.empty(tile.shape, np.int64)
    seen, has_bits = np.zeros(len(tile), np.bool_), np.zeros(len(tile), np.bool_)
    for tree in range(len(roots)):
        node = last = np.int64(roots[tree])
        for lane in range(_LANES):
            lanes[lane] = node
        while 0 <= node <= last:
            here = np.uint32(node)
            feature, flags = np.uint32(nodes[here, 0]), nodes[here, 3]
            left, right = np.int64(nodes[here, 1]), np.int64(nodes[here, 2])
            threshold, if_missing = thresholds[here], left if flags & 1 else right
            if flags > 1 and not seen[feature]:
                has_bits[feature] = _set_code_bits(tile[feature], bits[feature])
                seen[feature] = True
            if flags > 1 and has_bits[feature]:
                goes_left = np.int64(0)
                for byte in range(_MISSING_BIT // 8):
                    goes_left |= np.int64(sets[np.uint32((flags >> 1) - 1), byte]) << (8 * byte)
                goes_left |= np.int64(flags & 1) << _MISSING_BIT
                for lane in range(_LANES):
                    child, was = left if bits[feature, lane] & goes_left else right, lanes[lane]
                    lanes[lane] = was + (child - node) * (was == node)
            elif flags > 1:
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
    """The ~leaf that each of at most _LANES `rows` reaches in each tree, as (trees, _LANES).

    It chooses the quicker of `_sweep` and `_descend`. `small` says that the trees are small.
    """
    reached = np.empty((len(roots), _LANES), np.int32)
    if (
        small
        and len(rows) >= _MIN_SWEEP_ROWS
        and X.shape[1] <= _MAX_SWEEP_COLUMNS_PER_TREE * len(roots)
    ):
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
    small = len(nodes) <= MAX_SWEEP_SPLITS_PER_TREE * len(roots)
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
    """The bias plus the values of the leaves reached.

    Each tree adds its leaf's values to the columns from `outputs[tree]` on.
    """
    scores = np.empty((len(X), len(bias)))
    for n in range(len(X)):
        for k in range(len(bias)):
            scores[n, k] = bias[k]
    small = len(nodes) <= MAX_SWEEP_SPLITS_PER_TREE * len(roots)
    group = 128  # this many trees stay in the CPU cache while all the rows pass through them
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
    """For each row at the start of a stage: the most defeats a contender may have, and the leader.

    `defeats` and `played` count each class's pairs, (K, n). The leader is the class with the fewest
    defeats among those that still have pairs to play.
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
def rows_needing_pair(
    stage: int,
    i: int,
    j: int,
    scores: Floats,
    defeats: Floats,
    bound: Floats,
    leader: Ints,
    rows: Ints,
) -> int:
    """Write to `rows` those that need the pair (i, j) in this stage, and return their number.

    `scores` are the pair's, with NaN where it has not been evaluated yet.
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
def record_pair(rows: Ints, i: int, j: int, scores: Floats, defeats: Floats, played: Ints) -> None:
    """Add the pair (i, j), whose `scores` are now known on `rows`, to `defeats` and `played`."""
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
    """The scores of the pairs that the lazy vote needs (see `STAGES`), and NaN for the rest.

    Pair p is between the classes `first[p]` and `second[p]`, and its trees are those from
    `starts[p]` up to `starts[p + 1]`.
    """
    scores = np.full((len(X), len(bias)), np.nan)
    defeats = np.zeros((second[-1] + 1, len(X)))
    played, found = np.zeros(defeats.shape, np.int64), np.empty(len(X), np.int64)
    small = len(nodes) <= MAX_SWEEP_SPLITS_PER_TREE * len(roots)
    for stage in range(len(STAGES)):
        bound, leader = standings(stage, defeats, played)
        for pair in range(len(bias)):
            i, j, own = first[pair], second[pair], scores[:, pair]
            count = rows_needing_pair(stage, i, j, own, defeats, bound, leader, found)
            if count == 0:
                continue
            needing = found[:count]
            for start in range(0, len(needing), _LANES):
                rows, trees = (
                    needing[start : start + _LANES],
                    roots[starts[pair] : starts[pair + 1]],
                )
                reached = _walk(X, rows, nodes, thresholds, sets, trees, small)
                totals = np.full(len(rows), bias[pair])
                for tree in range(len(trees)):
                    for lane in range(len(rows)):
                        totals[lane] += values[np.uint32(~reached[tree, lane]), 0]
                for lane in range(len(rows)):
                    own[rows[lane]] = totals[lane]
            record_pair(needing, i, j, own, defeats, played)
    return scores
