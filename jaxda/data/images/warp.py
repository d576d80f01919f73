"""A random shift, turn and zoom of one image, as a pure JAX function."""

import functools

import jax
import jax.numpy as jnp


def warp(
    image: jax.Array, key: jax.Array, *, shift: float, rotate: float, zoom: float
) -> jax.Array:
    """Shifts, rotates and zooms about the centre, by up to these amounts, resampling once."""
    height, width, _ = image.shape
    down, across, turn, growth = jax.random.uniform(key, (4,), jnp.float32, minval=-1, maxval=1)
    angle = jnp.deg2rad(rotate * turn)
    scale = 1 + zoom * growth
    cos, sin = jnp.cos(angle) / scale, jnp.sin(angle) / scale
    middle_y, middle_x = (height - 1) / 2, (width - 1) / 2
    y, x = jnp.indices((height, width), image.dtype)
    y = y - middle_y - shift * height * down
    x = x - middle_x - shift * width * across
    return _bilinear(image, cos * y - sin * x + middle_y, sin * y + cos * x + middle_x)


def _bilinear(image: jax.Array, y: jax.Array, x: jax.Array) -> jax.Array:
    """The image at fractional positions. Beyond the border, the border repeats."""
    sample = functools.partial(
        jax.scipy.ndimage.map_coordinates, coordinates=(y, x), order=1, mode="nearest"
    )
    return jax.vmap(sample, in_axes=-1, out_axes=-1)(image)
