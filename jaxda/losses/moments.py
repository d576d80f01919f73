"""Distances between two samples' means, and between their covariances."""

import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxda.losses.samples import Sample, as_samples, matmul, unless_empty


def mean_discrepancy(
    source: Array,
    target: Array,
    *,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> Array:
    """‖mean(source) − mean(target)‖², which is MMD² under the linear kernel (Tzeng et al., 2014).

    Args:
        source, target: shapes (n, ...) and (m, ...).
        source_weights, target_weights: shapes (n,) and (m,). 0 masks a row.
    """
    s, t = as_samples(source, target, source_weights, target_weights)
    difference = s.mean(s.rows) - t.mean(t.rows)
    return unless_empty(jnp.sum(difference**2), s, t)


def coral(
    source: Array,
    target: Array,
    *,
    source_weights: ArrayLike | None = None,
    target_weights: ArrayLike | None = None,
) -> Array:
    """‖C_s − C_t‖²_F / (4d²), with covariances over n − 1 (Sun and Saenko, 2016, Eq. 1).

    Args:
        source, target: shapes (n, ...) and (m, ...), with d values in a row and at least two rows.
        source_weights, target_weights: shapes (n,) and (m,). 0 masks a row.
    """
    s, t = as_samples(source, target, source_weights, target_weights, min_rows=2)
    points = jnp.concatenate([_deviations(s), _deviations(t)])
    signs = jnp.concatenate([s.counts, -t.counts])
    rows, width = points.shape
    # C_s − C_t = Xᵀ diag(signs) X, whose norm follows from the smaller of XᵀX and XXᵀ.
    if width <= rows:
        norm = jnp.sum(matmul(points.T, signs[:, None] * points) ** 2)
    else:
        gram = matmul(points, points.T)
        norm = jnp.maximum(jnp.sum(jnp.outer(signs, signs) * gram**2), 0)
    return unless_empty(norm / (4.0 * width**2), s, t)


def _deviations(sample: Sample) -> Array:
    """The rows X for which the covariance is Xᵀ diag(weights) X."""
    return (sample.rows - sample.mean(sample.rows)[None]) / (sample.size - 1) ** 0.5
