"""Correlation alignment."""

import jax.numpy as jnp
from jax import Array

from jaxda.losses.samples import EXACT, as_matrices


def coral(source: Array, target: Array) -> Array:
    """‖C_s − C_t‖²_F / (4d²), with covariances over n − 1 (Sun and Saenko, 2016, Eq. 1)."""
    source, target = as_matrices(source, target, min_rows=2)
    centred = [(x - x.mean(axis=0, keepdims=True)) / (len(x) - 1) ** 0.5 for x in (source, target)]
    points = jnp.concatenate(centred)
    signs = jnp.concatenate([jnp.ones(len(source)), -jnp.ones(len(target))]).astype(points.dtype)
    rows, width = points.shape
    # C_s − C_t = Xᵀ diag(signs) X, whose norm follows from the smaller of XᵀX and XXᵀ.
    if width <= rows:
        norm = jnp.sum(jnp.matmul(points.T, signs[:, None] * points, precision=EXACT) ** 2)
    else:
        gram = jnp.matmul(points, points.T, precision=EXACT)
        norm = jnp.maximum(jnp.sum(jnp.outer(signs, signs) * gram**2), 0)
    return norm / (4.0 * width**2)
