"""Conditional domain-adversarial networks (Long et al., 2018)."""

from dataclasses import KW_ONLY
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxda.methods.base import static
from jaxda.methods.dann import DANN
from jaxda.methods.fields import Count
from jaxda.models.layers import Layers


class CDAN(DANN):
    """DANN on the outer product of a layer and the predictions, so classes align separately."""

    _: KW_ONLY
    discriminator_steps: Count = static(0)

    needs_classes: ClassVar[bool] = True

    def compared(self, layers: Layers, name: str) -> Array:
        predictions = jax.lax.stop_gradient(jax.nn.softmax(layers["logits"]))
        return jax.vmap(jnp.outer)(predictions, layers[name])
