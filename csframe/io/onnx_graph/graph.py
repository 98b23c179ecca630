"""Build an ONNX graph by writing arithmetic."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

ML = "ai.onnx.ml"
_OPSETS = {"": 21, ML: 5}
_IR_VERSION = 10


class Graph:
    def __init__(self) -> None:
        self.inputs: dict[str, onnx.ValueInfoProto] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._numbers = count()
        self._constants: dict[Any, onnx.TensorProto] = {}

    def input(self, name: str, dtype: type, *shape: int) -> "Tensor":
        """An input with a row for each case, and then `shape`."""
        self.inputs.setdefault(name, _described(name, dtype, shape))
        return Tensor(self, name)

    def constant(self, value: Any) -> "Tensor":
        """A lone number is a double, as every float is. Equal constants are stored once."""
        array = np.asarray(value, float if type(value) is int else None)
        array = array.astype(float) if array.dtype == np.float32 else array
        content = tuple(array.flat) if array.dtype == object else array.tobytes()
        key = array.dtype, array.shape, content
        if key not in self._constants:
            name = f"csframe/constant/{len(self._constants)}"
            self._constants[key] = numpy_helper.from_array(array, name)
        return Tensor(self, self._constants[key].name)

    def op(self, kind: str, *inputs: Any, domain: str = "", **attributes: Any) -> "Tensor":
        """Any ONNX operator with one output. An input that is no `Tensor` is a constant."""
        names = [(own if isinstance(own, Tensor) else self.constant(own)).name for own in inputs]
        output = f"csframe/{kind}/{next(self._numbers)}"
        for key, value in attributes.items():
            if isinstance(value, np.ndarray):
                attributes[key] = numpy_helper.from_array(value)
        attributes.setdefault("name", output)
        self._nodes.append(helper.make_node(kind, names, [output], domain=domain, **attributes))
        return Tensor(self, output)

    def model(
        self, outputs: Mapping[str, tuple["Tensor", Any, tuple[int, ...]]], notes: dict[str, str]
    ) -> onnx.ModelProto:
        """`outputs` gives each name its tensor, type, and shape after the rows."""
        ends = [
            helper.make_node("Identity", [own[0].name], [name]) for name, own in outputs.items()
        ]
        graph = helper.make_graph(
            [*self._nodes, *ends],
            "csframe",
            list(self.inputs.values()),
            [_described(name, dtype, shape) for name, (_, dtype, shape) in outputs.items()],
            list(self._constants.values()),
        )
        opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
        model = helper.make_model(
            graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="csframe"
        )
        helper.set_model_props(model, notes)
        return model


@dataclass(frozen=True, eq=False)
class Tensor:
    """An array in a graph, with a row for each case. Its operators broadcast as NumPy's do."""

    graph: Graph
    name: str

    __array_ufunc__ = None  # so that an array on the left hands over to the operators below

    def op(self, kind: str, *others: Any, **attributes: Any) -> "Tensor":
        """The ONNX operator `kind`, with this as its first input."""
        return self.graph.op(kind, self, *others, **attributes)

    def columns(self, at: Any) -> "Tensor":
        """X[:, at]"""
        return self.op("Gather", np.asarray(at, np.int64), axis=1)

    def beside(self, others: Sequence["Tensor"]) -> "Tensor":
        return self.op("Concat", *others, axis=1) if others else self

    def reduce(self, kind: str, axis: int = 1, keep: bool = True) -> "Tensor":
        """The "Sum", "Mean", "Min", "Max" or "LogSumExp" along an axis."""
        return self.op(f"Reduce{kind}", np.array([axis]), keepdims=int(keep))

    def reshape(self, *shape: int) -> "Tensor":
        """Each row in that shape."""
        return self.op("Reshape", np.array([-1, *shape]))

    def cast(self, dtype: type) -> "Tensor":
        return self.op("Cast", to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def where(self, if_true: Any, if_false: Any) -> "Tensor":
        return self.op("Where", if_true, if_false)

    def filled(self, value: Any) -> "Tensor":
        """With `value` in place of NaN."""
        return self.op("IsNaN").where(value, self)

    def look_up(self, table: Any) -> "Tensor":
        """table[X], for whole numbers X."""
        return self.graph.op("Gather", table, self.cast(np.int64), axis=0)

    def repeated(self, row: Any) -> "Tensor":
        """The same `row` for each of this tensor's rows."""
        shape = self.op("Shape", end=1).op("Concat", np.array([1]), axis=0)
        return self.graph.op("Expand", np.array([row], float), shape)

    def squared_distances(self, points: Any) -> "Tensor":
        """From each row to each of the constant `points`."""
        squares = (self * self).reduce("Sum") + (points**2).sum(axis=1)
        return self.op("MatMul", -2 * points.T).op("Add", squares).op("Max", 0)

    def trees(self, trees: Any) -> "Tensor":
        """The scores of flat `Trees`, as (n, outputs)."""
        from csframe.io.onnx_graph.trees import scores

        return scores(trees, self)

    def __add__(self, other: Any) -> "Tensor":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Tensor":
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> "Tensor":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Tensor":
        return self.op("Div", other)

    def __matmul__(self, other: Any) -> "Tensor":
        return self.op("MatMul", other)

    def __neg__(self) -> "Tensor":
        return self.op("Neg")

    def __lt__(self, other: Any) -> "Tensor":
        return self.op("Less", other)

    def __le__(self, other: Any) -> "Tensor":
        return self.op("LessOrEqual", other)

    def __gt__(self, other: Any) -> "Tensor":
        return self.op("Greater", other)

    def __ge__(self, other: Any) -> "Tensor":
        return self.op("GreaterOrEqual", other)

    __radd__, __rmul__ = __add__, __mul__


def joined(tensors: Sequence[Tensor]) -> Tensor:
    return tensors[0].beside(tensors[1:])


def only_if(marked: Tensor, compute: Callable[[], Tensor], otherwise: Tensor) -> Tensor:
    """The doubles that `compute` builds, if any element is `marked`. Else it is not run at all."""
    graph = marked.graph

    def branch(build: Callable[[], Tensor]) -> onnx.GraphProto:
        start = len(graph._nodes)
        result = helper.make_tensor_value_info(build().name, onnx.TensorProto.DOUBLE, None)
        nodes, graph._nodes = graph._nodes[start:], graph._nodes[:start]
        return helper.make_graph(nodes, result.name, [], [result])

    some = marked.cast(float).op("ReduceSum", keepdims=0).cast(bool)
    skipped = branch(lambda: otherwise.op("Identity"))
    return some.op("If", then_branch=branch(compute), else_branch=skipped)


def _described(name: str, dtype: Any, shape: tuple[int, ...]) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, ["n", *shape])
