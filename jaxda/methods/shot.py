"""Source hypothesis transfer (Liang et al., 2020)."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxda import losses
from jaxda.methods.base import Context, Method, Weight
from jaxda.models.layers import Layers, Variables


class SHOT(Method):
    """Fixes a trained classifier, and fits the extractor to it on the target alone.

    The loss is information maximisation, plus cross-entropy with the label of the nearest class
    centroid. The paper recomputes the centroids each epoch; here they are running means.

    Attributes:
        pseudo_label_weight: the cross-entropy's coefficient, β.
        momentum: of the centroids' running means.
    """

    pseudo_label_weight: Weight = 0.3
    momentum: Weight = 0.9

    uses_source: ClassVar[bool] = False
    needs_source_model: ClassVar[bool] = True
    frozen_groups: ClassVar[tuple[str, ...]] = ("classifier",)
    needs_classes: ClassVar[bool] = True

    def init_variables(self, key: Array, layers: Layers) -> Variables:
        sums = jnp.zeros((layers["logits"].shape[1], _directions(layers["features"]).shape[1]))
        return {"memory": {"soft": sums, "hard": sums}}

    def remember(self, context: Context) -> Variables:
        """The paper's two rounds: centroids under the predictions, then under their labels."""
        memory, features = context.variables["memory"], _directions(context.target["features"])
        predictions = jax.nn.softmax(context.target["logits"])
        soft = self.momentum * memory["soft"] + predictions.T @ features
        assigned = jax.nn.one_hot(_nearest(features, soft), len(soft))
        hard = self.momentum * memory["hard"] + assigned.T @ features
        return {"memory": jax.lax.stop_gradient({"soft": soft, "hard": hard})}

    def adaptation_loss(self, context: Context) -> Array:
        logits, features = context.target["logits"], _directions(context.target["features"])
        labels = _nearest(features, context.variables["memory"]["hard"])
        agreement = optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()
        return self.pseudo_label_weight * agreement - losses.mutual_information(logits)


def _directions(x: Array) -> Array:
    x = x.reshape(len(x), -1)
    return x / optax.safe_norm(x, 1e-12, axis=1, keepdims=True)


def _nearest(features: Array, centroids: Array) -> Array:
    return jnp.argmax(features @ _directions(centroids).T, axis=1)
