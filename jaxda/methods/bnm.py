"""Batch nuclear-norm maximisation (Cui et al., 2020)."""

from typing import ClassVar

from jax import Array

from jaxda import losses
from jaxda.methods.base import Context, Method


class BNM(Method):
    """Makes the target's predictions confident and varied. It assumes balanced classes."""

    needs_classes: ClassVar[bool] = True

    def adaptation_loss(self, context: Context) -> Array:
        return -losses.nuclear_norm(context.target["logits"])
