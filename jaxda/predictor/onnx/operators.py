"""The JAX primitives that are an ONNX operator, or nearly.

A rule takes the graph, the result's shape and type, and the primitive's operands and parameters.
It returns the name of the result.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import Array
from jax.core import ShapedArray
from jax.extend.core import Primitive

from jaxda.predictor.onnx.graph import Graph, Tensor, Unsupported, Value, integers

EMIT = Primitive("onnx")
EMIT.def_abstract_eval(lambda *_, result, **__: result)

_SAME_NAME = (
    "Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh Div Erf Exp Floor Log Min Mul Neg Sign "
    "Sin Sinh Sqrt Sub Tan Tanh"
)
_ELEMENTWISE = {kind.lower(): kind for kind in _SAME_NAME.split()} | {
    "add_any": "Add",
    "eq": "Equal",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "lt": "Less",
}


def emit(kind: str, shape: Sequence[Any], dtype: Any, *inputs: Any, **attributes: Any) -> Array:
    """An ONNX operator within JAX code that is only ever translated. Attributes must hash."""
    result = ShapedArray(tuple(shape), np.dtype(dtype))
    return EMIT.bind(*inputs, kind=kind, result=result, attributes=tuple(attributes.items()))


def _emitted(graph: Graph, out: Any, *xs: Value, kind: str, attributes: Any, **_: Any) -> str:
    return graph.op(kind, *xs, **dict(attributes))


def _working_type(dtype: np.dtype) -> np.dtype:
    """Runtimes have few kernels for booleans, and for narrow or unsigned integers."""
    if dtype.kind == "f" or dtype == np.int32:
        return dtype
    return np.dtype(np.int64)


def _widened(graph: Graph, *xs: Value) -> list[str]:
    return [graph.cast(x, _working_type(x.dtype)) for x in xs]


def _narrowed(graph: Graph, out: Any, name: str, operand: Value) -> str:
    return graph.cast(Tensor(name, out.shape, _working_type(operand.dtype)), out.dtype)


def _elementwise(kind: str, graph: Graph, out: Any, *xs: Value, **_: Any) -> str:
    name = graph.op(kind, *_widened(graph, *xs))
    if kind.startswith(("Equal", "Greater", "Less")):
        return name
    return _narrowed(graph, out, name, xs[0])


def _max(graph: Graph, out: Any, x: Value, y: Value) -> str:
    if isinstance(y, np.ndarray) and y.dtype == np.float32 and not y.shape and y == 0:
        return graph.op("Relu", x)  # which runtimes fuse with the layer before it
    return _elementwise("Max", graph, out, x, y)


def _power(graph: Graph, out: Any, x: Value, y: Value) -> str:
    return graph.op("Pow", x, graph.cast(y, x.dtype))


def _remainder(graph: Graph, out: Any, x: Value, y: Value) -> str:
    return _narrowed(graph, out, graph.op("Mod", *_widened(graph, x, y), fmod=1), x)


def _logical(kind: str, graph: Graph, out: Any, *xs: Value) -> str:
    if out.dtype == bool:
        return graph.op(kind, *xs)
    return graph.op(f"Bitwise{kind}", *xs)


def _select(graph: Graph, out: Any, which: Value, *cases: Value) -> str:
    result, *others = _widened(graph, *cases)
    for number, case in enumerate(others, 1):
        is_chosen = graph.name(which)
        if which.dtype != bool:
            is_chosen = graph.op("Equal", which, np.array(number, which.dtype))
        result = graph.op("Where", is_chosen, case, result)
    return _narrowed(graph, out, result, cases[0])


def _reduce(kind: str, graph: Graph, out: Any, x: Value, axes: Sequence[int], **_: Any) -> str:
    name = graph.op(kind, *_widened(graph, x), integers(axes), keepdims=0, noop_with_empty_axes=1)
    return _narrowed(graph, out, name, x)


def _locate(kind: str, graph: Graph, out: Any, x: Value, axes: Sequence[int], **_: Any) -> str:
    # ONNX Runtime has no kernel for int64 here.
    values = graph.cast(x, x.dtype if x.dtype.kind == "f" else np.float64)
    return graph.cast(graph.op(kind, values, axis=int(axes[0]), keepdims=0), out.dtype)


def _cumsum(graph: Graph, out: Any, x: Value, axis: int, reverse: bool) -> str:
    name = graph.op("CumSum", *_widened(graph, x), integers(axis), reverse=int(reverse))
    return _narrowed(graph, out, name, x)


def _broadcast(graph: Graph, out: Any, x: Value, broadcast_dimensions: Any, **_: Any) -> str:
    own = dict(zip(broadcast_dimensions, x.shape, strict=True))
    shape = tuple(own.get(axis, 1) for axis in range(out.ndim))
    aligned = graph.reshape(x, shape)
    if shape == out.shape:
        return aligned
    return graph.op("Expand", aligned, graph.sizes(out.shape))


def _reshape(graph: Graph, out: Any, x: Value, dimensions: Any, **_: Any) -> str:
    if dimensions is None:
        return graph.reshape(x, out.shape)
    return graph.reshape(_transpose(graph, out, x, dimensions), out.shape)


def _transpose(graph: Graph, out: Any, x: Value, permutation: Sequence[int]) -> str:
    return graph.op("Transpose", x, perm=[int(axis) for axis in permutation])


def _slice(graph: Graph, out: Any, x: Value, **params: Any) -> str:
    bounds = graph.sizes(params["start_indices"]), graph.sizes(params["limit_indices"])
    steps = integers(params["strides"] or [1] * out.ndim)
    return graph.op("Slice", x, *bounds, integers(range(out.ndim)), steps)


def _reverse(graph: Graph, out: Any, x: Value, dimensions: Sequence[int]) -> str:
    back, before_all = (integers([n] * len(dimensions)) for n in (-1, np.iinfo(np.int64).min))
    return graph.op("Slice", x, back, before_all, integers(dimensions), back)


def _pad(graph: Graph, out: Any, x: Value, fill: Value, padding_config: Any) -> str:
    before, after, between = zip(*padding_config, strict=True)
    if any(between):
        raise Unsupported("the operation 'pad' between elements")
    values, filler = _widened(graph, x, fill)
    # Unless the axes are given, ONNX Runtime 1.22 merges zeros into a MaxPool, which pads with −∞.
    axes = integers(range(out.ndim))
    padded = graph.op("Pad", values, graph.sizes(before + after), filler, axes)
    return _narrowed(graph, out, padded, x)


def _iota(graph: Graph, out: Any, dimension: int, **_: Any) -> str:
    length = out.shape[dimension]
    count = graph.cast(graph.op("Range", integers(0), graph.scalar(length), integers(1)), out.dtype)
    return _broadcast(graph, out, Tensor(count, (length,), out.dtype), (dimension,))


def _round(graph: Graph, out: Any, x: Value, rounding_method: Any) -> str:
    if rounding_method == jax.lax.RoundingMethod.TO_NEAREST_EVEN:
        return graph.op("Round", x)
    size = graph.op("Floor", graph.op("Add", graph.op("Abs", x), np.array(0.5, x.dtype)))
    return graph.op("Mul", graph.op("Sign", x), size)


OPERATORS: dict[str, Callable[..., str]] = {
    **{name: functools.partial(_elementwise, kind) for name, kind in _ELEMENTWISE.items()},
    **{kind.lower(): functools.partial(_logical, kind) for kind in ("And", "Not", "Or", "Xor")},
    EMIT.name: _emitted,
    "argmax": functools.partial(_locate, "ArgMax"),
    "argmin": functools.partial(_locate, "ArgMin"),
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda graph, out, *xs, dimension: graph.op("Concat", *xs, axis=int(dimension)),
    "convert_element_type": lambda graph, out, x, **_: graph.cast(x, out.dtype),
    "cumsum": _cumsum,
    "dim_as_value": lambda graph, out, dim: graph.cast(graph.scalar(dim), out.dtype),
    "iota": _iota,
    "max": _max,
    "pad": _pad,
    "pow": _power,
    "reduce_and": functools.partial(_reduce, "ReduceMin"),
    "reduce_max": functools.partial(_reduce, "ReduceMax"),
    "reduce_min": functools.partial(_reduce, "ReduceMin"),
    "reduce_or": functools.partial(_reduce, "ReduceMax"),
    "reduce_prod": functools.partial(_reduce, "ReduceProd"),
    "reduce_sum": functools.partial(_reduce, "ReduceSum"),
    "rem": _remainder,
    "reshape": _reshape,
    "rev": _reverse,
    "round": _round,
    "select_n": _select,
    "slice": _slice,
    "squeeze": lambda graph, out, x, **_: graph.reshape(x, out.shape),
    "tile": lambda graph, out, x, reps: graph.op("Tile", x, graph.sizes(reps)),
    "transpose": _transpose,
}
