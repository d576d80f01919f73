"""Deep CORAL (Sun and Saenko, 2016)."""

import numbers
from dataclasses import KW_ONLY

import jax.numpy as jnp
from jax import Array

from jaxda import losses
from jaxda.errors import InputError
from jaxda.methods.base import Context, Weight, static, total
from jaxda.methods.marginal import Marginal

#: Above this, the relative loss drowns the classification loss on word counts.
MAX_RELATIVE_WEIGHT = 1.0


class CORAL(Marginal):
    """Aligns the domains' covariances and means.

    Attributes:
        relative: the loss is ‖C_s − C_t‖² / (‖C_s‖² + ‖C_t‖²), which is between 0 and 1 at any
            width and scale, so one weight serves all data. Otherwise it is the paper's
            ‖C_s − C_t‖² / 4d², whose useful weights are in the thousands or more.
        mean_weight: adds this times ‖μ_s − μ_t‖² / (tr C_s + tr C_t). Covariances miss an offset.
    """

    weight: Weight = 0.3
    _: KW_ONLY
    relative: bool = static(True)
    mean_weight: Weight = 100.0

    def __post_init__(self) -> None:
        super().__post_init__()
        # The weight may be a sweep's array, or a tracer.
        if not isinstance(self.weight, numbers.Real) or not self.relative:
            return
        if self.weight > MAX_RELATIVE_WEIGHT:
            raise InputError(
                f"CORAL's weight is {self.weight:g}, but its loss is relative and takes at most "
                f"{MAX_RELATIVE_WEIGHT:g}. Leave the weight out, or for the paper's loss, which "
                "jaxda 0.2.0 used with a given weight, also set relative to false, mean_weight "
                "to 0 and class_weighted to false"
            )

    def adaptation_loss(self, context: Context) -> Array:
        return total(self._distance(*pair) for pair in self.pairs(context).values())

    def _distance(self, source: Array, target: Array) -> Array:
        covariances = losses.coral(source, target)
        if self.relative:
            size = total(losses.coral(x, jnp.zeros_like(x[:2])) for x in (source, target))
            covariances /= size + 1e-18
        variance = total(x.var(axis=0, ddof=1).sum() for x in (source, target))
        means = self.mean_weight * losses.mean_discrepancy(source, target)
        return covariances + means / (variance + 1e-9)
