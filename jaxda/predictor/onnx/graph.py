"""An ONNX graph under construction, in which the batch size is known only when it runs."""

import hashlib
import itertools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import onnx
from onnx import helper


class Unsupported(Exception):
    """Its message names what has no translation."""


class Tensor(NamedTuple):
    """A value that depends on the input. Its shape may hold the symbolic batch size."""

    name: str
    shape: tuple[Any, ...]
    dtype: np.dtype


#: What is known before the graph runs stays an array, until a node needs it.
Value = Tensor | np.ndarray


def element_type(dtype: Any) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def is_fixed(shape: Sequence[Any]) -> bool:
    return not any(map(jax.export.is_symbolic_dim, shape))


def integers(values: Any) -> np.ndarray:
    return np.array(values, np.int64)


class Graph:
    """Nodes and constants, each held once however often it is asked for.

    Attributes:
        rows: the batch size as JAX's shapes have it. It is the first input's length.
    """

    def __init__(self, reserved: Collection[str]) -> None:
        (self.rows,) = jax.export.symbolic_shape("rows")
        self.inputs: list[Tensor] = []
        self._names = (name for n in itertools.count() if (name := f"v{n}") not in reserved)
        self._nodes: dict[bytes, onnx.NodeProto] = {}
        self._constants: dict[str, np.ndarray] = {}
        self._by_content: dict[tuple[Any, ...], str] = {}

    def input(self, name: str, shape: Sequence[int], dtype: Any) -> Tensor:
        """Adds an input, which is a batch of examples of that shape."""
        self.inputs.append(Tensor(name, (self.rows, *shape), np.dtype(dtype)))
        return self.inputs[-1]

    def op(self, kind: str, *inputs: Value | str, **attributes: Any) -> str:
        """Adds a node, and returns the name of its output."""
        node = helper.make_node(kind, [self.name(x) for x in inputs], [], **attributes)
        key = node.SerializeToString()
        if key not in self._nodes:
            node.output.append(next(self._names))
            self._nodes[key] = node
        return self._nodes[key].output[0]

    def name(self, value: Value | str) -> str:
        if isinstance(value, str):
            return value
        if isinstance(value, Tensor):
            return value.name
        key = value.shape, value.dtype, hashlib.sha256(np.ascontiguousarray(value).data).digest()
        if key not in self._by_content:
            self._by_content[key] = next(self._names)
            self._constants[self._by_content[key]] = value
        return self._by_content[key]

    def cast(self, value: Value | str, dtype: Any) -> str:
        if not isinstance(value, str) and value.dtype == dtype:
            return self.name(value)
        return self.op("Cast", value, to=element_type(dtype))

    def reshape(self, value: Value | str, shape: Sequence[Any]) -> str:
        if not isinstance(value, str) and value.shape == tuple(shape):
            return self.name(value)
        if 0 in shape:
            return self.op("Reshape", value, self.sizes(shape), allowzero=1)
        if sum(map(jax.export.is_symbolic_dim, shape)) == 1:
            shape = [size if is_fixed([size]) else -1 for size in shape]
        return self.op("Reshape", value, self.sizes(shape))

    def sizes(self, sizes: Sequence[Any]) -> str:
        """A vector of sizes, each of the form a · rows + b."""
        if is_fixed(sizes):
            return self.name(integers(sizes))
        pairs = [self._linear(size) for size in sizes]
        slopes, constants = integers(pairs).T
        rows = self.op("Shape", self.inputs[0], end=1)
        return self.op("Add", self.op("Mul", rows, slopes), constants)

    def scalar(self, size: Any) -> str:
        return self.reshape(self.sizes([size]), ())

    def _linear(self, size: Any) -> tuple[Any, Any]:
        pair = (0, size) if is_fixed([size]) else divmod(size, self.rows)
        if not is_fixed(pair):
            raise Unsupported(f"an axis of length {size}")
        return pair

    def needed_for(self, name: str) -> tuple[list[onnx.NodeProto], dict[str, np.ndarray]]:
        """The nodes, in order, and the constants that lead to a value."""
        needed, nodes = {name}, []
        for node in reversed(self._nodes.values()):
            if node.output[0] in needed:
                needed.update(node.input)
                nodes.append(node)
        return nodes[::-1], {key: x for key, x in self._constants.items() if key in needed}
