"""MMD within each class (Long et al., 2013), as LDC's Eq. 10 has it."""

from typing import ClassVar

from jax import Array

from jaxda import losses
from jaxda.methods.base import Context, Method, Weight, total


class ConditionalMMD(Method):
    """Aligns each class's source rows with the target rows that are predicted to be in it.

    The domains' class shares may differ. The loss is ramped up, since early predictions are poor.
    """

    weight: Weight = 0.3

    needs_classes: ClassVar[bool] = True

    def adaptation_loss(self, context: Context) -> Array:
        logits = context.target["logits"]
        labels = context.labels, logits.argmax(axis=1)

        def by_class(source: Array, target: Array) -> Array:
            bandwidth = losses.median_bandwidth(source, target)
            return losses.class_conditional_mmd2(
                source, target, *labels, bandwidth, logits.shape[1]
            )

        return context.ramp * total(by_class(*pair) for pair in self.pairs(context).values())
