"""A builder of ONNX graphs: arithmetic on a `Tensor` adds nodes to its `Graph`.

All floats are doubles, so that the graph decides as Python does. The second half of the file
implements `Tensor.trees`, which turns flat trees into ONNX's TreeEnsemble operator.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from csframe.core.jit import Bools, Floats, Ints
from csframe.core.trees import Trees

ML = "ai.onnx.ml"
_OPSETS = {"": 21, ML: 5}
_IR_VERSION = 10
_MAX_INDICATORS = 1_000  # in one TreeEnsemble, which bounds the memory that a row takes
_BRANCH_LEQ = 0  # TreeEnsemble's code for the test "feature <= threshold"

Operand: TypeAlias = "Tensor | ArrayLike"
"""A tensor, or a constant that is added to the graph."""


class Graph:
    """The inputs, constants and nodes of an ONNX graph that is being built."""

    def __init__(self) -> None:
        self.inputs: dict[str, onnx.ValueInfoProto] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._numbers = count()
        self._constants: dict[object, onnx.TensorProto] = {}

    def input(self, name: str, dtype: type, *shape: int) -> "Tensor":
        """Declare an input of shape (n_rows, *shape), unless it is declared already."""
        self.inputs.setdefault(name, _value_info(name, dtype, shape))
        return Tensor(self, name)

    def constant(self, value: ArrayLike) -> "Tensor":
        """Add a constant. Python integers and all floats become doubles; duplicates are shared."""
        array = np.asarray(value, float if type(value) is int else None)
        array = array.astype(float) if array.dtype == np.float32 else array
        content = tuple(array.flat) if array.dtype == object else array.tobytes()
        key = array.dtype, array.shape, content
        if key not in self._constants:
            name = f"csframe/constant/{len(self._constants)}"
            self._constants[key] = numpy_helper.from_array(array, name)
        return Tensor(self, self._constants[key].name)

    def op(self, kind: str, *inputs: Operand, domain: str = "", **attributes: Any) -> "Tensor":
        """Add any ONNX operator with one output. Inputs that are not tensors become constants."""
        names = [(own if isinstance(own, Tensor) else self.constant(own)).name for own in inputs]
        output = f"csframe/{kind}/{next(self._numbers)}"
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = numpy_helper.from_array(value)
        attributes.setdefault("name", output)
        self._nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return Tensor(self, output)

    def model(
        self,
        outputs: Mapping[str, tuple["Tensor", DTypeLike, tuple[int, ...]]],
        metadata: dict[str, str],
    ) -> onnx.ModelProto:
        """Finish the graph as an ONNX model with the given `metadata`.

        `outputs` maps each output's name to its tensor, its dtype and the shape of one row.
        """
        ends = [
            helper.make_node("Identity", [own[0].name], [name]) for name, own in outputs.items()
        ]
        graph = helper.make_graph(
            [*self._nodes, *ends],
            "csframe",
            list(self.inputs.values()),
            [_value_info(name, dtype, shape) for name, (_, dtype, shape) in outputs.items()],
            list(self._constants.values()),
        )
        opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="csframe"
        )
        helper.set_model_props(model, metadata)
        return model


@dataclass(frozen=True, eq=False)
class Tensor:
    """An array in a graph, with rows on its first axis. Operators broadcast as in NumPy."""

    graph: Graph
    name: str

    __array_ufunc__ = None  # makes `array + tensor` call the tensor's reflected operator

    def op(self, kind: str, *others: Operand, **attributes: Any) -> "Tensor":
        """The ONNX operator `kind`, with this as its first input."""
        return self.graph.op(kind, self, *others, **attributes)

    def columns(self, at: ArrayLike) -> "Tensor":
        """Select columns, as `X[:, at]` does."""
        return self.op("Gather", np.asarray(at, np.int64), axis=1)

    def beside(self, others: Sequence["Tensor"]) -> "Tensor":
        """Append the columns of `others`, as `np.hstack` does."""
        return self.op("Concat", *others, axis=1) if others else self

    def reduce(self, kind: str, axis: int = 1, keep: bool = True) -> "Tensor":
        """The "Sum", "Mean", "Min", "Max" or "LogSumExp" along an axis."""
        return self.op(f"Reduce{kind}", np.array([axis]), keepdims=int(keep))

    def reshape(self, *shape: int) -> "Tensor":
        """Give each row the `shape`."""
        return self.op("Reshape", np.array([-1, *shape]))

    def cast(self, dtype: type) -> "Tensor":
        return self.op("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def where(self, if_true: Operand, if_false: Operand) -> "Tensor":
        """Choose by this boolean tensor, as `np.where` does."""
        return self.op("Where", if_true, if_false)

    def filled(self, value: ArrayLike) -> "Tensor":
        """Replace NaN with `value`."""
        return self.op("IsNaN").where(value, self)

    def look_up(self, table: ArrayLike) -> "Tensor":
        """Index a constant with this tensor's whole numbers, as `table[X]` does."""
        return self.graph.op("Gather", table, self.cast(np.int64), axis=0)

    def repeated(self, row: ArrayLike) -> "Tensor":
        """A constant `row`, repeated once for each row of this tensor."""
        shape = self.op("Shape", end=1).op("Concat", np.array([1]), axis=0)
        return self.graph.op("Expand", np.array([row], float), shape)

    def squared_distances(self, points: Floats) -> "Tensor":
        """The squared Euclidean distance from each row to each of the constant `points`."""
        squares = (self * self).reduce("Sum") + (points**2).sum(axis=1)
        return self.op("MatMul", -2 * points.T).op("Add", squares).op("Max", 0)

    def trees(self, trees: Trees) -> "Tensor":
        """The scores of flat `Trees`, as (n, outputs)."""
        return _tree_scores(trees, self)

    def __add__(self, other: Operand) -> "Tensor":
        return self.op("Add", other)

    def __sub__(self, other: Operand) -> "Tensor":
        return self.op("Sub", other)

    def __mul__(self, other: Operand) -> "Tensor":
        return self.op("Mul", other)

    def __truediv__(self, other: Operand) -> "Tensor":
        return self.op("Div", other)

    def __matmul__(self, other: Operand) -> "Tensor":
        return self.op("MatMul", other)

    def __neg__(self) -> "Tensor":
        return self.op("Neg")

    def __lt__(self, other: Operand) -> "Tensor":
        return self.op("Less", other)

    def __le__(self, other: Operand) -> "Tensor":
        return self.op("LessOrEqual", other)

    def __gt__(self, other: Operand) -> "Tensor":
        return self.op("Greater", other)

    def __ge__(self, other: Operand) -> "Tensor":
        return self.op("GreaterOrEqual", other)

    __radd__, __rmul__ = __add__, __mul__


def joined(tensors: Sequence[Tensor]) -> Tensor:
    """Put tensors side by side, as `np.hstack` does."""
    return tensors[0].beside(tensors[1:])


def only_if(marked: Tensor, compute: Callable[[], Tensor], otherwise: Tensor) -> Tensor:
    """An If node: run what `compute` builds if any element is `marked`, else give `otherwise`."""
    graph = marked.graph

    def branch(build: Callable[[], Tensor]) -> onnx.GraphProto:
        start = len(graph._nodes)
        result = helper.make_tensor_value_info(build().name, onnx.TensorProto.DOUBLE, None)
        nodes, graph._nodes = graph._nodes[start:], graph._nodes[:start]
        return helper.make_graph(nodes, result.name, [], [result])

    some = marked.cast(float).op("ReduceSum", keepdims=0).cast(bool)
    skipped = branch(lambda: otherwise.op("Identity"))
    return some.op("If", then_branch=branch(compute), else_branch=skipped)


def _value_info(name: str, dtype: DTypeLike, shape: tuple[int, ...]) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, ["n", *shape])


def _tree_scores(trees: Trees, X: Tensor) -> Tensor:
    """The trees' scores, of shape (n_rows, n_outputs)."""
    size, width = len(trees.bias), trees.values.shape[1]
    if len(trees.roots) == 0:
        return X.repeated(trees.bias)
    if width > 1 or 2 * len(np.unique(trees.values)) < len(trees.values):
        return _summed_in_order(trees, X)
    total = X.graph.constant(trees.bias)
    for some in _tree_groups(trees, np.arange(len(trees.roots))):
        total = total + _tree_ensemble(
            trees, X, some, trees.values[:, 0], trees.outputs[some], size
        )
    return total


def _summed_in_order(trees: Trees, X: Tensor) -> Tensor:
    """The trees' scores, with the leaves added up in the same order as in Python.

    Where many leaves share a value, as in a forest, scores tie exactly. Another order of summation
    would round differently, and so break those ties differently.
    """
    size, width = len(trees.bias), trees.values.shape[1]
    numbers, total = np.arange(len(trees.values), dtype=float), X.graph.constant(trees.bias)
    for output in np.unique(trees.outputs):
        leaves = [
            _tree_ensemble(trees, X, some, numbers, np.arange(len(some)), len(some))
            for some in _tree_groups(trees, np.flatnonzero(trees.outputs == output))
        ]
        sums = joined(leaves).look_up(trees.values).op("CumSum", np.array(1)).columns(-1)
        total = total + sums.op("Pad", np.array([0, output, 0, size - width - output]))
    return total


def _tree_groups(trees: Trees, which: Ints) -> list[Ints]:
    """Divide the trees `which` into groups of about `_MAX_INDICATORS` categorical splits."""
    node, tree = _split_nodes(trees, which)
    counts = np.bincount(tree, trees.nodes[node, 3] > 1, len(which))
    return np.split(which, np.flatnonzero(np.diff(counts.cumsum() // _MAX_INDICATORS)) + 1)


def _split_nodes(trees: Trees, which: Ints) -> tuple[Ints, Ints]:
    """The split nodes of the trees `which`, breadth first, and each one's index in `which`."""
    node, tree = trees.roots[which], np.arange(len(which))
    nodes, owners = [], []
    while len(node):
        nodes.append(node[node >= 0])
        owners.append(tree[node >= 0])
        node, tree = trees.nodes[nodes[-1], 1:3].ravel(), owners[-1].repeat(2)
    return np.concatenate(nodes), np.concatenate(owners)


def _tree_ensemble(
    trees: Trees, X: Tensor, which: Ints, weights: Floats, targets: Ints, n_targets: int
) -> Tensor:
    """One TreeEnsemble node, in which tree i adds its leaf's weight to output `targets[i]`."""
    node, tree = _split_nodes(trees, which)
    order = np.lexsort((node, tree))
    node, tree = node[order], tree[order]
    place = np.zeros(len(trees.nodes) + 1, np.int64)
    place[node] = np.arange(len(node))
    columns, feature, threshold = _split_features(trees, X, node)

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
        nodes_modes=np.full(len(tree), _BRANCH_LEQ, np.uint8),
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


def _split_features(trees: Trees, X: Tensor, node: Ints) -> tuple[Tensor, Ints, Floats]:
    """The columns that the nodes read, each node's index among them, and its threshold.

    A split on a set of categories becomes a split on an indicator column that is looked up
    beforehand. The operator has set membership of its own, but onnxruntime expands that into a copy
    of the subtree for each member.
    """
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
