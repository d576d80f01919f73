"""Estimators of the squared maximum mean discrepancy (Gretton et al., 2012).

The kernel is a sum of Gaussians, k(x, y) = Σ_b exp(−‖x − y‖² / b), over `bandwidths`.
"""

from collections.abc import Sequence

import chex
import jax
import jax.numpy as jnp
from jax import Array

from jaxda.losses.samples import EXACT, as_matrices, order_statistics, squared_distances

Bandwidths = Array | Sequence[float] | float


def mmd2(source: Array, target: Array, bandwidths: Bandwidths) -> Array:
    """The biased estimate, mean k(s, s′) + mean k(t, t′) − 2 mean k(s, t). Never negative."""
    within_source, within_target, between = _kernel_blocks(source, target, bandwidths)
    return jnp.maximum(within_source.mean() + within_target.mean() - 2 * between.mean(), 0)


def unbiased_mmd2(source: Array, target: Array, bandwidths: Bandwidths) -> Array:
    """The unbiased estimate, which leaves out each k(x, x), and so may be negative."""
    source, target = as_matrices(source, target, min_rows=2)
    within_source, within_target, between = _kernel_blocks(source, target, bandwidths)
    return (
        _off_diagonal_mean(within_source) + _off_diagonal_mean(within_target) - 2 * between.mean()
    )


def linear_mmd2(source: Array, target: Array, bandwidths: Bandwidths) -> Array:
    """The linear-time estimate: the mean of k(s, s′) + k(t, t′) − k(s, t′) − k(s′, t).

    Consecutive rows make the pairs (s, s′) and (t, t′); rows without a partner are left out. The
    cross terms never join rows of one index, so samples aligned row by row cause no bias.
    """
    source, target = as_matrices(source, target, min_rows=2)
    end = min(len(source), len(target)) // 2 * 2
    s0, s1, t0, t1 = source[:end:2], source[1:end:2], target[:end:2], target[1:end:2]

    def k(x: Array, y: Array) -> Array:
        return _gaussians(jnp.sum((x - y) ** 2, axis=1), bandwidths)

    return jnp.mean(k(s0, s1) + k(t0, t1) - k(s0, t1) - k(s1, t0))


def class_conditional_mmd2(
    source: Array,
    target: Array,
    source_labels: Array,
    target_labels: Array,
    bandwidths: Bandwidths,
    num_classes: int,
) -> Array:
    """The mean of `mmd2` within each class (Li et al., 2018, Eq. 10).

    A class absent from either sample is left out, and the result is 0 if all are.
    """
    chex.assert_shape(source_labels, (len(source),))
    chex.assert_shape(target_labels, (len(target),))
    kernel = _pooled_kernel(source, target, bandwidths)
    in_source = jax.nn.one_hot(source_labels, num_classes, dtype=kernel.dtype)
    in_target = jax.nn.one_hot(target_labels, num_classes, dtype=kernel.dtype)
    shared = in_source.any(axis=0) & in_target.any(axis=0)

    def averaging(members: Array) -> Array:
        return members / jnp.maximum(members.sum(axis=0, keepdims=True), 1)

    weights = jnp.concatenate([averaging(in_source), -averaging(in_target)])
    per_class = jnp.sum(weights * jnp.matmul(kernel, weights, precision=EXACT), axis=0)
    return jnp.sum(jnp.maximum(per_class, 0), where=shared) / jnp.maximum(shared.sum(), 1)


def mean_discrepancy(source: Array, target: Array) -> Array:
    """‖mean(source) − mean(target)‖², which is MMD² under the linear kernel."""
    source, target = as_matrices(source, target)
    return jnp.sum((source.mean(axis=0) - target.mean(axis=0)) ** 2)


def median_bandwidth(source: Array, target: Array, floor: float = 1e-6) -> Array:
    """The median squared distance between the pooled rows, at least `floor`, with no gradient."""
    points = jnp.concatenate(as_matrices(source, target))
    distances = jax.lax.stop_gradient(squared_distances(points))
    # The diagonal's zeros sort first; every pair follows twice.
    middle = len(points) * (len(points) + 1) // 2
    median = order_statistics(distances.ravel(), jnp.array([middle - 1, middle])).mean()
    return jnp.maximum(median, floor)


def _gaussians(distances: Array, bandwidths: Bandwidths) -> Array:
    widths = jnp.atleast_1d(jnp.asarray(bandwidths, distances.dtype))
    chex.assert_rank(widths, 1)
    return sum((jnp.exp(-distances / width) for width in widths), jnp.zeros_like(distances))


def _pooled_kernel(source: Array, target: Array, bandwidths: Bandwidths) -> Array:
    return _gaussians(squared_distances(jnp.concatenate(as_matrices(source, target))), bandwidths)


def _kernel_blocks(source: Array, target: Array, bandwidths: Bandwidths) -> tuple[Array, ...]:
    kernel, n = _pooled_kernel(source, target, bandwidths), len(source)
    return kernel[:n, :n], kernel[n:, n:], kernel[:n, n:]


def _off_diagonal_mean(kernel: Array) -> Array:
    return jnp.mean(kernel, where=~jnp.eye(len(kernel), dtype=bool))
