"""One player's optimizer, over labelled groups of parameters."""

from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from jaxda.methods.base import static

Descent = Literal["adam", "adamw", "sgd", "nesterov"]
Schedule = Literal["constant", "cosine", "inverse", "steps"]
SCHEDULES: dict[str, Callable[[Array], Array]] = {
    "constant": jnp.ones_like,
    "cosine": lambda progress: (1 + jnp.cos(jnp.pi * progress)) / 2,
    "inverse": lambda progress: (1 + 10 * progress) ** -0.75,  # RevGrad's
    "steps": lambda progress: 0.1 ** (1.0 * (progress >= 0.4) + (progress >= 0.8)),  # LDC's
}


class Optimizer(struct.PyTreeNode):
    """Settings for an optax optimizer. The floats are traced, so they can be swept.

    Attributes:
        weight_decay: the coefficient of ½Σw² in the loss, on weight matrices only. With
            `adamw`, a step shrinks them by this times the rate instead.
        momentum: SGD's momentum, or Adam's β₁.
        pretrained_rate: multiplies the learning rate of pretrained stages.
        warmup: the share of the schedule over which the rate rises from zero.
        clip: the largest norm that all the gradients together may have.
    """

    learning_rate: float = 1e-4
    weight_decay: float = 0.0
    momentum: float = 0.9
    pretrained_rate: float = 0.1
    name: Descent = static("adam")
    schedule: Schedule = static("constant")
    warmup: float | None = None
    clip: float | None = None

    def build(self, groups: Any, progress: Array) -> optax.GradientTransformation:
        """The transformation at this point of the schedule, given each parameter's group."""
        rate = self.learning_rate * SCHEDULES[self.schedule](progress)
        if self.warmup is not None:
            rate *= jnp.minimum(progress / self.warmup, 1)
        transforms = {group: self._descent(rate) for group in jax.tree.leaves(groups)}
        transforms["pretrained"] = self._descent(rate * self.pretrained_rate)
        transforms["frozen"] = optax.set_to_zero()
        return optax.multi_transform(transforms, groups)

    def clipped(self, gradients: Any) -> Any:
        if self.clip is None:
            return gradients
        return optax.clip_by_global_norm(self.clip).update(gradients, optax.EmptyState())[0]

    def _descent(self, rate: Array) -> optax.GradientTransformation:
        decay = optax.add_decayed_weights(self.weight_decay, mask=_is_matrix)
        if self.name == "adamw":
            return optax.adamw(rate, self.momentum, weight_decay=self.weight_decay, mask=_is_matrix)
        if self.name == "adam":
            return optax.chain(decay, optax.adam(rate, b1=self.momentum))
        return optax.chain(decay, optax.sgd(rate, self.momentum, nesterov=self.name == "nesterov"))


def _is_matrix(params: Any) -> Any:
    return jax.tree.map(lambda param: param.ndim > 1, params)
