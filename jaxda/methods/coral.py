"""Deep CORAL (Sun and Saenko, 2016)."""

from jax import Array

from jaxda import losses
from jaxda.methods.base import Context, Method, total


class CORAL(Method):
    """Aligns the domains' covariances. The loss holds 1/(4d²), so useful weights are large."""

    def adaptation_loss(self, context: Context) -> Array:
        return total(losses.coral(*pair) for pair in self.pairs(context).values())
