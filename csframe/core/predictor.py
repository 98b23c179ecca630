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
def tree_leaves(X: Floats, nodes: Ints, thresholds: Floats, sets: Ints, roots: Ints) -> Ints:
    """The leaf that each row reaches in each tree."""
    leaves = np.empty((len(X), len(roots)), np.int32)
    at, live = np.empty(len(roots), np.int32), np.empty(len(roots), np.int32)
    for n in range(len(X)):
        _descend(X[n], nodes, thresholds, sets, roots, at, live)
        for tree in range(len(roots)):
            leaves[n, tree] = ~at[tree]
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
    group = 128  # this many trees stay in the cache while the rows pass
    at, live = np.empty(group, np.int32), np.empty(group, np.int32)
    for first in range(0, len(roots), group):
        some = roots[first : first + group]
        for n in range(len(X)):
            _descend(X[n], nodes, thresholds, sets, some, at, live)
            for tree in range(len(some)):
                leaf, output = np.uint32(~at[tree]), outputs[first + tree]
                for k in range(values.shape[1]):
                    scores[n, np.uint32(output + k)] += values[leaf, k]
    return scores


@kernel
def _pair_index(a: int, b: int, n_classes: int) -> int:
    i, j = min(a, b), max(a, b)
    return i * (2 * n_classes - i - 3) // 2 + j - 1


@kernel
def next_pairs(
    scores: Floats, defeats: Floats, played: Ints, asked: Ints, first: Ints, second: Ints
) -> int:
    """Book the answers to `asked`, overwrite it with each row's next pair, and count those.

    The class with the fewest defeats plays its strongest unplayed rival. A row is done (-1) when
    every class that could still win or tie has played all its pairs, so `votes` gives the winner
    of the full vote. Start with NaN scores, no defeats, none played, and `asked` all -2.
    """
    n_classes = defeats.shape[1]
    open_rows = 0
    for n in range(len(asked)):
        pair = asked[n]
        if pair == -1:
            continue
        if pair >= 0:
            score = scores[n, pair]
            if math.isnan(score):  # not answered yet
                open_rows += 1
                continue
            for_second = 1.0 if score > 0 else 0.0 if score < 0 else 0.5
            defeats[n, first[pair]] += for_second
            defeats[n, second[pair]] += 1.0 - for_second
            played[n, first[pair]] += 1
            played[n, second[pair]] += 1

        leader, fewest, to_beat = -1, np.inf, np.inf
        for k in range(n_classes):
            if played[n, k] == n_classes - 1:
                to_beat = min(to_beat, defeats[n, k])
            elif defeats[n, k] < fewest:
                leader, fewest = k, defeats[n, k]
        asked[n] = -1
        if leader < 0 or fewest > to_beat:
            continue

        fewest = np.inf
        for k in range(n_classes):
            if k != leader and defeats[n, k] < fewest:
                pair = _pair_index(leader, k, n_classes)
                if math.isnan(scores[n, pair]):
                    asked[n], fewest = pair, defeats[n, k]
        open_rows += int(asked[n] >= 0)
    return open_rows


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

    Pair p owns the trees from `starts[p]` to `starts[p + 1]`. Rows advance in rounds, grouped by
    the pair they ask, so that its trees are fetched from memory once a round.
    """
    n_rows, n_pairs, n_classes = len(X), len(bias), second[-1] + 1
    scores = np.full((n_rows, n_pairs), np.nan)
    defeats = np.zeros((n_rows, n_classes))
    played = np.zeros((n_rows, n_classes), np.int64)
    asked = np.full(n_rows, -2, np.int64)
    most = 0
    for pair in range(n_pairs):
        most = max(most, starts[pair + 1] - starts[pair])
    at, live = np.empty(most, np.int32), np.empty(most, np.int32)
    queue, behind = np.full(n_pairs, -1, np.int64), np.empty(n_rows, np.int64)

    while next_pairs(scores, defeats, played, asked, first, second):
        for n in range(n_rows):
            if asked[n] >= 0:
                behind[n], queue[asked[n]] = queue[asked[n]], n
        for head in range(n_rows):
            pair = asked[head]
            while pair >= 0 and queue[pair] >= 0:
                row = queue[pair]
                queue[pair] = behind[row]
                trees = roots[starts[pair] : starts[pair + 1]]
                _descend(X[row], nodes, thresholds, sets, trees, at, live)
                total = bias[pair]
                for tree in range(len(trees)):
                    total += values[np.uint32(~at[tree]), 0]
                scores[row, pair] = total
    return scores
