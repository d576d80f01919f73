"""The classifier that TCA and GFK deliver: a projection, then the nearest source row."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array


class Projection(nn.Module):
    """A fitted linear map. With `unit_norm`, its outputs are scaled to length 1."""

    unit_norm: bool

    @nn.compact
    def __call__(self, x: Any, train: bool = False) -> Array:
        z = x @ self.get_variable("params", "matrix")
        return z / optax.safe_norm(z, 1e-12, axis=1, keepdims=True) if self.unit_norm else z


class NearestNeighbour(nn.Module):
    """Scores each class by its nearest stored row, so that the best class is 1-NN's.

    With one output, the labels are amounts, and it gives the mean of the nearest rows'.
    """

    num_classes: int

    @nn.compact
    def __call__(self, z: Array, train: bool = False) -> Array:
        stored = self.variables["params"]
        rows, labels, temperature = stored["rows"], stored["labels"], stored["temperature"]
        # Centring keeps the products from cancelling when the rows are far from the origin.
        centre = rows.mean(axis=0, keepdims=True)
        rows, z = rows - centre, z - centre
        products = jnp.matmul(rows, z.T, precision=jax.lax.Precision.HIGHEST)
        # ‖z‖² is the same for every class, so the softmax has no need of it.
        distances = jnp.sum(rows**2, axis=1, keepdims=True) - 2 * products
        if self.num_classes == 1:
            return jax.nn.softmax(-10 * distances / temperature, axis=0).T @ labels[:, None]
        return -jax.ops.segment_min(distances, labels, self.num_classes).T / temperature
