"""Convolutions of NHWC images as matrix products, which XLA runs far faster on the CPU.

JAX differentiates them, and they are within about 1e-5 of the direct result. A constant matrix
always stands on the left of an array whose leading axes are the pixels, so no product needs a
transpose.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

#: The pixels added before and after the rows, and the columns.
Pads = tuple[tuple[int, int], ...]

# With fewer channels, or a longer side, the transforms cost more than they save.
_WINOGRAD_CHANNELS, _FOURIER_CHANNELS, _FOURIER_SIDE = 64, 16, 32
# A product with fewer columns is slow, and so is copying pixels of few channels one by one.
_COLUMNS, _MOST_NEIGHBOURS = 128, 16

# Lavin and Gray's Bᵀ, G and Aᵀ, which interpolate at 0, ±1, ±2 and ∞.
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


@jax.default_matmul_precision("default")  # float32 here; the transforms magnify any rounding
def convolve(x: Array, kernel: Array, pads: Pads, stride: int) -> Array:
    """By whichever way is the fastest for these shapes."""
    return _unfused(functools.partial(_convolve, pads=pads, stride=stride), x, kernel)


def _unfused(function: Callable[..., Array], *arrays: Array) -> Array:
    """Keeps XLA from fusing the function's reshapes with the work before and after it.

    Such a loop divides to find each index, and is ten times slower. JAX 0.10 drops a barrier before
    it fuses, but nothing is fused across a branch.
    """
    like = jax.eval_shape(function, *arrays)
    always, arrays = lax.optimization_barrier(True), lax.optimization_barrier(arrays)
    result = lax.cond(always, function, lambda *_: jnp.zeros_like(like), *arrays)
    return lax.optimization_barrier(result)


def _convolve(x: Array, kernel: Array, pads: Pads, stride: int) -> Array:
    window, channels = kernel.shape[:2], min(kernel.shape[2:])
    if (
        stride == 1
        and window == (3, 3)
        and pads == ((1, 1),) * 2
        and channels >= _WINOGRAD_CHANNELS
    ):
        return winograd(x, kernel)
    halves = stride == 2 and x.shape[1] % 2 == x.shape[2] % 2 == 0
    if halves and window == (5, 5) and pads == ((2, 2),) * 2 and channels >= _WINOGRAD_CHANNELS:
        return winograd(_phases(x), _kernel_phases(kernel))
    is_small = max(x.shape[1:3]) <= _FOURIER_SIDE
    if stride == 1 and min(window) >= 3 and channels >= _FOURIER_CHANNELS and is_small:
        return fourier(x, kernel, pads)
    return by_patches(x, kernel, pads, stride)


class _Waves(NamedTuple):
    """Along one axis, the waves at the places of the input, the kernel and the output."""

    pixels: np.ndarray
    kernel: np.ndarray
    output: np.ndarray

    @classmethod
    def along(cls, length: int, window: int, pads: tuple[int, int]) -> "_Waves":
        period = length + max(pads)  # one run of zeros pads both ends
        phases = 2j * np.pi * np.arange(period)[:, None] / period
        return cls(
            np.exp(-phases * np.arange(length)),
            np.exp(phases * (np.arange(window) - pads[0])),
            np.exp(phases * np.arange(length + sum(pads) - window + 1)) / period,
        )

    def halved(self) -> "_Waves":
        """For real inputs, one frequency of each conjugate pair stands for both."""
        period = len(self.pixels)
        kept = np.arange(period // 2 + 1)
        counts = np.where(2 * kept % period, 2, 1)[:, None]
        return _Waves(self.pixels[kept], self.kernel[kept], counts * self.output[kept])


def fourier(x: Array, kernel: Array, pads: Pads) -> Array:
    """With stride 1, as one product of channels by filters at each frequency.

    That complex product takes three real ones, by Gauss's rule, whose sums are part of the
    transforms: (a + bi)(c + di) = (a + b)c − b(c + d) + ((a + b)c + a(d − c))i.
    """
    count, height, width, channels = x.shape
    features = kernel.shape[3]
    down = _Waves.along(height, kernel.shape[0], pads[0]).halved()
    across = _Waves.along(width, kernel.shape[1], pads[1])
    bands, rank = len(down.pixels), 3 * len(across.pixels)

    def rows(*parts: np.ndarray) -> np.ndarray:
        return np.stack(parts, axis=1).reshape(len(parts) * len(parts[0]), -1).astype(x.dtype)

    # Between the two axes' transforms, a band holds its real parts and then its imaginary ones.
    pixels = np.hstack([across.pixels, 1j * across.pixels])
    output = np.hstack([across.output, -1j * across.output])
    taps = np.kron(down.kernel, across.kernel)

    x = x.transpose(1, 2, 0, 3).reshape(height, width * count * channels)
    x = _times(rows(down.pixels.real, down.pixels.imag), x)
    x = x.reshape(bands, 2 * width, count * channels)
    x = _times(rows(pixels.real + pixels.imag, pixels.real, pixels.imag), x)
    kernel = kernel.reshape(-1, channels * features)
    kernel = rows(taps.real, taps.imag - taps.real, taps.real + taps.imag) @ kernel
    y = x.reshape(bands * rank, count, channels) @ kernel.reshape(-1, channels, features)
    y = y.reshape(bands, rank, count * features)
    y = _times(rows(output.real - output.imag, -output.imag, -output.real).T, y)
    height, width = down.output.shape[1], across.output.shape[1]
    y = y.reshape(2 * bands, width * count * features)
    y = _times(rows(down.output.real, -down.output.imag).T, y)
    return y.reshape(height, width, count, features).transpose(2, 0, 1, 3)


def _times(matrix: np.ndarray, stack: Array) -> Array:
    """The constant matrix times one matrix, or times each of a stack."""
    return np.broadcast_to(matrix, (*stack.shape[:-2], *matrix.shape)) @ stack


def winograd(x: Array, kernel: Array) -> Array:
    """F(4×4, 3×3) of Lavin and Gray (2016), with stride 1 and one pixel of padding.

    It takes a quarter of the multiplications.
    """
    count, height, width, channels = x.shape
    features = kernel.shape[3]
    rows = math.ceil(height / 4)
    columns = math.ceil(width / 4)
    x = jnp.pad(x, ((0, 0), (1, 4 * rows + 1 - height), (1, 4 * columns + 1 - width), (0, 0)))
    places = itertools.product(range(6), repeat=2)
    tiles = jnp.stack([x[:, i::4, j::4][:, :rows, :columns] for i, j in places])
    tiles = _transform(_PIXELS, tiles).reshape(36, count * rows * columns, channels)
    kernel = np.kron(_KERNEL, _KERNEL).astype(x.dtype) @ kernel.reshape(9, channels * features)
    kernel = kernel.reshape(36, channels, features)
    y = _transform(_OUTPUT, tiles @ kernel).reshape(4, 4, count, rows, columns, features)
    y = y.transpose(2, 3, 0, 4, 1, 5).reshape(count, 4 * rows, 4 * columns, features)
    return y[:, :height, :width]


def _phases(x: Array) -> Array:
    """Each 2×2 block as one pixel, over which a 5×5 kernel of stride 2 is 3×3 and of stride 1."""
    count, height, width, channels = x.shape
    x = x.reshape(count, height // 2, 2, width // 2, 2 * channels).swapaxes(2, 3)
    return x.reshape(count, height // 2, width // 2, 4 * channels)


def _kernel_phases(kernel: Array) -> Array:
    channels, features = kernel.shape[2:]
    padded = jnp.pad(kernel, ((0, 1), (0, 1), (0, 0), (0, 0)))
    blocks = _phases(padded.reshape(1, 6, 6, channels * features))
    return blocks.reshape(3, 3, 4 * channels, features)


def _transform(matrix: np.typing.ArrayLike, squares: Array) -> Array:
    """M · X · Mᵀ for each square X, whose places are the leading axes."""
    matrix = np.asarray(matrix, squares.dtype)
    rows, side = matrix.shape
    halfway = _times(matrix, squares.reshape(side, -1))
    return _times(matrix, halfway.reshape(rows, side, -1))


def by_patches(x: Array, kernel: Array, pads: Pads, stride: int) -> Array:
    """One product of the windows' pixels by the kernel, which is known as im2col.

    With few channels, one wider patch serves several neighbouring outputs.
    """
    *window, channels, features = kernel.shape
    height, width = (
        max((length + sum(pad) - size) // stride + 1, 0)
        for length, pad, size in zip(x.shape[1:3], pads, window, strict=True)
    )
    if not height * width:
        return jnp.zeros_like(x, shape=(x.shape[0], height, width, features))
    if window == [1, 1]:
        return jnp.pad(x, ((0, 0), *pads, (0, 0)))[:, ::stride, ::stride] @ kernel[0, 0]
    neighbours = 1
    if channels < _FOURIER_CHANNELS:
        neighbours = max(min(_COLUMNS // features, _MOST_NEIGHBOURS, width), 1)
    groups, reach = math.ceil(width / neighbours), (neighbours - 1) * stride
    extra = (groups * neighbours - width) * stride
    x = jnp.pad(x, ((0, 0), pads[0], (pads[1][0], pads[1][1] + extra), (0, 0)))
    count, rows, columns, _ = x.shape

    corners = np.mgrid[:height, :groups].transpose(1, 2, 0) * stride * [1, neighbours * channels]
    patches = lax.gather(
        x.reshape(count, rows, columns * channels),
        corners,
        lax.GatherDimensionNumbers((0, 3, 4), collapsed_slice_dims=(), start_index_map=(1, 2)),
        slice_sizes=(count, window[0], (window[1] + reach) * channels),
        mode="promise_in_bounds",
    )
    offsets = range(0, reach + 1, stride)
    shifted = [jnp.pad(kernel, ((0, 0), (at, reach - at), (0, 0), (0, 0))) for at in offsets]
    wide = jnp.stack(shifted, axis=3).reshape(-1, neighbours * features)
    y = patches.reshape(count * height * groups, len(wide)) @ wide
    return y.reshape(count, height, groups * neighbours, features)[:, :, :width]
