"""A convolution of NHWC images: XLA's own on an accelerator, and matrix products on the CPU."""

import flax.linen as nn
from flax.linen.dtypes import promote_dtype
from jax import Array, lax

from jaxda.models import cpu_convolution
from jaxda.models.cpu_convolution import Pads
from jaxda.models.precision import product

Padding = str | int  # "SAME", "VALID", or the pixels added on every side


class Conv(nn.Module):
    """A convolution with the parameters of `nn.Conv`."""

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
        pads = resolve_padding(self.padding, x, window, self.stride)
        y = lax.platform_dependent(
            *promote_dtype(x, kernel),
            cpu=lambda x, kernel: cpu_convolution.convolve(x, kernel, pads, self.stride),
            default=lambda x, kernel: product(_convolve, x, kernel, pads, self.stride),
        )
        if self.use_bias:
            y += self.param("bias", self.bias_init, (self.features,))[None, None, None]
        return y


def resolve_padding(padding: Padding, x: Array, window: tuple[int, int], stride: int) -> Pads:
    """The pixels added before and after the rows, and the columns, of NHWC images."""
    if isinstance(padding, int):
        return ((padding, padding),) * 2
    return tuple(lax.padtype_to_pads(x.shape[1:3], window, (stride, stride), padding))


def _convolve(x: Array, kernel: Array, pads: Pads, stride: int) -> Array:
    layouts = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(x, kernel, (stride, stride), pads, dimension_numbers=layouts)
