"""Rewrites of XLA's general gather and scatter, as look-ups along one axis."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxda.predictor.onnx.operators import emit

Numbers = lax.GatherDimensionNumbers


def _take(x: Array, places: Array, axis: int = 0) -> Array:
    shape = *x.shape[:axis], *places.shape, *x.shape[axis + 1 :]
    return emit("Gather", shape, x.dtype, x, places, axis=axis)


def _gather(
    out: Any,
    x: Array,
    indices: Array,
    dimension_numbers: Numbers,
    slice_sizes: Sequence[Any],
    mode: lax.GatherScatterMode,
    fill_value: Any,
    **_: Any,
) -> Array:
    numbers, indices = dimension_numbers, indices.astype(jnp.int32)
    starts, is_inside = {}, jnp.ones((1,) * (indices.ndim - 1), bool)
    for at, axis in enumerate(numbers.start_index_map):
        asked = lax.index_in_dim(indices, at, indices.ndim - 1, keepdims=False)
        starts[int(axis)] = jnp.clip(asked, 0, x.shape[axis] - slice_sizes[axis])
        is_inside &= starts[axis] == asked
    others = [axis for axis in range(x.ndim) if axis not in starts]
    dropped = *numbers.collapsed_slice_dims, *numbers.operand_batching_dims
    are_whole = all(slice_sizes[a] == x.shape[a] and a not in dropped for a in others)
    along = _along_one_axis if len(starts) == 1 and are_whole else _along_all_axes
    found = along(out, x, starts, numbers)
    if mode != lax.GatherScatterMode.FILL_OR_DROP:
        return found
    is_inside = lax.expand_dims(is_inside, numbers.offset_dims)
    return jnp.where(is_inside, found, np.array(fill_value, x.dtype))


def _batch_axes(out: Any, numbers: Numbers) -> list[int]:
    """The result's axes that come from the indices."""
    return [axis for axis in range(out.ndim) if axis not in numbers.offset_dims]


def _along_one_axis(out: Any, x: Array, starts: dict[int, Array], numbers: Numbers) -> Array:
    ((axis, places),) = starts.items()
    offsets = numbers.offset_dims
    if axis not in numbers.collapsed_slice_dims:
        window = (1,) * places.ndim + (out.shape[offsets[axis]],)
        places = lax.expand_dims(places, [-1]) + lax.broadcasted_iota("int32", window, places.ndim)
    order = *offsets[:axis], *_batch_axes(out, numbers), *offsets[axis:]
    return _take(x, places, axis).transpose(np.argsort(order))


def _along_all_axes(out: Any, x: Array, starts: dict[int, Array], numbers: Numbers) -> Array:
    """Finds each element's place in the flattened operand."""
    dropped = *numbers.collapsed_slice_dims, *numbers.operand_batching_dims
    windows = [axis for axis in range(x.ndim) if axis not in dropped]
    batches = [_batch_axes(out, numbers)[at] for at in numbers.start_indices_batching_dims]
    # The operand's axes that run along one of the result's.
    follows = dict(zip(windows, numbers.offset_dims, strict=True))
    follows |= dict(zip(numbers.operand_batching_dims, batches, strict=True))
    terms = [(axis, lax.expand_dims(start, numbers.offset_dims)) for axis, start in starts.items()]
    for axis, own in follows.items():
        shape = [size if at == own else 1 for at, size in enumerate(out.shape)]
        terms.append((axis, lax.broadcasted_iota("int32", shape, own)))
    places = sum(term * math.prod(x.shape[axis + 1 :]) for axis, term in terms)
    return _take(x.ravel(), jnp.broadcast_to(places, out.shape))


def _scatter(
    reduction: str,
    out: Any,
    x: Array,
    indices: Array,
    updates: Array,
    dimension_numbers: Sequence[Any],
    mode: lax.GatherScatterMode,
    **_: Any,
) -> Array:
    """The matching gather, from an array of places, tells where each update goes."""
    numbers = Numbers(*dimension_numbers)
    dropped = *numbers.collapsed_slice_dims, *numbers.operand_batching_dims
    windows = (updates.shape[axis] for axis in numbers.offset_dims)
    sizes = [1 if axis in dropped else next(windows) for axis in range(x.ndim)]
    every = lax.iota("int32", x.size).reshape(x.shape)
    places = _gather(updates, every, indices, numbers, sizes, mode, fill_value=-1)
    # What is out of bounds goes to a spare last place.
    flat = jnp.pad(x.ravel(), (0, 1))
    # ScatterND would be shorter, but ONNX Runtime's threads race on repeated indices.
    operands = flat, places.ravel(), updates.ravel()
    flat = emit("ScatterElements", flat.shape, x.dtype, *operands, reduction=reduction)
    return lax.slice(flat, [0], [x.size]).reshape(x.shape)


def _dynamic_slice(out: Any, x: Array, *starts: Array, **_: Any) -> Array:
    for axis, (start, size) in enumerate(zip(starts, out.shape, strict=True)):
        if size != x.shape[axis]:
            first = jnp.clip(start.astype(jnp.int32), 0, x.shape[axis] - size)
            x = _take(x, first + lax.iota("int32", size), axis)
    return x


def _dynamic_update_slice(out: Any, x: Array, update: Array, *starts: Array) -> Array:
    axes = tuple(range(x.ndim))
    numbers = lax.ScatterDimensionNumbers(axes, (), axes)
    return lax.scatter(x, jnp.stack(starts), update, numbers, mode="clip")


REWRITES: dict[str, Callable[..., Array]] = {
    "dynamic_slice": _dynamic_slice,
    "dynamic_update_slice": _dynamic_update_slice,
    "gather": _gather,
    "scatter": functools.partial(_scatter, "none"),
    "scatter-add": functools.partial(_scatter, "add"),
    "scatter-max": functools.partial(_scatter, "max"),
    "scatter-min": functools.partial(_scatter, "min"),
    "scatter-mul": functools.partial(_scatter, "mul"),
}
