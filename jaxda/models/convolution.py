"""Convolution and max pooling of NHWC images, with gradients that are fast on the CPU."""

import functools
import itertools
import math

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from flax.linen.dtypes import promote_dtype
from jax import Array, lax

from jaxda.models.precision import product

Pair = tuple[Array, Array]
_NO_PADS = ((0, 0), (0, 0))
_WINOGRAD_CHANNELS = 128  # with fewer, the transforms cost more than they save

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

Padding = str | int  # "SAME", "VALID", or the pixels added on every side
Pads = tuple[tuple[int, int], ...]


class Conv(nn.Module):
    """A convolution with the parameters of `nn.Conv`. It has no forward-mode derivative."""

    features: int
    kernel_size: int | tuple[int, int] = 3
    stride: int = 1
    padding: Padding = "SAME"
    use_bias: bool = True
    kernel_init: nn.initializers.Initializer = nn.initializers.lecun_normal()
    bias_init: nn.initializers.Initializer = nn.initializers.zeros

    @nn.compact
    def __call__(self, x: Array) -> Array:
        size = self.kernel_size
        window = (size, size) if isinstance(size, int) else size
        kernel = self.param("kernel", self.kernel_init, (*window, x.shape[-1], self.features))
        pads = _resolve_padding(self.padding, x, window, self.stride)
        # XLA has no convolution in bfloat16 for the CPU.
        y = lax.platform_dependent(
            *promote_dtype(x, kernel),
            cpu=lambda x, kernel: _convolve_on_cpu(x, kernel, pads, self.stride),
            default=lambda x, kernel: product(_convolve, x, kernel, pads, self.stride),
        )
        if self.use_bias:
            y += self.param("bias", self.bias_init, (self.features,))[None, None, None]
        return y


def _convolve(
    x: Array,
    kernel: Array,
    pads: Pads,
    stride: int = 1,
    *,
    x_dilation: int = 1,
    kernel_dilation: int = 1,
) -> Array:
    dilations = (x_dilation, x_dilation), (kernel_dilation, kernel_dilation)
    return lax.conv_general_dilated(
        x, kernel, (stride, stride), pads, *dilations, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


# XLA's fast CPU kernels want NHWC. JAX's own gradients use other layouts, which XLA rewrites at
# the top level but not inside `lax.scan`, where they run tens of times slower. These are NHWC.
@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _convolve_on_cpu(x: Array, kernel: Array, pads: Pads, stride: int) -> Array:
    is_plain = kernel.shape[:2] == (3, 3) and stride == 1 and pads == ((1, 1), (1, 1))
    if is_plain and min(kernel.shape[2:]) >= _WINOGRAD_CHANNELS:
        with jax.default_matmul_precision("highest"):  # its transforms magnify rounding
            return _winograd(x, kernel)
    return _convolve(x, kernel, pads, stride)


def _forward(x: Array, kernel: Array, pads: Pads, stride: int) -> tuple[Array, Pair]:
    return _convolve_on_cpu(x, kernel, pads, stride), (x, kernel)


def _backward(pads: Pads, stride: int, inputs: Pair, dy: Array) -> Pair:
    x, kernel = inputs
    x_pads = []
    dy_pads = []
    for axis, (before, _) in enumerate(pads):
        length = x.shape[axis + 1]
        window = kernel.shape[axis]
        span = (dy.shape[axis + 1] - 1) * stride + 1
        x_pads.append((before, span + window - 1 - length - before))
        dy_pads.append((window - 1 - before, length + before - span))
    # Otherwise XLA computes x again inside its transpose, in an order that thrashes the cache.
    x = lax.optimization_barrier(x)
    # With the batch and the channels swapped, dy is the kernel that takes x to dkernel.
    swapped = x.transpose(3, 1, 2, 0), dy.transpose(1, 2, 0, 3)
    dkernel = _convolve(*swapped, tuple(x_pads), kernel_dilation=stride).transpose(1, 2, 0, 3)
    if stride == 1 and pads == _NO_PADS:
        return _unpadded_input_gradient(dy, kernel), dkernel
    flipped = kernel[::-1, ::-1].swapaxes(2, 3)
    if stride == 1:
        return _convolve_on_cpu(dy, flipped, tuple(dy_pads), 1), dkernel
    return _convolve(dy, flipped, tuple(dy_pads), x_dilation=stride), dkernel


_convolve_on_cpu.defvjp(_forward, _backward)


def _unpadded_input_gradient(dy: Array, kernel: Array) -> Array:
    """Applies each row of the kernel on its own and adds the results, shifted.

    One convolution would need dy padded on every side, and in LeNet over half its work is on zeros.
    """
    height, width, channels, features = kernel.shape
    rows = kernel[:, ::-1].transpose(1, 3, 0, 2).reshape(1, width, features, height * channels)
    dy = jnp.pad(dy, ((0, 0), (0, 0), (width - 1, width - 1), (0, 0)))
    # Without the barrier XLA folds the padding into the convolution and picks a slower kernel.
    dy, rows = lax.optimization_barrier((dy, rows))
    parts = jnp.split(_convolve(dy, rows, _NO_PADS), height, axis=-1)
    shifted = (
        jnp.pad(part, ((0, 0), (i, height - 1 - i), (0, 0), (0, 0))) for i, part in enumerate(parts)
    )
    return functools.reduce(jnp.add, shifted)


def _winograd(x: Array, kernel: Array) -> Array:
    """A 3×3 convolution in a quarter of the multiplications, accurate to 1e-5.

    It is F(4×4, 3×3) of Lavin and Gray (2016), with stride 1 and one pixel of padding.
    """
    count, height, width, channels = x.shape
    rows = math.ceil(height / 4)
    columns = math.ceil(width / 4)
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


def _resolve_padding(padding: Padding, x: Array, window: tuple[int, int], stride: int) -> Pads:
    """The pixels added before and after the rows, and the columns, of NHWC images."""
    if isinstance(padding, int):
        return ((padding, padding),) * 2
    return tuple(lax.padtype_to_pads(x.shape[1:3], window, (stride, stride), padding))


def max_pool(x: Array, size: int = 2, stride: int = 2, padding: Padding = "VALID") -> Array:
    """As `nn.max_pool`, but fast on the CPU, where XLA's windowed reductions are slow."""
    pads = _resolve_padding(padding, x, (size, size), stride)
    return lax.platform_dependent(
        x,
        cpu=lambda x: _sliced_max(x, size, stride, pads),
        default=lambda x: nn.max_pool(x, (size, size), (stride, stride), pads),
    )


def _candidates(x: Array, size: int, stride: int, pads: Pads) -> list[Array]:
    """For each place in a window, in reading order, the pixel at that place in every window."""
    x = jnp.pad(x, ((0, 0), *pads, (0, 0)), constant_values=-jnp.inf)
    n, h, w, c = x.shape
    h, w = h - size + 1, w - size + 1
    return [
        lax.slice(x, (0, i, j, 0), (n, i + h, j + w, c), (1, stride, stride, 1))
        for i, j in itertools.product(range(size), repeat=2)
    ]


@functools.partial(jax.custom_jvp, nondiff_argnums=(1, 2, 3))
def _sliced_max(x: Array, size: int, stride: int, pads: Pads) -> Array:
    return functools.reduce(jnp.maximum, _candidates(x, size, stride, pads))


@_sliced_max.defjvp
def _sliced_max_jvp(
    size: int, stride: int, pads: Pads, primals: tuple[Array], tangents: tuple[Array]
) -> tuple[Array, Array]:
    y = _sliced_max(*primals, size, stride, pads)
    winner = jnp.zeros(y.shape, jnp.int32)
    for place, pixels in reversed(list(enumerate(_candidates(*primals, size, stride, pads)))):
        winner = jnp.where(pixels == y, place, winner)  # a tie goes to the first
    return y, _pick(*tangents, winner, size, stride, pads)


def _pick(x: Array, winner: Array, size: int, stride: int, pads: Pads) -> Array:
    """The pixel at place `winner` of each window.

    It sums over tiles of stride × stride pixels, so that its transpose, which is the backward
    pass, is one fused broadcast and select. Strided slices would transpose to slow scatters.
    """
    n, h, w, c = winner.shape
    overlap = (size - 1) // stride
    edges = [
        (before, (windows + overlap) * stride - before - length, 0)
        for (before, _), windows, length in zip(pads, (h, w), x.shape[1:3], strict=True)
    ]
    tiles = lax.pad(x, jnp.zeros((), x.dtype), [(0, 0, 0), *edges, (0, 0, 0)])
    tiles = tiles.reshape(n, h + overlap, stride, w + overlap, stride, c)

    def from_tile(i: int, j: int) -> Array:
        rows, columns = np.ogrid[i * stride : (i + 1) * stride, j * stride : (j + 1) * stride]
        places = np.where(columns < size, rows * size + columns, -1)
        shifted = jnp.pad(winner, ((0, 0), (i, overlap - i), (j, overlap - j), (0, 0)))
        won = shifted[:, :, None, :, None] == places[None, None, :, None, :, None]
        return jnp.where(won, tiles, 0).sum((2, 4))[:, i : i + h, j : j + w]

    offsets = itertools.product(range(overlap + 1), repeat=2)
    return functools.reduce(jnp.add, itertools.starmap(from_tile, offsets))


class NormPool(nn.Module):
    """`nn.BatchNorm` and then `max_pool`, normalising only the pixels that pooling keeps.

    With a = scale / σ, the maximum of a·x + b is |a| · max(sign(a) · x) + b.
    """

    size: int = 2
    stride: int = 2
    padding: Padding = "VALID"
    momentum: float = 0.9
    epsilon: float = 1e-5

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        channels = x.shape[-1:]
        scale = self.param("scale", nn.initializers.ones, channels)
        bias = self.param("bias", nn.initializers.zeros, channels)
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, channels)
        running_var = self.variable("batch_stats", "var", jnp.ones, channels)
        mean, var = running_mean.value, running_var.value
        if train:
            mean = x.mean((0, 1, 2))
            var = jnp.maximum(jnp.square(x).mean((0, 1, 2)) - jnp.square(mean), 0)
            if not self.is_initializing():
                running_mean.value += (1 - self.momentum) * (mean - running_mean.value)
                running_var.value += (1 - self.momentum) * (var - running_var.value)
        mean, gain, bias = (
            v[None, None, None] for v in (mean, scale * lax.rsqrt(var + self.epsilon), bias)
        )
        sign = jnp.where(gain < 0, -1, 1)
        kept = sign * max_pool(sign * x, self.size, self.stride, self.padding)
        return (kept - mean) * gain + bias
