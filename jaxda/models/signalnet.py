"""A small 1-D convolutional network for windows of signals."""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from jaxda.models.precision import Dense
from jaxda.models.stages import Stage, stage

#: A longer window is strided down to about this many steps by the first convolution, if it can be.
_STEPS, _STRIDE = 64, 16


class Unflatten(nn.Module):
    window: tuple[int, ...]

    def __call__(self, x: Array, train: bool = False) -> Array:
        return x.reshape(x.shape[0], *self.window)


class ConvStage(nn.Module):
    """A convolution over time, BatchNorm and ReLU."""

    features: int
    size: int
    stride: int

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        # As one product: XLA's own derivative of a convolution is many times slower on a CPU.
        half = self.size // 2
        steps, padded = x.shape[1], jnp.pad(x, [(0, 0), (half, half), (0, 0)])
        taps = [
            lax.slice_in_dim(padded, at, at + steps, self.stride, axis=1) for at in range(self.size)
        ]
        x = Dense(self.features, use_bias=False, name="conv")(jnp.concatenate(taps, axis=2))
        return nn.relu(nn.BatchNorm(not train, momentum=0.9, name="norm")(x))


class Pool(nn.Module):
    """Each feature's mean over time, and its trend, which keeps when something happened."""

    def __call__(self, x: Array, train: bool = False) -> Array:
        time = jnp.linspace(-1, 1, x.shape[1])[None, :, None]
        return jnp.concatenate([x.mean(axis=1), (time * x).mean(axis=1)], axis=1)


def signalnet(window: tuple[int, ...]) -> tuple[Stage, ...]:
    """The stages window, conv1 to conv3 and pool, for rows flattened from (steps, channels)."""
    stride = min(-(-window[0] // _STEPS), _STRIDE)
    return (
        stage("window", Unflatten, window=window),
        stage("conv1", ConvStage, features=32, size=max(5, 2 * stride + 1), stride=stride),
        stage("conv2", ConvStage, features=48, size=5, stride=2),
        stage("conv3", ConvStage, features=64, size=3, stride=2),
        stage("pool", Pool),
    )
