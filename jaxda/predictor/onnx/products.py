"""Rewrites of matrix products, convolutions and pooling, in the layouts that ONNX has for them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxda.predictor.onnx.graph import Unsupported
from jaxda.predictor.onnx.operators import emit


def _dot(out: Any, x: Array, y: Array, dimension_numbers: Any, **_: Any) -> Array:
    (x_summed, y_summed), (x_batch, y_batch) = dimension_numbers
    x_free = [axis for axis in range(x.ndim) if axis not in (*x_summed, *x_batch)]
    y_free = [axis for axis in range(y.ndim) if axis not in (*y_summed, *y_batch)]
    x = _as_matrices(x.astype(out.dtype), x_batch, x_free, x_summed)
    y = _as_matrices(y.astype(out.dtype), y_batch, y_summed, y_free)
    return emit("MatMul", (*x.shape[:-1], y.shape[-1]), out.dtype, x, y).reshape(out.shape)


def _as_matrices(x: Array, batch: Any, rows: Any, columns: Any) -> Array:
    sizes = [math.prod(x.shape[axis] for axis in axes) for axes in (rows, columns)]
    return x.transpose(*batch, *rows, *columns).reshape(*(x.shape[a] for a in batch), *sizes)


def _ints(values: Sequence[Any]) -> tuple[int, ...]:
    return tuple(map(int, values))


def _pads(padding: Sequence[tuple[int, int]]) -> tuple[int, ...]:
    before, after = zip(*padding, strict=True)
    return _ints(before + after)


def _convolve(out: Any, x: Array, kernel: Array, **params: Any) -> Array:
    if set(params["lhs_dilation"]) != {1} or params["batch_group_count"] != 1:
        raise Unsupported("a transposed convolution")
    x_axes, kernel_axes, out_axes = params["dimension_numbers"]
    x, kernel = x.transpose(x_axes), kernel.transpose(kernel_axes)
    padding = np.array(params["padding"])
    if (padding < 0).any():
        cuts = [(before, after, 0) for before, after in np.minimum(padding, 0).tolist()]
        x = lax.pad(x, jnp.zeros((), x.dtype), [(0, 0, 0), (0, 0, 0), *cuts])
    attributes = {
        "strides": _ints(params["window_strides"]),
        "dilations": _ints(params["rhs_dilation"]),
        "pads": _pads(np.maximum(padding, 0).tolist()),
        "group": int(params["feature_group_count"]),
    }
    y = emit("Conv", [out.shape[axis] for axis in out_axes], out.dtype, x, kernel, **attributes)
    return y.transpose(np.argsort(out_axes))


def _pool(kind: str, out: Any, x: Array, params: dict[str, Any], **attributes: Any) -> Array:
    window, strides = params["window_dimensions"], params["window_strides"]
    padding = params["padding"]
    if {*params["base_dilation"], *params["window_dilation"]} != {1}:
        raise Unsupported("dilated pooling")
    pooled = [a for a in range(x.ndim) if (window[a], strides[a], *padding[a]) != (1, 1, 0, 0)]
    if not pooled:
        return x
    if len(pooled) > 3 or any(not 0 <= pad < window[a] for a in pooled for pad in padding[a]):
        raise Unsupported(f"pooling with the window {window} and the padding {padding}")
    # ONNX wants a batch axis, a channel axis, and then those that are pooled.
    others = [axis for axis in range(x.ndim) if axis not in pooled]
    order = *others, *pooled
    lead = [math.prod(x.shape[axis] for axis in axes) for axes in (others[:1], others[1:])]
    maps = x.transpose(order).reshape(*lead, *(x.shape[axis] for axis in pooled))
    attributes |= {
        "kernel_shape": _ints([window[axis] for axis in pooled]),
        "strides": _ints([strides[axis] for axis in pooled]),
        "pads": _pads([padding[axis] for axis in pooled]),
    }
    y = emit(kind, (*lead, *(out.shape[axis] for axis in pooled)), x.dtype, maps, **attributes)
    return y.reshape([out.shape[axis] for axis in order]).transpose(np.argsort(order))


def _window_sum(out: Any, x: Array, **params: Any) -> Array:
    means = _pool("AveragePool", out, x, params, count_include_pad=1)
    return means * math.prod(params["window_dimensions"])


REWRITES: dict[str, Callable[..., Array]] = {
    "conv_general_dilated": _convolve,
    "dot_general": _dot,
    "reduce_window_max": lambda out, x, **params: _pool("MaxPool", out, x, params),
    "reduce_window_min": lambda out, x, **params: -_pool("MaxPool", out, -x, params),
    "reduce_window_sum": _window_sum,
}
