"""What the methods share that align the domains as wholes."""

from dataclasses import KW_ONLY
from typing import Literal

import jax
import jax.numpy as jnp
from jax import Array

from jaxda.methods.base import Context, Method, static

ClassWeighted = bool | Literal["even"]


class Marginal(Method):
    """Aligning whole domains forces the source's class priors on the target, unless weighted.

    Attributes:
        class_weighted: the source batch is resampled to the class priors that are predicted for
            the target's (after Yan et al., 2017, and Tachet des Combes et al., 2020). With
            `even`, it is resampled to equal priors, for a target that is known to have them.
    """

    _: KW_ONLY
    class_weighted: ClassWeighted = static(True)

    def pairs(self, context: Context) -> dict[str, tuple[Array, Array]]:
        pairs = super().pairs(context)
        if not self.class_weighted or not context.has_classes:
            return pairs
        priors = jax.nn.softmax(context.target["logits"]).mean(axis=0)
        if self.class_weighted == "even":
            priors = jnp.full_like(priors, 1 / len(priors))
        # By the step, so that a critic's updates and the model's see the same rows.
        rows = resample(context.labels, priors, jax.random.key(context.step))
        return {name: (source[rows], target) for name, (source, target) in pairs.items()}


def resample(labels: Array, priors: Array, key: Array) -> Array:
    """As many row numbers, shuffled, with each class that is there in proportion to its prior.

    The draw is systematic, so a class's count is within one of its due.
    """
    offset_key, order_key = jax.random.split(key)
    count = len(labels)
    by_class = jnp.argsort(labels)
    # A label that is no class, as 255 is in many segmentation masks, is never drawn.
    is_class = (labels >= 0) & (labels < len(priors))
    counts = jnp.bincount(jnp.where(is_class, labels, len(priors)), length=len(priors))
    weights = jnp.where(is_class, (priors[labels] + 1e-6) / counts[labels], 0)
    edges = jnp.cumsum(weights[by_class])
    marks = (jax.random.permutation(order_key, count) + jax.random.uniform(offset_key)) / count
    return by_class[jnp.searchsorted(edges[:-1], marks * edges[-1], method="compare_all")]
