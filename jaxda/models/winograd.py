"""A 3×3 convolution in a quarter of the multiplications: F(4×4, 3×3) of Lavin and Gray (2016)."""

import itertools

import jax.numpy as jnp
import numpy as np
from jax import Array

# Their Bᵀ, G and Aᵀ, which interpolate at 0, ±1, ±2 and ∞.
_PIXELS = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_KERNEL = np.divide([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], 24)
_OUTPUT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]


def winograd(x: Array, kernel: Array) -> Array:
    """Of NHWC images, with stride 1 and one pixel of padding. It is accurate to 1e-5."""
    count, height, width, channels = x.shape
    rows, columns = -(-height // 4), -(-width // 4)
    x = jnp.pad(x, ((0, 0), (1, 4 * rows + 1 - height), (1, 4 * columns + 1 - width), (0, 0)))
    places = itertools.product(range(6), repeat=2)
    tiles = jnp.stack([x[:, i::4, j::4][:, :rows, :columns] for i, j in places])
    tiles = _transform(_PIXELS, tiles).reshape(36, -1, channels)
    kernel = _transform(_KERNEL, kernel).reshape(36, channels, -1)
    y = _transform(_OUTPUT, tiles @ kernel).reshape(4, 4, count, rows, columns, -1)
    y = y.transpose(2, 3, 0, 4, 1, 5).reshape(count, 4 * rows, 4 * columns, -1)
    return y[:, :height, :width]


def _transform(matrix: np.typing.ArrayLike, squares: Array) -> Array:
    """M · X · Mᵀ for each square X, whose places are the leading axes."""
    both = np.kron(matrix, matrix).astype(squares.dtype)  # type: ignore[arg-type]
    return both @ squares.reshape(both.shape[1], -1)
