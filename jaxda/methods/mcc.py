"""Minimum class confusion (Jin et al., 2020)."""

from typing import ClassVar

from jax import Array

from jaxda import losses
from jaxda.methods.base import Context, Method
from jaxda.methods.fields import Positive


class MCC(Method):
    """Makes each target row's prediction choose between the classes it confuses."""

    temperature: Positive = 2.5

    needs_classes: ClassVar[bool] = True

    def adaptation_loss(self, context: Context) -> Array:
        return losses.class_confusion(context.target["logits"], self.temperature)
