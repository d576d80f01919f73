"""SHOT's network for SVHN → MNIST (Liang et al., 2020), which ends in a bottleneck."""

import math

import flax.linen as nn
import jax.numpy as jnp
import optax
from jax import Array

from jaxda.models.convolution import Conv
from jaxda.models.precision import Dense, product
from jaxda.models.stages import Stage, stage

# PyTorch's default. Under BatchNorm, the weights' first size sets the effective learning rate.
_KERNEL = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")


class StridedStage(nn.Module):
    """A 5×5 convolution of stride 2, BatchNorm, dropout of whole channels and ReLU."""

    features: int
    dropout: float

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        x = Conv(self.features, 5, 2, 2, use_bias=False, kernel_init=_KERNEL, name="conv")(x)
        x = nn.BatchNorm(not train, momentum=0.9, name="norm")(x)
        x = nn.Dropout(self.dropout, broadcast_dims=(1, 2), deterministic=not train)(x)
        return nn.relu(x)


class Bottleneck(nn.Module):
    """A dense layer on the flattened input, BatchNorm and dropout, with no nonlinearity."""

    features: int = 256
    dropout: float = 0.5

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        x = x.reshape(x.shape[0], math.prod(x.shape[1:]))
        kernel_init = nn.initializers.xavier_normal()
        x = Dense(self.features, use_bias=False, kernel_init=kernel_init, name="dense")(x)
        x = nn.BatchNorm(not train, momentum=0.9, name="norm")(x)
        return nn.Dropout(self.dropout, deterministic=not train)(x)


class NormalizedLinear(nn.Module):
    """x · (g · v / ‖v‖) + b, with a length g for each output (Salimans and Kingma, 2016)."""

    features: int

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        kernel = self.param("kernel", _KERNEL, (x.shape[1], self.features))
        lengths = optax.safe_norm(kernel, 1e-12, axis=0)
        scale = self.param("scale", lambda _: lengths)
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        return product(jnp.matmul, x, kernel * (scale / lengths)[None]) + bias[None]


def shot_dtn() -> tuple[Stage, ...]:
    return (
        stage("conv1", StridedStage, features=64, dropout=0.1),
        stage("conv2", StridedStage, features=128, dropout=0.3),
        stage("conv3", StridedStage, features=256, dropout=0.5),
        stage("bottleneck", Bottleneck),
    )
