"""The JAX primitives that ONNX lacks, in terms of those that it has.

A rewrite is JAX code, and is translated in its turn. It takes the shape and type of the first
result, and the primitive's operands and parameters.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxda.predictor.onnx import indexing, products


def _log1p(out: Any, x: Array, **_: Any) -> Array:
    """The ratio undoes the rounding of 1 + x."""
    rounded = 1 + x
    corrected = jnp.log(rounded) * (x / (rounded - 1))
    return jnp.where((rounded == 1) | (x == jnp.inf), x, corrected)


def _expm1(out: Any, x: Array, **_: Any) -> Array:
    series = x * (1 + x / 2 * (1 + x / 3 * (1 + x / 4 * (1 + x / 5))))
    return jnp.where(jnp.abs(x) < 0.1, series, jnp.exp(x) - 1)


def _integer_power(out: Any, x: Array, y: int) -> Array:
    if y < 0:
        return 1 / _integer_power(out, x, -y)
    if y < 2:
        return x if y else jnp.ones_like(x)
    root = _integer_power(out, x, y // 2)
    return root * root * x if y % 2 else root * root


def _sorts_before(x: Array, y: Array) -> Array:
    """As in a sorted array, where NaN is last."""
    return (x < y) | (jnp.isnan(y) & ~jnp.isnan(x))


def _split(out: Any, x: Array, sizes: Sequence[Any], axis: int) -> list[Array]:
    edges = itertools.pairwise([0, *itertools.accumulate(sizes)])
    return [lax.slice_in_dim(x, start, stop, axis=axis) for start, stop in edges]


def _stack(out: Any, *xs: Array, axis: int) -> Array:
    return lax.concatenate([lax.expand_dims(x, [axis]) for x in xs], axis)


def _unstack(out: Any, x: Array, axis: int) -> list[Array]:
    return [lax.index_in_dim(x, at, axis, keepdims=False) for at in range(x.shape[axis])]


REWRITES: dict[str, Callable[..., Any]] = {
    **indexing.REWRITES,
    **products.REWRITES,
    "cbrt": lambda out, x, **_: jnp.sign(x) * jnp.abs(x) ** (1 / 3),
    "clamp": lambda out, low, x, high: lax.min(lax.max(x, low), high),
    "erfc": lambda out, x, **_: 1 - lax.erf(x),
    "exp2": lambda out, x, **_: jnp.exp(x * math.log(2)),
    "expm1": _expm1,
    "integer_pow": _integer_power,
    "is_finite": lambda out, x: jnp.abs(x) < jnp.inf,
    "le_to": lambda out, x, y: ~_sorts_before(y, x),
    "log1p": _log1p,
    "log2": lambda out, x, **_: jnp.log(x) / math.log(2),
    # ONNX Runtime's Sigmoid rounds a small result to 0, which a logarithm would magnify.
    "logistic": lambda out, x, **_: 1 / (1 + jnp.exp(-x)),
    "lt_to": lambda out, x, y: _sorts_before(x, y),
    "ne": lambda out, x, y: ~lax.eq(x, y),
    "one_minus_square": lambda out, x, **_: (1 - x) * (1 + x),
    "rsqrt": lambda out, x, **_: 1 / jnp.sqrt(x),
    "split": _split,
    "square": lambda out, x: x * x,
    "stack": _stack,
    "unstack": _unstack,
}
