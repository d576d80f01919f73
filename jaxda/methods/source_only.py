"""No adaptation: the control that every method is measured against."""

from typing import ClassVar

from jax import Array

from jaxda.methods.base import Context, Method, Metrics


class SourceOnly(Method):
    """Trains on the source, and never sees the target."""

    uses_target: ClassVar[bool] = False

    def loss(self, context: Context) -> tuple[Array, Metrics]:
        classification = self.classification_loss(context)
        return classification, {"classification_loss": classification}


class HeadOnly(SourceOnly):
    """Comes before fine-tuning, where a random head's gradients would wreck the features."""

    frozen_groups: ClassVar[tuple[str, ...]] = ("pretrained",)
