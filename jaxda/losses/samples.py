"""Arithmetic on samples that the losses share."""

import chex
import jax
import jax.numpy as jnp
from jax import Array

# Accelerators multiply in reduced precision by default, which differences of products can't bear.
EXACT = jax.lax.Precision.HIGHEST


def as_matrices(source: Array, target: Array, min_rows: int = 1) -> tuple[Array, Array]:
    """Two samples as floating-point matrices of one width."""
    source, target = jnp.asarray(source), jnp.asarray(target)
    chex.assert_equal(source.shape[1:], target.shape[1:])
    chex.assert_axis_dimension_gteq(source, 0, min_rows)
    chex.assert_axis_dimension_gteq(target, 0, min_rows)
    dtype = jnp.result_type(source, target, jnp.float32)
    return (
        source.reshape(len(source), -1).astype(dtype),
        target.reshape(len(target), -1).astype(dtype),
    )


def centred(points: Array) -> Array:
    """Keeps ‖x‖² + ‖y‖² − 2x·y from cancelling when the points are far from the origin."""
    return points - jax.lax.stop_gradient(points.mean(axis=0, keepdims=True))


def squared_distances(points: Array) -> Array:
    """‖xᵢ − xⱼ‖² for all pairs of rows, and exactly 0 between equal ones."""
    points = centred(points)
    gram = jnp.matmul(points, points.T, precision=EXACT)
    return distances_from_products(gram, jnp.diagonal(gram), jnp.diagonal(gram))


def distances_from_products(products: Array, row_norms: Array, column_norms: Array) -> Array:
    """‖xᵢ − yⱼ‖², given xᵢ·yⱼ and the squared norms."""
    norms = row_norms[:, None] + column_norms[None, :]
    distances = norms - 2 * products
    # A narrow kernel would magnify what is only rounding.
    return jnp.where(distances <= 4 * jnp.finfo(products.dtype).eps * norms, 0, distances)


def order_statistics(values: Array, ranks: Array) -> Array:
    """`jnp.sort(values)[ranks]` for non-negative values, without XLA's slow sort.

    Non-negative floats are ordered as their bit patterns are, so each bit is found by a count.
    """
    width = jnp.finfo(values.dtype).bits
    integer = jnp.dtype(f"int{width}")
    bits = jax.lax.bitcast_convert_type(values, integer)

    def settle(index: Array, found: Array) -> Array:
        trial = found | (jnp.ones((), integer) << (width - 2 - index).astype(integer))
        below = jnp.sum(bits[None, :] < trial[:, None], axis=1)
        return jnp.where(below <= ranks, trial, found)

    found = jax.lax.fori_loop(0, width - 1, settle, jnp.zeros(ranks.shape, integer))
    return jax.lax.bitcast_convert_type(found, values.dtype)
