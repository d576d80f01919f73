"""Convolution and pooling for NHWC images."""

import flax.linen as nn
import jax
from jax import lax

Padding = str | int


class Conv(nn.Module):
    """A square convolution with the parameters of `nn.Conv`."""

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
        pads = self.padding if isinstance(self.padding, str) else [(self.padding,) * 2] * 2
        y = lax.conv_general_dilated(
            x, kernel, (self.stride,) * 2, pads, dimension_numbers=("NHWC", "HWIO", "NHWC")
        )
        if self.use_bias:
            y += self.param("bias", self.bias_init, (self.features,))[None, None, None]
        return y


def max_pool(x: jax.Array, size: int = 2, stride: int = 2, padding: Padding = "VALID") -> jax.Array:
    """The maximum over square windows."""
    n, h, w, c = x.shape
    if size == stride and padding == "VALID":
        h, w = h // size, w // size
        return x[:, : h * size, : w * size].reshape(n, h, size, w, size, c).max((2, 4))
    pads = padding if isinstance(padding, str) else [(padding, padding)] * 2
    return nn.max_pool(x, (size, size), (stride, stride), pads)
