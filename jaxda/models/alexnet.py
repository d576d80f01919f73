"""AlexNet in torchvision's layout (Krizhevsky, 2014): one tower, no response normalisation."""

import math

import flax.linen as nn
import jax

from jaxda.models.convolution import Conv
from jaxda.models.pooling import max_pool
from jaxda.models.precision import Dense
from jaxda.models.stages import Stage, stage


class ConvStage(nn.Module):
    features: int
    size: int = 3
    stride: int = 1
    padding: int = 1
    pool: bool = False

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        x = Conv(self.features, self.size, self.stride, self.padding, name="conv")(x)
        return nn.relu(max_pool(x, 3, 2) if self.pool else x)


class DenseStage(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        if x.ndim == 4:  # PyTorch flattens with the channels first
            x = x.transpose(0, 3, 1, 2).reshape(x.shape[0], math.prod(x.shape[1:]))
        x = nn.Dropout(0.5, deterministic=not train)(x)
        return nn.relu(Dense(4096, name="dense")(x))


def alexnet() -> tuple[Stage, ...]:
    """Stages conv1 to conv5, fc6 and fc7, which gives 4,096 features."""
    return (
        stage("conv1", ConvStage, features=64, size=11, stride=4, padding=2, pool=True),
        stage("conv2", ConvStage, features=192, size=5, padding=2, pool=True),
        stage("conv3", ConvStage, features=384),
        stage("conv4", ConvStage, features=256),
        stage("conv5", ConvStage, features=256, pool=True),
        stage("fc6", DenseStage),
        stage("fc7", DenseStage),
    )


def torchvision_name(module: str) -> str:
    """What torchvision calls the module at a path such as `conv2.conv`."""
    return {
        "conv1.conv": "features.0",
        "conv2.conv": "features.3",
        "conv3.conv": "features.6",
        "conv4.conv": "features.8",
        "conv5.conv": "features.10",
        "fc6.dense": "classifier.1",
        "fc7.dense": "classifier.4",
    }[module]
