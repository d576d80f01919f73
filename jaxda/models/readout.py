"""Reads another model's output out of the columns that hold it."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

_LEAST_PROBABILITY = 1e-6


class Reading(nn.Module):
    """An affine map to each class's logit, or with `probabilities`, to its probability."""

    probabilities: bool

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        stored = self.variables["params"]
        found = jnp.matmul(x, stored["kernel"], precision="highest") + stored["bias"][None]
        return jnp.log(jnp.maximum(found, _LEAST_PROBABILITY)) if self.probabilities else found
