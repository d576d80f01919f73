"""The MMD baseline of the WDGRL paper."""

from typing import Annotated, Literal

from jax import Array

from jaxda import losses
from jaxda.methods.base import Weight, static
from jaxda.methods.fields import Limits, Positive
from jaxda.methods.layerwise import ESTIMATORS, Estimator, Layerwise

_VARIANCES = (
    *(10.0**power for power in range(-6, 1)),
    *range(5, 40, 5),
    *(10.0**power for power in range(2, 7)),
)
PAPER_BANDWIDTHS = tuple(2.0 * variance for variance in _VARIANCES)
_Fixed = Annotated[tuple[Positive, ...], Limits(min_length=1)]


class MMD(Layerwise):
    """Maximum mean discrepancy under a sum of Gaussian kernels.

    Attributes:
        bandwidths: each b of exp(−d² / b), or `median` for the batch's median squared distance.
        estimator: `quadratic` (biased), `unbiased` or `linear` (linear-time).
    """

    weight: Weight = 0.5
    bandwidths: _Fixed | Literal["median"] = static(PAPER_BANDWIDTHS)
    estimator: Estimator = static("quadratic")

    def mmd(self, source: Array, target: Array) -> Array:
        if self.bandwidths == "median":
            median = losses.median_bandwidth(source, target)
            return ESTIMATORS[self.estimator](source, target, median)
        return ESTIMATORS[self.estimator](source, target, self.bandwidths)
