"""Deep CORAL (Sun and Saenko, 2016)."""

import jax.numpy as jnp
from flax import struct
from jax import Array

from jaxda import losses
from jaxda.methods.base import Context, Weight, option, total
from jaxda.methods.marginal import Marginal


class CORAL(Marginal):
    """Aligns the domains' covariances. The loss holds 1/(4d²), so useful weights are large.

    Attributes:
        relative: the loss is ‖C_s − C_t‖² / (‖C_s‖² + ‖C_t‖²) instead, which is between 0 and 1 at
            any width and scale, so one weight serves all data.
        mean_weight: adds this times ‖μ_s − μ_t‖² / (tr C_s + tr C_t). Covariances miss an offset.
    """

    relative: bool = option(False)
    mean_weight: Weight = struct.field(default=0.0, kw_only=True)

    def adaptation_loss(self, context: Context) -> Array:
        return total(self._distance(*pair) for pair in self.pairs(context).values())

    def _distance(self, source: Array, target: Array) -> Array:
        distance = losses.coral(source, target)
        if self.relative:
            size = total(losses.coral(x, jnp.zeros_like(x[:2])) for x in (source, target))
            distance /= size + 1e-18
        spread = total(x.var(axis=0, ddof=1).sum() for x in (source, target))
        return distance + self.mean_weight * losses.mean_discrepancy(source, target) / (
            spread + 1e-9
        )
