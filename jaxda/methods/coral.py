"""Deep CORAL (Sun and Saenko, 2016)."""

import jax.numpy as jnp
from jax import Array

from jaxda import losses
from jaxda.methods.base import Context, option, total
from jaxda.methods.marginal import Marginal


class CORAL(Marginal):
    """Aligns the domains' covariances. The loss holds 1/(4d²), so useful weights are large.

    Attributes:
        relative: the loss is ‖C_s − C_t‖² / (‖C_s‖² + ‖C_t‖²) instead. That is between 0 and 1 at
            any width and scale, so one weight serves all data.
    """

    relative: bool = option(False)

    def adaptation_loss(self, context: Context) -> Array:
        return total(self._distance(*pair) for pair in self.pairs(context).values())

    def _distance(self, source: Array, target: Array) -> Array:
        distance = losses.coral(source, target)
        if not self.relative:
            return distance
        size = total(losses.coral(x, jnp.zeros_like(x[:2])) for x in (source, target))
        return distance / (size + 1e-18)
