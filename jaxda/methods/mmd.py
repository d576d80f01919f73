"""The MMD baseline of the WDGRL paper."""

from typing import Annotated, Literal

from jax import Array
from pydantic import Field, PositiveFloat

from jaxda import losses
from jaxda.methods.base import Weight, static
from jaxda.methods.layerwise import ESTIMATORS, Estimator, Layerwise

_VARIANCES = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1, 5, 10, 15, 20, 25, 30, 35, 100, 1e3, 1e4, 1e5, 1e6)  # fmt: skip
PAPER_BANDWIDTHS = tuple(2.0 * variance for variance in _VARIANCES)
_Fixed = Annotated[tuple[PositiveFloat, ...], Field(min_length=1)]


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
