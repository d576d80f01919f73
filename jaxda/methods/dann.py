"""Domain-adversarial training, also called RevGrad (Ganin and Lempitsky, 2015)."""

from dataclasses import KW_ONLY
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxda import losses
from jaxda.methods.base import Context, static, total
from jaxda.methods.fields import Count, Size
from jaxda.methods.marginal import ClassWeighted, Marginal
from jaxda.models.layers import Layers, Variables
from jaxda.models.mlp import Scorer


class DANN(Marginal):
    """A discriminator tells the domains apart, and the extractor gets its reversed gradient.

    Attributes:
        weight: scales the reversed gradient; the discriminator's own is never scaled.
        ramp: raise the weight from 0 by RevGrad's 2 / (1 + exp(−10 · progress)) − 1.
        discriminator_steps: its updates for each of the model's, by an Adam of its own, so that a
            wide extractor can't outrun it. With 0 it is trained along with the network.
    """

    discriminator_width: Size = static(100)
    ramp: bool = static(True)
    _: KW_ONLY
    class_weighted: ClassWeighted = static(False)
    discriminator_steps: Count = static(2)

    def init_variables(self, key: Array, layers: Layers) -> Variables:
        if self.discriminator_steps:
            return {}
        return {"params": self._discriminators(key, layers)}

    def adaptation_loss(self, context: Context) -> Array:
        scale = self.weight * (context.ramp if self.ramp else 1.0)
        own = context.adversary if self.discriminator_steps else context.variables["params"]

        def domain_loss(name: str, source: Array, target: Array) -> Array:
            features = losses.reverse_gradient(jnp.concatenate([source, target]), scale)
            logits = Scorer(self.discriminator_width).apply({"params": own[name]}, features)
            is_source = jnp.arange(len(features)) < len(source)
            return optax.sigmoid_binary_cross_entropy(logits, is_source).mean()

        return total(domain_loss(name, *pair) for name, pair in self.pairs(context).items())

    @property
    def coefficient(self) -> float:
        return 1.0  # the weight is in the reversal

    def init_adversary(self, context: Context) -> Any:
        return self._discriminators(context.key, context.source)

    def adversary_loss(self, context: Context) -> Array:
        return self.adaptation_loss(context)

    @property
    def adversary_steps(self) -> int:
        return self.discriminator_steps

    @property
    def adversary_learning_rate(self) -> float:
        return 1e-3

    def _discriminators(self, key: Array, layers: Layers) -> Variables:
        keys = jax.random.split(key, len(self.layers))
        return {
            name: Scorer(self.discriminator_width).init(key, self.compared(layers, name))["params"]
            for name, key in zip(self.layers, keys, strict=True)
        }
