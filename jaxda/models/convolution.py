"""A convolution for NHWC images whose gradient is fast on the CPU."""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.linen.dtypes import promote_dtype
from jax import lax

from jaxda.models.pooling import Padding, Pads, resolve_padding
from jaxda.models.precision import product
from jaxda.models.winograd import winograd

Pair = tuple[jax.Array, jax.Array]
_NO_PADS = ((0, 0), (0, 0))
_WINOGRAD_CHANNELS = 128  # with fewer, the transforms cost more than they save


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
    def __call__(self, x: jax.Array) -> jax.Array:
        size = self.kernel_size
        window = (size, size) if isinstance(size, int) else size
        kernel = self.param("kernel", self.kernel_init, (*window, x.shape[-1], self.features))
        pads = resolve_padding(self.padding, x, window, self.stride)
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
    x: jax.Array,
    kernel: jax.Array,
    pads: Pads,
    stride: int = 1,
    x_dilation: int = 1,
    kernel_dilation: int = 1,
) -> jax.Array:
    dilations = (x_dilation, x_dilation), (kernel_dilation, kernel_dilation)
    return lax.conv_general_dilated(
        x, kernel, (stride, stride), pads, *dilations, dimension_numbers=("NHWC", "HWIO", "NHWC")
    )


# XLA's fast CPU kernels want NHWC. JAX's own gradients use other layouts, which XLA rewrites at
# the top level but not inside `lax.scan`, where they run tens of times slower. These are NHWC.
@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _convolve_on_cpu(x: jax.Array, kernel: jax.Array, pads: Pads, stride: int) -> jax.Array:
    is_plain = kernel.shape[:2] == (3, 3) and stride == 1 and pads == ((1, 1), (1, 1))
    if is_plain and min(kernel.shape[2:]) >= _WINOGRAD_CHANNELS:
        with jax.default_matmul_precision("highest"):  # its transforms magnify rounding
            return winograd(x, kernel)
    return _convolve(x, kernel, pads, stride)


def _forward(x: jax.Array, kernel: jax.Array, pads: Pads, stride: int) -> tuple[jax.Array, Pair]:
    return _convolve_on_cpu(x, kernel, pads, stride), (x, kernel)


def _backward(pads: Pads, stride: int, inputs: Pair, dy: jax.Array) -> Pair:
    x, kernel = inputs
    x_pads, dy_pads = [], []
    for axis, (before, _) in enumerate(pads):
        length, window = x.shape[axis + 1], kernel.shape[axis]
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


def _unpadded_input_gradient(dy: jax.Array, kernel: jax.Array) -> jax.Array:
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
