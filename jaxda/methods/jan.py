"""Joint adaptation networks (Long et al., 2017)."""

from dataclasses import KW_ONLY
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxda import losses
from jaxda.methods.base import Context, LayerNames, static
from jaxda.methods.marginal import Marginal
from jaxda.models.layers import Layers


class JAN(Marginal):
    """MMD between the joint distributions of the layers, with `logits` taken as probabilities.

    A hidden layer has five Gaussians around its mean squared distance, and the probabilities have
    one. The loss is ramped up, since early predictions are poor.
    """

    _: KW_ONLY
    layers: LayerNames = static(("features", "logits"))

    needs_classes: ClassVar[bool] = True

    def compared(self, layers: Layers, name: str) -> Array:
        if name == "logits":
            return jax.nn.softmax(layers[name])
        return layers[name]

    def adaptation_loss(self, context: Context) -> Array:
        pairs = self.pairs(context)
        source, target = zip(*pairs.values(), strict=True)
        bandwidths = [_bandwidths(name, *pair) for name, pair in pairs.items()]
        return context.ramp * losses.joint_mmd2(source, target, bandwidths)


def _bandwidths(name: str, source: Array, target: Array) -> Array:
    points = jax.lax.stop_gradient(jnp.concatenate([source, target]))
    # The mean squared distance between rows is twice their total variance.
    mean = jnp.maximum(2 * points.var(axis=0, ddof=1).sum(), 1e-6)
    if name == "logits":
        return mean
    return mean * jnp.array([0.25, 0.5, 1, 2, 4])
