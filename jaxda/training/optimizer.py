"""One player's optimizer, over labelled groups of parameters."""

from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from jaxda.methods.base import static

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
        weight_decay: the coefficient of ½Σw² in the loss, on weight matrices only.
        momentum: SGD's momentum, or Adam's β₁.
        pretrained_rate: multiplies the learning rate of pretrained stages.
    """

    learning_rate: float = 1e-4
    weight_decay: float = 0.0
    momentum: float = 0.9
    pretrained_rate: float = 0.1
    name: Literal["adam", "sgd", "nesterov"] = static("adam")
    schedule: Schedule = static("constant")

    def build(self, groups: Any, progress: Array) -> optax.GradientTransformation:
        """The transformation at this point of the schedule, given each parameter's group."""
        rate = self.learning_rate * SCHEDULES[self.schedule](progress)
        transforms = {group: self._descent(rate) for group in jax.tree.leaves(groups)}
        transforms["pretrained"] = self._descent(rate * self.pretrained_rate)
        transforms["frozen"] = optax.set_to_zero()
        return optax.multi_transform(transforms, groups)

    def _descent(self, rate: Array) -> optax.GradientTransformation:
        decay = optax.add_decayed_weights(self.weight_decay, mask=_is_matrix)
        if self.name == "adam":
            return optax.chain(decay, optax.adam(rate, b1=self.momentum))
        return optax.chain(decay, optax.sgd(rate, self.momentum, nesterov=self.name == "nesterov"))


def _is_matrix(params: Any) -> Any:
    return jax.tree.map(lambda param: param.ndim > 1, params)
