"""A network as a sequence of named stages, which can be cut between any two."""

import functools
from collections.abc import Callable

import flax.linen as nn
import jax

Stage = tuple[str, Callable[..., nn.Module]]


def stage(name: str, module: type[nn.Module], **settings: object) -> Stage:
    """A stage that calls `module(**settings)(x, train)` and keeps its variables under `name`."""
    return name, functools.partial(module, **settings)  # type: ignore[arg-type]


class Identity(nn.Module):
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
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
    def __call__(self, x: jax.Array, train: bool = False) -> jax.Array:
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
