"""The transport losses in ott-jax."""

import jax
import jax.numpy as jnp
from jax import Array
from ott.geometry.pointcloud import PointCloud
from ott.tools import sinkhorn_divergence, sliced


def sinkhorn(source: Array, target: Array, epsilon: float, tolerance: float) -> Array:
    return sinkhorn_divergence.sinkhorn_divergence(
        PointCloud, source, target, epsilon=epsilon, solve_kwargs={"threshold": tolerance}
    )[0]


def sliced_wasserstein(source: Array, target: Array, key: Array, projections: int) -> Array:
    normal = jax.random.normal(key, (projections, source.shape[1]))
    directions = normal / jnp.linalg.norm(normal, axis=1, keepdims=True)
    return sliced.sliced_wasserstein(source, target, proj_fn=lambda x: x @ directions.T)[0]
