"""Estimators of the squared maximum mean discrepancy (Gretton et al., 2012).

The kernel is a sum of Gaussians, k(x, y) = Σ_b exp(−‖x − y‖² / b), over `bandwidths`.
"""

from collections.abc import Sequence
from typing import Any

import chex
import jax
import jax.numpy as jnp
from jax import Array

from jaxda.losses.kernel_sum import kernel_sum
from jaxda.losses.samples import as_matrices, order_statistics, squared_distances

Bandwidths = Array | Sequence[float] | float


def mmd2(source: Array, target: Array, bandwidths: Bandwidths) -> Array:
    """The biased estimate, mean k(s, s′) + mean k(t, t′) − 2 mean k(s, t). Never negative."""
    source, target = as_matrices(source, target)
    n, m = len(source), len(target)
    return jnp.maximum(_block_means(source, target, bandwidths, n * n, m * m), 0)


def unbiased_mmd2(source: Array, target: Array, bandwidths: Bandwidths) -> Array:
    """The unbiased estimate, which leaves out each k(x, x), and so may be negative."""
    source, target = as_matrices(source, target, min_rows=2)
    n, m = len(source), len(target)
    diagonals = len(_widths(bandwidths, source)) * (1 / (n - 1) + 1 / (m - 1))
    return _block_means(source, target, bandwidths, n * (n - 1), m * (m - 1)) - diagonals


def linear_mmd2(source: Array, target: Array, bandwidths: Bandwidths) -> Array:
    """The linear-time estimate: the mean of k(s, s′) + k(t, t′) − k(s, t′) − k(s′, t).

    Consecutive rows make the pairs (s, s′) and (t, t′); rows without a partner are left out. The
    cross terms never join rows of one index, so samples aligned row by row cause no bias.
    """
    source, target = as_matrices(source, target, min_rows=2)
    end = min(len(source), len(target)) // 2 * 2
    distances = _pair_distances(*(x[:end].reshape(-1, 2, x.shape[1]) for x in (source, target)))
    widths = _widths(bandwidths, source)
    kernels = jnp.exp(-distances[None] / widths[:, None, None]).sum(axis=0)
    return jnp.mean(kernels[0] + kernels[1] - kernels[2] - kernels[3])


@jax.custom_jvp
def _pair_distances(s: Array, t: Array) -> Array:
    """From s to s′, t to t′, s to t′ and s′ to t, squared, in one pass over both samples."""
    pairs = (s[:, 0], s[:, 1]), (t[:, 0], t[:, 1]), (s[:, 0], t[:, 1]), (s[:, 1], t[:, 0])
    squares, zeros = [(x - y) ** 2 for x, y in pairs], [jnp.zeros((), s.dtype)] * 4
    return jnp.stack(jax.lax.reduce(squares, zeros, lambda a, b: [*map(jnp.add, a, b)], (1,)))


@_pair_distances.defjvp
def _pair_distances_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    """It leaves the tangents whole, so that its transpose writes each gradient once."""
    (s, t), (ds, dt) = primals, tangents

    def along(x: Array, other: Array, change: Array) -> Array:
        return 2 * jnp.sum((x - other[:, ::-1]) * change, axis=2).T

    across = along(s, t, ds) + along(t, s, dt)[::-1]
    within = jnp.stack([along(s, s, ds).sum(axis=0), along(t, t, dt).sum(axis=0)])
    return _pair_distances(s, t), jnp.concatenate([within, across])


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
    points = jnp.concatenate(as_matrices(source, target))
    in_source = jax.nn.one_hot(source_labels, num_classes, dtype=points.dtype)
    in_target = jax.nn.one_hot(target_labels, num_classes, dtype=points.dtype)
    shared = in_source.any(axis=0) & in_target.any(axis=0)

    def averaging(members: Array) -> Array:
        return shared[None] * members / jnp.maximum(members.sum(axis=0, keepdims=True), 1)

    weights = jnp.concatenate([averaging(in_source), -averaging(in_target)])
    total = kernel_sum(points, weights, weights, _widths(bandwidths, points))
    return jnp.maximum(total, 0) / jnp.maximum(shared.sum(), 1)


def mean_discrepancy(source: Array, target: Array) -> Array:
    """‖mean(source) − mean(target)‖², which is MMD² under the linear kernel."""
    source, target = as_matrices(source, target)
    return jnp.sum((source.mean(axis=0) - target.mean(axis=0)) ** 2)


def median_bandwidth(source: Array, target: Array) -> Array:
    """The median squared distance between the pooled rows, at least 1e-6, with no gradient."""
    points = jnp.concatenate(as_matrices(source, target))
    distances = jax.lax.stop_gradient(squared_distances(points))
    # The diagonal's zeros sort first; every pair follows twice.
    middle = len(points) * (len(points) + 1) // 2
    median = order_statistics(distances.ravel(), jnp.array([middle - 1, middle])).mean()
    return jnp.maximum(median, 1e-6)


def _widths(bandwidths: Bandwidths, points: Array) -> Array:
    widths = jnp.atleast_1d(jnp.asarray(bandwidths, points.dtype))
    chex.assert_rank(widths, 1)
    return widths


def _block_means(
    source: Array, target: Array, bandwidths: Bandwidths, source_pairs: int, target_pairs: int
) -> Array:
    """Σ k(s, s′) / source_pairs + Σ k(t, t′) / target_pairs − 2 mean k(s, t)."""
    points, between = jnp.concatenate([source, target]), -1 / (len(source) * len(target))
    in_source = (jnp.arange(len(points)) < len(source))[:, None]

    def by_domain(of_source: list[float], of_target: list[float]) -> Array:
        rows = jnp.array([of_source, of_target], points.dtype)
        return jnp.where(in_source, rows[:1], rows[1:])

    weights = by_domain([1 / source_pairs, between], [between, 1 / target_pairs])
    return kernel_sum(points, weights, by_domain([1, 0], [0, 1]), _widths(bandwidths, points))
