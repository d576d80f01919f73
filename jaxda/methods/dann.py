"""Domain-adversarial training, also called RevGrad (Ganin and Lempitsky, 2015)."""

import jax
import jax.numpy as jnp
import optax
from jax import Array
from pydantic import PositiveInt

from jaxda import losses
from jaxda.methods.base import Context, option, static, total
from jaxda.methods.marginal import Marginal
from jaxda.models.layers import Layers, Variables
from jaxda.models.mlp import Scorer


class DANN(Marginal):
    """A discriminator tells the domains apart, and the extractor gets its reversed gradient.

    Attributes:
        weight: scales the reversed gradient; the discriminator's own is never scaled.
        ramp: raise the weight from 0 by RevGrad's 2 / (1 + exp(−10 · progress)) − 1.
        normalized: the discriminator sees rows of one length, so the extractor can't outrun it by
            growing them.
    """

    discriminator_width: PositiveInt = static(100)
    ramp: bool = static(False)
    normalized: bool = option(False)

    def init_variables(self, key: Array, layers: Layers) -> Variables:
        keys = jax.random.split(key, len(self.layers))
        discriminators = {
            name: Scorer(self.discriminator_width).init(key, self.compared(layers, name))["params"]
            for name, key in zip(self.layers, keys, strict=True)
        }
        return {"params": discriminators}

    def adaptation_loss(self, context: Context) -> Array:
        scale = self.weight * (context.ramp if self.ramp else 1.0)

        def domain_loss(name: str, source: Array, target: Array) -> Array:
            features = losses.reverse_gradient(jnp.concatenate([source, target]), scale)
            if self.normalized:
                flat = features.reshape(len(features), -1)
                features = flat * jax.lax.rsqrt(jnp.mean(flat**2, axis=1, keepdims=True) + 1e-6)
            params = {"params": context.variables["params"][name]}
            logits = Scorer(self.discriminator_width).apply(params, features)
            is_source = jnp.arange(len(features)) < len(source)
            return optax.sigmoid_binary_cross_entropy(logits, is_source).mean()

        return total(domain_loss(name, *pair) for name, pair in self.pairs(context).items())

    @property
    def coefficient(self) -> float:
        return 1.0  # the weight is in the reversal
