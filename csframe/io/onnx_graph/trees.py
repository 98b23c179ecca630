"""Flat trees as ONNX's TreeEnsemble, in doubles.

A split on a category becomes a split on an indicator, looked up beforehand: onnxruntime unfolds
the operator's own set membership into a copy of the subtree for each member.
"""

import numpy as np

from csframe.core.jit import Bools, Floats, Ints
from csframe.core.trees import Trees
from csframe.io.onnx_graph.graph import ML, Tensor, joined

_MOST_INDICATORS = 1_000  # in one ensemble, which bounds the memory that a row takes
_AT_MOST = 0  # the operator's mode BRANCH_LEQ


def scores(trees: Trees, X: Tensor) -> Tensor:
    """(n, outputs)"""
    size, width = len(trees.bias), trees.values.shape[1]
    if len(trees.roots) == 0:
        return X.repeated(trees.bias)
    if width > 1 or 2 * len(np.unique(trees.values)) < len(trees.values):
        return _summed_in_order(trees, X)
    total = X.graph.constant(trees.bias)
    for some in _groups(trees, np.arange(len(trees.roots))):
        total = total + _ensemble(trees, X, some, trees.values[:, 0], trees.outputs[some], size)
    return total


def _summed_in_order(trees: Trees, X: Tensor) -> Tensor:
    """Leaves that share their values make exact ties, which only the same rounding keeps."""
    size, width = len(trees.bias), trees.values.shape[1]
    numbers, total = np.arange(len(trees.values), dtype=float), X.graph.constant(trees.bias)
    for output in np.unique(trees.outputs):
        leaves = [
            _ensemble(trees, X, some, numbers, np.arange(len(some)), len(some))
            for some in _groups(trees, np.flatnonzero(trees.outputs == output))
        ]
        sums = joined(leaves).look_up(trees.values).op("CumSum", np.array(1)).columns(-1)
        total = total + sums.op("Pad", np.array([0, output, 0, size - width - output]))
    return total


def _groups(trees: Trees, which: Ints) -> list[Ints]:
    """The trees in runs that need about `_MOST_INDICATORS` each."""
    node, tree = _nodes_of(trees, which)
    counts = np.bincount(tree, trees.nodes[node, 3] > 1, len(which))
    return np.split(which, np.flatnonzero(np.diff(counts.cumsum() // _MOST_INDICATORS)) + 1)


def _nodes_of(trees: Trees, which: Ints) -> tuple[Ints, Ints]:
    """The splits of some trees, level by level, and for each the place of its tree in `which`."""
    node, tree = trees.roots[which], np.arange(len(which))
    nodes, owners = [], []
    while len(node):
        nodes.append(node[node >= 0])
        owners.append(tree[node >= 0])
        node, tree = trees.nodes[nodes[-1], 1:3].ravel(), owners[-1].repeat(2)
    return np.concatenate(nodes), np.concatenate(owners)


def _ensemble(
    trees: Trees, X: Tensor, which: Ints, weights: Floats, targets: Ints, n_targets: int
) -> Tensor:
    """Each tree adds the weight of the leaf that a row reaches to its own one of `targets`."""
    node, tree = _nodes_of(trees, which)
    order = np.lexsort((node, tree))
    node, tree = node[order], tree[order]
    place = np.zeros(len(trees.nodes) + 1, np.int64)
    place[node] = np.arange(len(node))
    columns, feature, threshold = _splits(trees, X, node)

    # A tree that is only a leaf gets a split that leads there either way.
    roots = trees.roots[which]
    bare = np.flatnonzero(roots < 0)
    children = np.vstack([trees.nodes[node, 1:3], roots[bare, None].repeat(2, axis=1)])
    tree, padding = np.append(tree, bare), (0, len(bare))
    starts = np.where(roots < 0, len(node) + np.cumsum(roots < 0) - 1, place[roots.clip(0)])
    is_leaf = children < 0
    leaves = _leaves_in_order(is_leaf, starts)
    links = place[children.clip(0)]
    links.flat[leaves] = np.arange(len(leaves))
    return columns.op(
        "TreeEnsemble",
        domain=ML,
        n_targets=n_targets,
        tree_roots=starts.tolist(),
        nodes_featureids=np.pad(feature, padding).tolist(),
        nodes_splits=np.pad(threshold, padding),
        nodes_modes=np.full(len(tree), _AT_MOST, np.uint8),
        nodes_missing_value_tracks_true=np.pad(trees.nodes[node, 3] & 1, padding).tolist(),
        nodes_truenodeids=links[:, 0].tolist(),
        nodes_falsenodeids=links[:, 1].tolist(),
        nodes_trueleafs=is_leaf[:, 0].astype(int).tolist(),
        nodes_falseleafs=is_leaf[:, 1].astype(int).tolist(),
        leaf_weights=weights[~children.flat[leaves]],
        leaf_targetids=targets[tree[leaves // 2]].tolist(),
    )


def _leaves_in_order(is_leaf: Bools, roots: Ints) -> Ints:
    """The flat positions of the leaves among the nodes' children, in the order of their ids.

    onnxruntime 1.22 and 1.23 take a root for a leaf when its two children have the same id, though
    one is a node's id and the other a leaf's. A tree has one more leaf than it has nodes, so a
    root's only leaf gets an id above every node's if such leaves are numbered last.
    """
    last = np.zeros(len(is_leaf), bool)
    last[roots] = is_leaf[roots].sum(axis=1) == 1
    leaves = np.flatnonzero(is_leaf)
    return leaves[np.argsort(last[leaves // 2], kind="stable")]


def _splits(trees: Trees, X: Tensor, node: Ints) -> tuple[Tensor, Ints, Floats]:
    """The columns that the nodes read, each node's place among them, and its threshold."""
    source, flags = trees.nodes[node, 0], trees.nodes[node, 3]
    on_set = flags > 1
    numeric = np.union1d(source[~on_set], [0]).astype(np.int64)
    parts, feature, width = [X.columns(numeric)], numeric.searchsorted(source), len(numeric)
    for at in np.unique(source[on_set]):
        own = on_set & (source == at)
        listed = np.unpackbits(trees.sets[(flags[own] >> 1) - 1], axis=1, bitorder="little")
        count = int(listed.nonzero()[1].max(initial=0)) + 1
        # After the codes come a place for any other value, and one for a missing value.
        left = np.column_stack([listed[:, :count], np.zeros(len(listed)), flags[own] & 1])
        distinct, number = np.unique(left == 0, axis=0, return_inverse=True)
        code = X.columns(at)
        slot = (code < 0).where(count, code.op("Min", count))
        slot = code.op("IsNaN").where(count + 1, slot)
        parts.append(slot.look_up(distinct.T).cast(float))
        feature[own], width = width + number.ravel(), width + len(distinct)
    return joined(parts), feature, np.where(on_set, 0.5, trees.thresholds[node])
