"""Residual transfer networks (Long et al., 2016)."""

from dataclasses import KW_ONLY
from typing import ClassVar

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from jaxda import losses
from jaxda.methods.base import Context, LayerNames, Metrics, Weight, static
from jaxda.methods.context import task_loss
from jaxda.methods.dan import DAN
from jaxda.models.layers import Layers, Variables


class Residual(nn.Module):
    """The source classifier's logits, from the target classifier's."""

    @nn.compact
    def __call__(self, logits: Array) -> Array:
        hidden = nn.relu(nn.Dense(logits.shape[-1])(logits))
        residual = nn.Dense(logits.shape[-1], kernel_init=nn.initializers.zeros)(hidden)
        # A residual that learns at full speed does the classifying, and leaves the target's
        # classifier free to minimise its entropy by always giving one class.
        return logits + 0.1 * residual


class RTN(DAN):
    """The source's classifier is the target's plus a residual, which prediction leaves out.

    The domains are compared on the outer product of each layer with the predictions.

    Attributes:
        entropy_weight: the coefficient of the target predictions' entropy, which is ramped up.
        diverse: the entropy of their mean is taken off it, so that no class takes over.
    """

    layers: LayerNames = static(("features",))
    entropy_weight: Weight = 0.3
    _: KW_ONLY
    diverse: bool = static(True)

    needs_classes: ClassVar[bool] = True

    def init_variables(self, key: Array, layers: Layers) -> Variables:
        return dict(Residual().init(key, layers["logits"]))

    def compared(self, layers: Layers, name: str) -> Array:
        return jax.vmap(jnp.outer)(layers[name], jax.nn.softmax(layers["logits"]))

    def classification_loss(self, context: Context) -> Array:
        logits = Residual().apply(context.variables, context.source["logits"])
        return task_loss(jnp.asarray(logits), context)

    def loss(self, context: Context) -> tuple[Array, Metrics]:
        loss, metrics = super().loss(context)
        logits = context.by_position().target["logits"]
        entropy = losses.entropy(logits)
        penalty = entropy
        if self.diverse:
            penalty = -losses.mutual_information(logits)
        loss += self.entropy_weight * context.ramp * penalty
        return loss, {**metrics, "target_entropy": entropy}
