"""Records NumPy arithmetic as an ONNX graph while it runs, so that a pilot's formulas are written only once.

A `Traced` array supports:

- the operations in `_UNARY` and `_BINARY`, and `clip`, `square`, `abs` and `interp`;
- `sum`, `max` and `argmax` along the last axis, and `concatenate` along axis 1;
- products with a constant matrix, which can express any linear filter;
- reshaping, and slices that take one unbroken run of each row.

The array's first axis grows with the batch. The graph uses only what OpenCV can read too.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from sim.arrays import Array

_UNARY = {"exp": "Exp", "log": "Log", "sqrt": "Sqrt", "tanh": "Tanh", "negative": "Neg", "floor": "Floor"}
_BINARY = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "maximum": "Max", "minimum": "Min"}


class Graph:
    """An ONNX graph under construction. Calling the graph adds a node, and returns the name of the node's output.

    Among a node's inputs, a string or a `Traced` array stands for an earlier value. A list becomes a constant of whole
    numbers, and anything else becomes a float32 constant.
    """

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def __call__(self, operator: str, *inputs: Any, name: str = "", **attributes: Any) -> str:
        name = name or f"{operator}{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, list(map(self._named, inputs)), [name], name, **attributes))
        return name

    def _named(self, value: Any) -> str:
        if isinstance(value, Traced):
            return value.name
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.int64 if isinstance(value, list) else np.float32)
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def finish(self, given: onnx.ValueInfoProto, results: dict[str, Array]) -> onnx.GraphProto:
        """Return the graph, in which each result is one number for each picture. Unused nodes are dropped."""
        needed = {self("Reshape", value, [-1], name=name) for name, value in results.items()}
        nodes = []
        for node in reversed(self._nodes):
            if node.output[0] in needed:
                nodes.append(node)
                needed.update(node.input)
        outputs = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n"]) for name in results]
        return helper.make_graph(
            nodes[::-1], "alvinn", [given], outputs, [c for c in self._constants if c.name in needed]
        )


class Traced(np.ndarray[Any, Any]):
    """An array of example values that adds a node to its `graph` for each operation on it.

    `name` is the value in the graph that the array stands for. The graph holds a shape of (n,) as (n, 1).
    """

    graph: Graph
    name: str

    @staticmethod
    def of(graph: Graph, name: str, values: Array) -> "Traced":
        traced = np.asarray(values).view(Traced)
        traced.graph = graph
        traced.name = name
        return traced

    def _as(self, name: str, values: Array) -> "Traced":
        """Wrap `values` as the graph's value `name`, reshaped to match them."""
        return Traced.of(self.graph, self.graph("Reshape", name, [-1, *(values.shape[1:] or [1])]), values)

    def _rows(self) -> str:
        """Return the name of this value as a matrix, with all axes but the last merged into one."""
        return self.name if self.ndim == 2 else self.graph("Reshape", self, [-1, self.shape[-1]])

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return self._as(self.name, np.asarray(self).reshape(*shape))

    def astype(self, dtype: Any, *arguments: Any, **options: Any) -> Any:
        return Traced.of(self.graph, self.name, np.asarray(self).astype(dtype))

    def __array_finalize__(self, source: Any) -> None:
        if isinstance(source, Traced) and source.shape == self.shape:  # a change of precision
            vars(self).update(vars(source))

    def __getitem__(self, key: Any) -> Any:
        places = np.arange(self.size).reshape(self.shape)[key][0].ravel()
        if (np.diff(places) != 1).any():
            raise NotImplementedError(f"the slice {key} cannot be traced")
        g = self.graph
        rows = self.name if self.ndim <= 2 else g("Reshape", self, [-1, self.size // len(self)])
        return self._as(g("Slice", rows, [int(places[0])], [int(places[-1]) + 1], [1]), np.asarray(self)[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        raise NotImplementedError("assigning to a slice cannot be traced")

    def argmax(self, axis: Any = None, out: Any = None, **options: Any) -> Any:
        found = self.graph("Cast", self.graph("ArgMax", self._rows(), axis=1), to=onnx.TensorProto.FLOAT)
        return self._as(found, np.asarray(self).argmax(axis, **options))

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        options.pop("out", None)  # `a *= b` makes a new value
        g = self.graph
        kind = ufunc.__name__
        values = getattr(ufunc, method)(*(np.asarray(each) for each in inputs), **options)
        if method == "reduce" and kind in ("add", "maximum") and options["axis"] in (-1, self.ndim - 1):
            rows = self._rows()
            return self._as(g("ReduceSum", rows, [-1]) if kind == "add" else g("ReduceMax", rows, axes=[1]), values)
        if kind == "matmul":
            return self._as(self._product(*inputs), values)
        special: dict[str, Callable[[], str]] = {
            "clip": lambda: g("Clip", *inputs),
            "square": lambda: g("Mul", self, self),
            "absolute": lambda: g("Max", self, g("Neg", self)),
        }
        if method != "__call__" or not (kind in special or kind in _UNARY | _BINARY):
            raise NotImplementedError(f"numpy.{kind} cannot be traced")
        name = special[kind]() if kind in special else g((_UNARY | _BINARY)[kind], *inputs)
        return Traced.of(g, name, values.astype(np.float32))

    def _product(self, left: Array, right: Array) -> str:
        g = self.graph
        if left is self:
            return g("MatMul", self._rows(), right.reshape(len(right), -1))
        return g("MatMul", g("Reshape", g("Transpose", self, perm=[0, 2, 1]), [-1, len(left)]), left[:, None])

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        if function is np.concatenate and options == {"axis": 1}:
            parts: Sequence[Array] = arguments[0]
            values = np.concatenate([np.asarray(part) for part in parts], axis=1)
            return Traced.of(self.graph, self.graph("Concat", *parts, axis=1), values)
        if function is np.clip:
            return self.clip(*arguments[1:])
        if function is np.interp:  # as a sum of ramps
            known, answers = arguments[1:]
            ramps = ((self[:, None] - known[:-1]) / np.maximum(np.diff(known), 1e-6)).clip(0, 1)
            return ramps @ np.diff(answers) + answers[0]
        raise NotImplementedError(f"numpy.{function.__name__} cannot be traced")
