"""A network as a sequence of named stages, which can be cut between any two."""

import functools
from collections.abc import Callable

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

Stage = tuple[str, Callable[..., nn.Module]]


def stage(name: str, module: type[nn.Module], **settings: object) -> Stage:
    """A stage that calls `module(**settings)(x, train)` and keeps its variables under `name`."""
    return name, functools.partial(module, **settings)  # type: ignore[arg-type]


class Identity(nn.Module):
    def __call__(self, x: Array, train: bool = False) -> Array:
        return x


class Stages(nn.Module):
    """Runs its stages in turn. A part of it takes the same variables as the whole.

    Attributes:
        pretrained: the stages that start from loaded weights.
        frozen: the stages that never train, and always run as in inference.
        steady: other stages that run as in inference, so that BatchNorm keeps its statistics.
    """

    stages: tuple[Stage, ...]
    pretrained: tuple[str, ...] = ()
    frozen: tuple[str, ...] = ()
    steady: tuple[str, ...] = ()

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        for name, build in self.stages:
            x = build(name=name)(x, train and name not in self.frozen + self.steady)
        return x

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self.stages)

    @nn.nowrap
    def split(self, name: str) -> tuple["Stages", "Stages"]:
        """The stages through `name`, and the rest, which takes that stage's output as input."""
        end = self.names.index(name) + 1
        rest = ((name, Identity), *self.stages[end:])
        return self.clone(stages=self.stages[:end]), self.clone(stages=rest)


class Pixels(nn.Module):
    """Turns pixels from 0 to 255 into normalised floats.

    Attributes:
        mean, std: one number, or one a channel, on a scale from 0 to 1. Variables of these
            names in `constants` outrank them.
        per_image: use each image's own channel means and overall deviation instead.
    """

    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    per_image: bool = False

    def __call__(self, images: Array, train: bool = False) -> Array:
        x = images.astype(jnp.float32) / 255
        if self.per_image:
            x = x - x.mean(axis=(1, 2), keepdims=True)
            return x / jnp.sqrt(jnp.mean(x**2, axis=(1, 2, 3), keepdims=True) + 1e-4)
        mean = self.get_variable("constants", "mean", self.mean)
        std = self.get_variable("constants", "std", self.std)
        return (x - jnp.array(mean, ndmin=4)) / jnp.array(std, ndmin=4)
