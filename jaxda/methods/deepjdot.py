"""Deep joint distribution optimal transport (Damodaran et al., 2018)."""

from dataclasses import KW_ONLY
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxda.losses import transport
from jaxda.losses.samples import as_samples, cross_distances
from jaxda.methods.base import Context, Method, Weight, static, total
from jaxda.methods.fields import Positive


class DeepJDOT(Method):
    """Matches each batch's rows by optimal transport, and then draws the matched ones together.

    Moving source row i to target row j costs

        Cᵢⱼ = Σ_layers ‖sᵢ − tⱼ‖² / mean ‖s − t‖² + label_weight · cross-entropy(yᵢ, logitsⱼ).

    The loss is ⟨P, C⟩ for the best plan P, which is held fixed. It is ramped up.

    Attributes:
        label_weight: the coefficient of the target's cross-entropy with the source's labels.
        epsilon: the plan's entropic regularisation, in the units of C.
        class_weighted: each source class has the mass that is predicted for it in the target.
    """

    _: KW_ONLY
    weight: Weight = 1.0
    label_weight: Weight = 0.3
    epsilon: Positive = 0.03
    class_weighted: bool = static(True)

    needs_classes: ClassVar[bool] = True

    def adaptation_loss(self, context: Context) -> Array:
        log_p = jax.nn.log_softmax(context.target["logits"])
        distances = total(_relative_distances(*pair) for pair in self.pairs(context).values())
        costs = distances - self.label_weight * log_p[:, context.labels].T
        source_mass = self._source_mass(context.labels, jnp.exp(log_p).mean(axis=0))
        target_mass = jnp.full(len(log_p), 1 / len(log_p))
        problem = jax.lax.stop_gradient((costs / self.epsilon, source_mass, target_mass))
        plan = transport.solve(*problem, tolerance=1e-3, max_iterations=200).plan
        return context.ramp * jnp.sum(plan * costs)

    def _source_mass(self, labels: Array, priors: Array) -> Array:
        if not self.class_weighted:
            return jnp.full(len(labels), 1 / len(labels))
        mass = (priors[labels] + 1e-6) / jnp.bincount(labels, length=len(priors))[labels]
        return mass / mass.sum()


def _relative_distances(source: Array, target: Array) -> Array:
    """Squared distances over their mean, so that shrinking the features gains nothing."""
    s, t = as_samples(source, target, None, None)
    origin = jax.lax.stop_gradient(s.rows.mean(axis=0, keepdims=True))
    distances = cross_distances(s.rows - origin, t.rows - origin)
    return distances / jnp.maximum(distances.mean(), 1e-6)
