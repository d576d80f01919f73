"""Margin disparity discrepancy (Zhang et al., 2019)."""

from typing import Any, ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxda import losses
from jaxda.methods.base import Context, Method, Weight, static, total
from jaxda.methods.fields import Positive, Size
from jaxda.models.layers import Layers
from jaxda.models.mlp import Hidden, Linear


class Rival(nn.Module):
    width: int
    classes: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        return Linear(self.classes, name="logits")(Hidden(self.width, name="hidden")(x))


class MDD(Method):
    """A rival classifier tries to agree with the network on the source, and not on the target.

    The extractor gets its reversed gradient, which is ramped up.

    Attributes:
        weight: scales the reversed gradient.
        margin: γ = exp ρ, the weight of agreeing on the source.
    """

    weight: Weight = 0.1
    margin: Positive = 4.0
    rival_width: Size = static(256)

    needs_classes: ClassVar[bool] = True

    def init_adversary(self, context: Context) -> Any:
        layers, rival = context.source, Rival(self.rival_width, context.source["logits"].shape[1])
        keys = jax.random.split(context.key, len(self.layers))
        return {x: rival.init(key, layers[x]) for x, key in zip(self.layers, keys, strict=True)}

    def adversary_loss(self, context: Context) -> Array:
        return self.adaptation_loss(context)

    @property
    def adversary_steps(self) -> int:
        return 2

    @property
    def adversary_learning_rate(self) -> float:
        return 1e-3

    def adaptation_loss(self, context: Context) -> Array:
        logits = context.source["logits"], context.target["logits"]
        rival = Rival(self.rival_width, logits[0].shape[1])

        def opinion(name: str, layers: Layers) -> Array:
            features = losses.reverse_gradient(layers[name], self.weight * context.ramp)
            return jnp.asarray(rival.apply(context.adversary[name], features))

        return total(
            disparity(logits[0], opinion(name, context.source), agree=True) * self.margin
            + disparity(logits[1], opinion(name, context.target), agree=False)
            for name in self.layers
        )

    @property
    def coefficient(self) -> float:
        return 1.0  # the weight is in the reversal


def disparity(logits: Array, rival: Array, agree: bool) -> Array:
    """The mean of −log p, or of −log(1 − p), for the rival's p of the predicted class (Eq. 30)."""
    predicted = jax.nn.one_hot(logits.argmax(axis=1), logits.shape[1], dtype=bool)
    return -jax.nn.logsumexp(jax.nn.log_softmax(rival), axis=1, where=predicted == agree).mean()
