"""Adaptive batch normalisation (Li et al., 2016)."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from jaxda.methods.base import ALL_GROUPS, Context, Method, static


class AdaBN(Method):
    """Gives a trained network the target's BatchNorm statistics, and changes no weight."""

    adabn: bool = static(True)

    uses_source: ClassVar[bool] = False
    needs_source_model: ClassVar[bool] = True
    frozen_groups: ClassVar[tuple[str, ...]] = ALL_GROUPS

    def adaptation_loss(self, context: Context) -> Array:
        return jnp.zeros(())
