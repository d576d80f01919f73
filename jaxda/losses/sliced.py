"""The sliced Wasserstein distance: optimal transport along random lines, where it is a sort."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxda.losses.samples import Sample, as_samples, matmul, unless_empty


def sliced_wasserstein(
    source: Array,
    target: Array,
    key: Array,
    *,
    projections: int = 128,
    power: float = 2,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> Array:
    """The mean of Wₚᵖ between the samples' projections on random lines (Rabin et al., 2011).

    On a line, with the quantile functions S and T of the source and the target,

        Wₚᵖ = ∫₀¹ |S(q) − T(q)|ᵖ dq.

    No root is taken, since a root has no derivative at 0. The directions are the rows of
    `jax.random.normal(key, (projections, features))`, scaled to a length of 1.

    Args:
        source, target: shapes (n, ...) and (m, ...).
        power: p, which is at least 1.
        source_weights, target_weights: shapes (n,) and (m,). 0 masks a row.
    """
    if projections < 1 or power < 1:
        raise ValueError(f"projections and power must be at least 1, got {projections}, {power}.")
    s, t = as_samples(source, target, source_weights, target_weights)
    directions = jax.random.normal(key, (projections, s.rows.shape[1]), s.rows.dtype)
    directions /= jnp.linalg.norm(directions, axis=1, keepdims=True)
    # Far from the origin, the projections' differences would cancel.
    origin = jax.lax.stop_gradient(s.rows[:1])
    x, source_order = _sort(matmul(directions, (s.rows - origin).T))
    y, target_order = _sort(matmul(directions, (t.rows - origin).T))
    if s.weights is not None or t.weights is not None:
        i, j, widths = _weighted_steps(_levels(s, source_order), _levels(t, target_order))
        gaps = _take(x, i) - _take(y, j)
    elif x.shape != y.shape:
        i, j, widths = _even_steps(x.shape[1], y.shape[1])
        gaps = x[:, i] - y[:, j]
    else:
        widths = 1 / x.shape[1]
        gaps = x - y
    # Unlike that of `abs`, this derivative is 0 where the samples agree.
    costs = (jnp.sign(gaps) * gaps) ** power
    return unless_empty(jnp.sum(widths * costs) / projections, s, t)


def _even_steps(n: int, m: int) -> tuple[Any, Any, Any]:
    """The intervals on which both quantile functions are constant: their two ranks, and widths."""
    ends = np.union1d(np.arange(n + 1) * m, np.arange(m + 1) * n)
    return ends[:-1] // m, ends[:-1] // n, np.diff(ends)[None] / (n * m)


def _weighted_steps(source_levels: Array, target_levels: Array) -> tuple[Any, Any, Any]:
    """`_even_steps` for each line, given the quantiles at which the two functions step."""
    n, m = source_levels.shape[1], target_levels.shape[1]
    # Both last levels are 1, and end the last interval.
    ends, order = _sort(jnp.concatenate([source_levels[:, :-1], target_levels[:, :-1]], axis=1))
    i = jnp.pad(jnp.cumsum(order < n - 1, axis=1), ((0, 0), (1, 0)))
    j = jnp.arange(n + m - 1)[None] - i
    return i, j, jnp.diff(jnp.pad(ends, ((0, 0), (1, 1)), constant_values=(0, 1)), axis=1)


def _levels(sample: Sample, order: Array) -> Array:
    return jnp.cumsum(sample.counts[order], axis=1) / sample.size


def _sort(lines: Array) -> tuple[Array, Array]:
    """Each row in order, and that order."""
    keys = jax.lax.stop_gradient(lines)
    if jax.default_backend() == "cpu" and keys.dtype == jnp.float32:
        order = _packed_argsort(keys)
    else:
        order = jnp.argsort(keys, axis=1)
    return _take(lines, order), order


def _packed_argsort(keys: Array) -> Array:
    """On the CPU, XLA sorts one array of integers five times faster than keys with indices."""
    bits = jax.lax.bitcast_convert_type(keys, jnp.int32)
    # A negative float's bits grow with its magnitude.
    bits = jnp.where(bits < 0, bits ^ 0x7FFFFFFF, bits)
    indices = jax.lax.broadcasted_iota(jnp.int32, bits.shape, 1)
    with jax.enable_x64(True):
        packed = (bits.astype(jnp.int64) << 32) | indices.astype(jnp.int64)
        return jax.lax.sort(packed, is_stable=False).astype(jnp.int32)


def _take(lines: Array, indices: Array) -> Array:
    return jnp.take_along_axis(lines, indices, axis=1, mode="promise_in_bounds")
