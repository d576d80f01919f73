"""The small convolutional networks that the papers train on digits."""

import math

import flax.linen as nn
import jax

from jaxda.models.convolution import Conv
from jaxda.models.pooling import NormPool, max_pool
from jaxda.models.precision import Dense
from jaxda.models.stages import Stage, stage

# The WDGRL authors' weights: deviation √(2 / fan-in) before truncation, as TensorFlow defines it.
_TRUNCATED_DEVIATION = 0.87962566103423978
_WDGRL_KERNEL = nn.initializers.variance_scaling(
    2 * _TRUNCATED_DEVIATION**2, "fan_in", "truncated_normal"
)
_WDGRL_BIAS = nn.initializers.constant(0.1)


class ConvStage(nn.Module):
    """A 5×5 convolution, BatchNorm, ReLU and max pooling of stride 2."""

    features: int
    padding: str = "SAME"
    pool: int | None = 2
    batch_norm: bool = True
    kernel_init: nn.initializers.Initializer = nn.initializers.he_normal()
    bias_init: nn.initializers.Initializer = nn.initializers.zeros

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        x = Conv(
            self.features,
            5,
            padding=self.padding,
            use_bias=not self.batch_norm,
            kernel_init=self.kernel_init,
            bias_init=self.bias_init,
            name="conv",
        )(x)
        if self.batch_norm and self.pool:
            x = NormPool(self.pool, 2, self.padding, name="norm")(x, train)
        elif self.batch_norm:
            x = nn.BatchNorm(not train, momentum=0.9, name="norm")(x)
        elif self.pool:
            x = max_pool(x, self.pool, 2, self.padding)
        return nn.relu(x)  # commutes with the maximum, and has a quarter of the work after it


class DenseStage(nn.Module):
    """A dense layer on the flattened input, BatchNorm and ReLU."""

    features: int
    batch_norm: bool = True
    kernel_init: nn.initializers.Initializer = nn.initializers.he_normal()
    bias_init: nn.initializers.Initializer = nn.initializers.zeros

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        x = Dense(
            self.features,
            use_bias=not self.batch_norm,
            kernel_init=self.kernel_init,
            bias_init=self.bias_init,
            name="dense",
        )(x.reshape(x.shape[0], math.prod(x.shape[1:])))
        if self.batch_norm:
            x = nn.BatchNorm(not train, momentum=0.9, name="norm")(x)
        return nn.relu(x)


def lenet() -> tuple[Stage, ...]:
    """Ganin and Lempitsky's (2015) MNIST network, with BatchNorm."""
    return (
        stage("conv1", ConvStage, features=32, padding="VALID"),
        stage("conv2", ConvStage, features=48, padding="VALID"),
        stage("fc3", DenseStage, features=100),
        stage("fc4", DenseStage, features=100),
    )


def svhnnet() -> tuple[Stage, ...]:
    """Ganin and Lempitsky's (2015) SVHN network, with BatchNorm."""
    return (
        stage("conv1", ConvStage, features=64, pool=3),
        stage("conv2", ConvStage, features=64, pool=3),
        stage("conv3", ConvStage, features=128, pool=None),
        stage("fc4", DenseStage, features=3072),
        stage("fc5", DenseStage, features=2048),
    )


def convnet() -> tuple[Stage, ...]:
    """Shen et al.'s (2018) MNIST → USPS extractor, with their initialisation."""
    plain = {"batch_norm": False, "kernel_init": _WDGRL_KERNEL, "bias_init": _WDGRL_BIAS}
    return (
        stage("conv1", ConvStage, features=32, **plain),
        stage("conv2", ConvStage, features=64, **plain),
        stage("fc3", DenseStage, features=1024, **plain),
    )
