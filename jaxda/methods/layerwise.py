"""What the MMD methods share: any of them can use WDGRL's critic instead."""

from typing import Literal

from jax import Array

from jaxda import losses
from jaxda.methods.base import Context, Weight, static, total
from jaxda.methods.wdgrl import WDGRL

Estimator = Literal["quadratic", "unbiased", "linear"]
ESTIMATORS = {
    "quadratic": losses.mmd2,
    "unbiased": losses.unbiased_mmd2,
    "linear": losses.linear_mmd2,
}


class Layerwise(WDGRL):
    """Compares the domains at each layer by the subclass's `mmd`, or by a critic.

    Attributes:
        distance: `mmd`, or `wasserstein`, which brings WDGRL's settings into play.
    """

    weight: Weight = 1.0
    critic_learning_rate: Weight = 1e-4
    distance: Literal["mmd", "wasserstein"] = static("mmd")

    def mmd(self, source: Array, target: Array) -> Array:
        raise NotImplementedError

    def compare(self, context: Context, name: str, source: Array, target: Array) -> Array:
        if self.distance == "wasserstein":
            return losses.wasserstein_estimate(self.critic(context, name), source, target)
        return self.mmd(source, target)

    def adaptation_loss(self, context: Context) -> Array:
        pairs = self.pairs(context)
        return total(self.compare(context, name, *pair) for name, pair in pairs.items())

    @property
    def adversary_steps(self) -> int:
        return self.critic_steps if self.distance == "wasserstein" else 0
