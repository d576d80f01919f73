"""The first stage of an image network."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array


class Pixels(nn.Module):
    """Turns pixels from 0 to 255 into normalised floats.

    Attributes:
        mean, std: one number, or one a channel, on a scale from 0 to 1. Variables of these
            names in `constants` outrank them.
        per_image: use each image's own channel means and overall deviation instead.
    """

    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    per_image: bool = False

    def __call__(self, images: Array, train: bool = False) -> Array:
        x = images.astype(jnp.float32) / 255
        if self.per_image:
            x = x - x.mean(axis=(1, 2), keepdims=True)
            return x / jnp.sqrt(jnp.mean(x**2, axis=(1, 2, 3), keepdims=True) + 1e-4)
        mean = self.get_variable("constants", "mean", self.mean)
        std = self.get_variable("constants", "std", self.std)
        return (x - jnp.array(mean, ndmin=4)) / jnp.array(std, ndmin=4)
