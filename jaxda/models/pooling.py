"""Max pooling of NHWC images, with a gradient that is fast on the CPU."""

import functools
import itertools

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxda.models.convolution import Padding, resolve_padding
from jaxda.models.cpu_convolution import Pads


def max_pool(x: Array, size: int = 2, stride: int = 2, padding: Padding = "VALID") -> Array:
    """As `nn.max_pool`, but fast on the CPU, where XLA's windowed reductions are slow."""
    pads = resolve_padding(padding, x, (size, size), stride)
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
