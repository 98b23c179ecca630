"""Decision trees from any library as flat arrays, so that one kernel and one format serve all."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias, TypeVar, Union

import numpy as np
from numpy.typing import ArrayLike, NDArray

from csframe.core import tree_walk as walk
from csframe.core.blocks import row_blocks
from csframe.core.jit import Floats, Ints, should_interpret
from csframe.core.tree_partition import partitioned_scores

if TYPE_CHECKING:
    from scipy.sparse import csr_matrix

Matrix: TypeAlias = Union[Floats, "csr_matrix"]
"""A 2-D float array or a SciPy CSR matrix."""

Scalar = TypeVar("Scalar", bound=np.generic)

BLOCK_CELLS = 2**21  # the most cells of X that are made dense at a time
_MIN_PARTITIONED_ROWS = 128
_WORK_PER_STEP, _WORK_PER_SWEPT_SPLIT = 3.0, 0.2  # in nanoseconds


def dense(X: Matrix) -> Floats:
    """X as a writeable float64 array in C order: the one layout that kernels are compiled for."""
    array = X if isinstance(X, np.ndarray) else X.toarray()
    if array.dtype == np.float64 and array.flags.c_contiguous and array.flags.writeable:
        return array
    return np.array(array, dtype=np.float64, order="C")


@dataclass(frozen=True, eq=False, repr=False)
class Trees:
    """An additive ensemble of decision trees, usable as a backend's `Model`.

    Make one with `Trees.pack`. `csframe.core.tree_walk` describes the arrays.
    """

    nodes: Ints
    thresholds: Floats
    sets: Ints
    roots: Ints
    values: Floats
    outputs: Ints
    bias: Floats

    @classmethod
    def pack(
        cls,
        *,
        sizes: ArrayLike,
        feature: ArrayLike,
        threshold: ArrayLike,
        left: ArrayLike,
        right: ArrayLike,
        missing_left: ArrayLike,
        value: ArrayLike,
        categories: Mapping[int, ArrayLike] | None = None,
        outputs: ArrayLike | None = None,
        bias: ArrayLike = 0.0,
        float32: bool = False,
    ) -> "Trees":
        """Build an ensemble from arrays with an entry per node, listed one tree after another.

        `sizes` gives each tree's number of nodes. `left` and `right` count from the tree's root,
        which comes first; a child comes after its parent, and a leaf has a `left` of -1. A row goes
        left if `x[feature] <= threshold`, with x rounded first if `float32`. At a node whose
        position is in `categories`, it goes left if its code is listed there. A leaf adds its
        `value`, a number or a vector, to the scores from column `outputs[tree]` on. Scores start
        from `bias`, which has one entry per score.
        """
        counts, lefts = np.asarray(sizes, dtype=np.int64), np.asarray(left)
        firsts = np.cumsum(counts) - counts
        leaf = lefts < 0
        place = np.where(leaf, -np.cumsum(leaf, dtype=np.int64), np.cumsum(~leaf) - 1)
        first = np.repeat(firsts, counts)[~leaf]

        flags = np.asarray(missing_left).astype(np.int32)
        members = np.zeros((len(categories or {}), walk.MAX_CATEGORY + 1), bool)
        for number, (node, codes) in enumerate((categories or {}).items()):
            members[number, np.asarray(codes, dtype=np.int64)] = True
            flags[node] |= (number + 1) << 1

        children = [place[first + np.asarray(side)[~leaf]] for side in (left, right)]
        nodes = np.column_stack([np.asarray(feature)[~leaf], *children, flags[~leaf]])
        thresholds = np.asarray(threshold, dtype=np.float64)[~leaf]
        return cls(
            nodes.astype(np.int32),
            before_rounding(thresholds) if float32 else thresholds,
            np.packbits(members, axis=1, bitorder="little"),
            place[firsts].astype(np.int32),
            np.asarray(value, dtype=np.float64).reshape(len(leaf), -1)[leaf],
            np.zeros(len(counts), np.int32) if outputs is None else np.array(outputs, np.int32),
            np.array(bias, dtype=np.float64, ndmin=1),
        )

    @classmethod
    def constant(cls, scores: ArrayLike) -> "Trees":
        """An ensemble of no trees, which gives every row the same scores."""
        none = np.empty(0, np.int32)
        return cls(
            np.empty((0, 4), np.int32),
            np.empty(0),
            np.empty((0, 32), np.uint8),
            none,
            np.empty((0, 1)),
            none,
            np.array(scores, dtype=np.float64, ndmin=1),
        )

    @classmethod
    def side_by_side(cls, models: Sequence["Trees"]) -> "Trees":
        """One ensemble whose columns of scores are those of `models`, in order."""
        nodes = np.concatenate([model.nodes for model in models])
        roots, outputs = [], []
        n_nodes = n_leaves = n_sets = n_outputs = 0
        for model in models:
            own = nodes[n_nodes : n_nodes + len(model.nodes)]
            own[:, 1:3] += np.where(own[:, 1:3] < 0, -n_leaves, n_nodes)
            own[own[:, 3] > 1, 3] += n_sets << 1
            roots.append(model.roots + np.where(model.roots < 0, -n_leaves, n_nodes))
            outputs.append(model.outputs + n_outputs)
            n_nodes += len(model.nodes)
            n_leaves += len(model.values)
            n_sets += len(model.sets)
            n_outputs += len(model.bias)
        return cls(
            nodes,
            np.concatenate([model.thresholds for model in models]),
            np.concatenate([model.sets for model in models]),
            np.concatenate(roots).astype(np.int32),
            np.concatenate([model.values for model in models]),
            np.concatenate(outputs).astype(np.int32),
            np.concatenate([model.bias for model in models]),
        )

    def predict(self, X: Matrix) -> Floats:
        """The scores: (n,) if there is one for each row, or else (n, outputs)."""
        if should_interpret(walk.tree_scores, self._steps(X)):
            scores = self._plain_scores(X)
        else:
            leaves = self.values, self.outputs, self.bias
            score = partitioned_scores if self._suits_partitioning(X) else walk.tree_scores
            scores = _stacked([score(*block, *leaves) for block in self._walks(X)])
        return scores[:, 0] if len(self.bias) == 1 else scores

    def leaves(self, X: Matrix) -> Ints:
        """The row of `values` that each row of X reaches in each tree."""
        return _stacked([walk.tree_leaves(*block) for block in self._walks(X)])

    @property
    def work(self) -> float:
        """About how many nanoseconds a row of a batch takes."""
        if self._too_large_to_sweep:
            return _WORK_PER_STEP * self._row_steps
        return _WORK_PER_STEP * len(self.roots) + _WORK_PER_SWEPT_SPLIT * len(self.nodes)

    @property
    def _too_large_to_sweep(self) -> bool:
        return len(self.nodes) > walk.MAX_SWEEP_SPLITS_PER_TREE * len(self.roots)

    def _suits_partitioning(self, X: Matrix) -> bool:
        """Partitioning needs blocks of many rows, and copies all their columns."""
        narrow = X.shape[1] <= min(self._row_steps, BLOCK_CELLS // _MIN_PARTITIONED_ROWS)
        return self._too_large_to_sweep and narrow and X.shape[0] >= _MIN_PARTITIONED_ROWS

    def _plain_scores(self, X: Matrix) -> Floats:
        """The scores without a kernel. They are summed in the kernel's order, so no bit differs."""
        leaves = _stacked([walk.plain_leaves(*block) for block in self._walks(X)])
        scores = np.tile(self.bias, (len(leaves), 1))
        columns = self.outputs[:, None] + np.arange(self.values.shape[1])
        np.add.at(scores, (np.arange(len(leaves))[:, None, None], columns), self.values[leaves])
        return scores

    def _steps(self, X: Matrix) -> int:
        """Roughly how many nodes are visited to predict X."""
        return int(X.shape[0] * (self._row_steps + 5 * len(self.bias)))

    @property
    def _row_steps(self) -> int:
        depth = (len(self.nodes) // max(1, len(self.roots))).bit_length() + 2
        return len(self.roots) * depth

    def _walks(self, X: Matrix) -> Iterator[tuple[Floats, Ints, Floats, Ints, Ints]]:
        """The arguments that all the tree kernels start with, for each block of X, made dense."""
        if X.shape[1] < self._width:
            raise ValueError(f"the trees read {self._width} columns, and X has {X.shape[1]}")
        nodes = self.nodes
        if not isinstance(X, np.ndarray):
            used, nodes = self._narrowed
            X = X[:, used]
        for block in row_blocks(X.shape[0], BLOCK_CELLS // max(1, X.shape[1])):
            yield dense(X[block]), nodes, self.thresholds, self.sets, self.roots

    @cached_property
    def _width(self) -> int:
        """The number of columns the trees read. Every walk uses it, so it validates them too."""
        self._check()
        return int(self.nodes[:, 0].max(initial=-1)) + 1

    @cached_property
    def _starts(self) -> Ints:
        """The position of the first tree of each output, and then the number of trees."""
        return np.searchsorted(self.outputs, np.arange(len(self.bias) + 1))

    @cached_property
    def _narrowed(self) -> tuple[Ints, Ints]:
        """The columns in use and the nodes renumbered to match, so only those are made dense."""
        nodes = self.nodes.copy()
        used, nodes[:, 0] = np.unique(nodes[:, 0], return_inverse=True)
        return used, nodes

    def _check(self) -> None:
        """Check that every walk stays in bounds and ends, since the kernels check no index."""
        n_nodes, n_trees = len(self.nodes), len(self.roots)
        layout = [
            (self.nodes, np.int32, (n_nodes, 4)),
            (self.thresholds, np.float64, (n_nodes,)),
            (self.sets, np.uint8, (len(self.sets), 32)),
            (self.roots, np.int32, (n_trees,)),
            (self.values, np.float64, (len(self.values), max(1, self.values.shape[-1]))),
            (self.outputs, np.int32, (n_trees,)),
            (self.bias, np.float64, (len(self.bias),)),
        ]
        if any(array.dtype != dtype or array.shape != shape for array, dtype, shape in layout):
            raise ValueError("the trees' arrays have the wrong types or shapes")
        feature, left, right, flags = self.nodes.T
        own = np.arange(n_nodes, dtype=np.int32)
        bounds = [
            (feature, 0, np.inf),
            *((links, -len(self.values), n_nodes - 1) for links in (left, right, self.roots)),
            (flags, 0, 2 * len(self.sets) + 1),
            (self.outputs, 0, len(self.bias) - self.values.shape[1]),
        ]
        if (
            any(len(a) and (a.min() < low or a.max() > high) for a, low, high in bounds)
            or any(((child >= 0) & (child <= own)).any() for child in (left, right))
            or not (np.isfinite(self.values).all() and np.isfinite(self.bias).all())
        ):
            raise ValueError("the trees hold a link or a value that is out of range")


def lazy_scores(trees: Trees, X: Matrix, first: Ints, second: Ints) -> Floats:
    """Scores for a one-versus-one vote, with NaN for pairs that cannot change its winner.

    Each output of `trees` is the pair of classes (`first`, `second`) at that position.
    """
    if should_interpret(walk.lazy_tree_scores, trees._steps(X)):
        return trees._plain_scores(X)
    pairs = trees.values, trees._starts, trees.bias, first, second
    return _stacked([walk.lazy_tree_scores(*block, *pairs) for block in trees._walks(X)])


def _stacked(blocks: list[NDArray[Scalar]]) -> NDArray[Scalar]:
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


def before_rounding(thresholds: Floats) -> Floats:
    """Thresholds that split float64 values as `thresholds` split them after rounding to float32.

    Each is the largest float64 whose float32 rounding is at most the old threshold.
    """
    with np.errstate(over="ignore"):
        below = thresholds.astype(np.float32)
        below = np.where(below > thresholds, np.nextafter(below, np.float32(-np.inf)), below)
        middle = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) > below, np.nextafter(middle, -np.inf), middle)
