"""ResNet-18 and ResNet-50 (He et al., 2016), as torchvision and timm build them."""

import functools
import re

import flax.linen as nn
import jax

from jaxda.models.convolution import Conv
from jaxda.models.pooling import max_pool
from jaxda.models.stages import Stage, stage


class ConvNorm(nn.Module):
    features: int
    size: int
    stride: int = 1

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        # The weights were trained with equal padding on both sides, which a strided "SAME" is not.
        x = Conv(
            self.features,
            self.size,
            self.stride,
            padding=self.size // 2,
            use_bias=False,
            kernel_init=nn.initializers.variance_scaling(2, "fan_out", "normal"),
            name="conv",
        )(x)
        return nn.BatchNorm(not train, momentum=0.9, name="norm")(x)


class Stem(nn.Module):
    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        x = ConvNorm(64, 7, 2, name="unit1")(x, train)
        return nn.relu(max_pool(x, 3, 2, padding=1))


class Block(nn.Module):
    width: int
    stride: int
    bottleneck: bool

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        width, stride = self.width, self.stride
        if self.bottleneck:
            units = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
        else:
            units = [(width, 3, stride), (width, 3, 1)]
        y = x
        for i, unit in enumerate(units):
            y = ConvNorm(*unit, name=f"unit{i + 1}")(nn.relu(y) if i else y, train)
        if stride > 1 or x.shape[-1] != y.shape[-1]:
            x = ConvNorm(y.shape[-1], 1, stride, name="shortcut")(x, train)
        return nn.relu(x + y)


class Layer(nn.Module):
    """Blocks of one width, the first of which may halve the resolution."""

    depth: int
    width: int
    stride: int
    bottleneck: bool

    @nn.compact
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        for i in range(self.depth):
            x = Block(self.width, 1 if i else self.stride, self.bottleneck, name=f"block{i}")(
                x, train
            )
        return x


class AveragePool(nn.Module):
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
        return x.mean((1, 2))


def _resnet(depths: tuple[int, ...], bottleneck: bool) -> tuple[Stage, ...]:
    layer = functools.partial(stage, module=Layer, bottleneck=bottleneck)
    layers = (
        layer(f"layer{i + 1}", depth=depth, width=64 * 2**i, stride=2 if i else 1)
        for i, depth in enumerate(depths)
    )
    return stage("stem", Stem), *layers, stage("pool", AveragePool)


def resnet18() -> tuple[Stage, ...]:
    """Stages stem, layer1 to layer4 and pool, which gives 512 features."""
    return _resnet((2, 2, 2, 2), bottleneck=False)


def resnet50() -> tuple[Stage, ...]:
    """Stages stem, layer1 to layer4 and pool, which gives 2,048 features."""
    return _resnet((3, 4, 6, 3), bottleneck=True)


def torchvision_name(module: str) -> str:
    """What torchvision and timm call the module at a path such as `layer1.block0.unit2.norm`."""
    module = module.removeprefix("stem.").replace("block", "")
    module = module.replace("shortcut.conv", "downsample.0").replace(
        "shortcut.norm", "downsample.1"
    )
    return re.sub(r"unit(\d)\.(conv|bn)", r"\2\1", module.replace("norm", "bn"))


def transformers_name(module: str) -> str:
    """What transformers calls it."""
    module = module.replace("stem.unit1", "embedder.embedder").replace("block", "layers.")
    module = re.sub(r"layer(\d)", lambda m: f"encoder.stages.{int(m[1]) - 1}", module)
    module = re.sub(r"unit(\d)", lambda m: f"layer.{int(m[1]) - 1}", module)
    return module.replace("conv", "convolution").replace("norm", "normalization")
