"""Deep domain confusion (Tzeng et al., 2014)."""

from jax import Array

from jaxda import losses
from jaxda.methods.base import Weight
from jaxda.methods.layerwise import Layerwise


class DDC(Layerwise):
    """Linear-kernel MMD on a bottleneck, which is the network's last hidden layer.

    The distance grows with the features' width and scale. The paper's weight is 0.25.
    """

    weight: Weight = 0.01

    def mmd(self, source: Array, target: Array) -> Array:
        return losses.mean_discrepancy(source, target)
