"""Deep adaptation networks (Long et al., 2015)."""

import jax
import jax.numpy as jnp
from jax import Array

from jaxda.methods.base import LayerNames, static
from jaxda.methods.layerwise import ESTIMATORS, Estimator, Layerwise


class DAN(Layerwise):
    """MMD on the last layers, under five Gaussians around the mean squared distance.

    Attributes:
        estimator: the paper's is `linear`, which has too few pairs in a small batch.
    """

    layers: LayerNames = static(("features", "logits"))
    estimator: Estimator = static("unbiased")

    def mmd(self, source: Array, target: Array) -> Array:
        points = jax.lax.stop_gradient(jnp.concatenate([source, target]))
        # The mean squared distance between rows is twice their total variance.
        mean = jnp.maximum(2 * points.var(axis=0, ddof=1).sum(), 1e-6)
        return ESTIMATORS[self.estimator](source, target, mean * jnp.array([0.25, 0.5, 1, 2, 4]))
