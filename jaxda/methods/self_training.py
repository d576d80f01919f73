"""Self-training with consistency, after FixMatch (Sohn et al., 2020)."""

import functools
from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxda.errors import InputError
from jaxda.methods.base import Context, Method, Weight
from jaxda.methods.fields import Limits, Positive, Share
from jaxda.models.layers import Layers, Variables
from jaxda.models.sparse import SparseRows

_BIAS_RATE = 0.1


class SelfTraining(Method):
    """A target row's sharpened prediction is the label for a copy with inputs masked at random.

    The loss ramps up over the first half of the schedule, while predictions are still poor.

    Attributes:
        masking: the share of a vector's features that are zeroed, or of an image's pixels that
            are given its mean colour.
        temperature: below 1, sharpens the labels.
        threshold: rows whose label is less confident than this are left out.
        balance: how firmly the labels' class shares are steered to the source's. Without it,
            one class can take over; with it, a target with other shares is misled.
    """

    masking: Share = 0.5
    temperature: Positive = 0.5
    threshold: Annotated[float, Limits(ge=0, le=1)] = 0.0
    balance: Weight = 1.0

    needs_classes: ClassVar[bool] = True

    def init_variables(self, key: Array, layers: Layers) -> Variables:
        return {"memory": {"bias": jnp.zeros((1, layers["logits"].shape[1]))}}

    def perturb(self, target: Any, key: Array) -> Any:
        return perturb_inputs(functools.partial(masked, share=self.masking), target, key)

    def remember(self, context: Context) -> Variables:
        """Raises the bias of each class that gets fewer labels than it has in the source."""
        labels = self._labels(context)
        classes = labels.shape[1]
        surplus = labels.mean(axis=0) - jax.nn.one_hot(context.labels, classes).mean(axis=0)
        bias = context.variables["memory"]["bias"]
        return {"memory": {"bias": bias - _BIAS_RATE * self.balance * classes * surplus[None]}}

    def adaptation_loss(self, context: Context) -> Array:
        labels = self._labels(context)
        losses = optax.softmax_cross_entropy(context.target["perturbed/logits"], labels)
        ramp = jnp.minimum(2 * context.progress, 1.0)
        return ramp * jnp.mean(losses * (labels.max(axis=1) >= self.threshold))

    def _labels(self, context: Context) -> Array:
        logits = context.target["logits"] / self.temperature + context.variables["memory"]["bias"]
        return jax.lax.stop_gradient(jax.nn.softmax(logits))


def perturb_inputs(change: Callable[[Any, Array], Any], inputs: Any, key: Array) -> Any:
    """Of several inputs, floats and images change. Ids and masks stay as they are."""
    if hasattr(inputs, "shape"):
        return change(inputs, key)
    leaves, structure = jax.tree.flatten(inputs)
    changes = [x.ndim == 4 or jnp.issubdtype(x.dtype, jnp.floating) for x in leaves]
    if not any(changes):
        raise InputError("this method perturbs floats and images, and the inputs have neither")
    for number, leaf in enumerate(leaves):
        if changes[number]:
            leaves[number] = change(leaf, jax.random.fold_in(key, number))
    return jax.tree.unflatten(structure, leaves)


def masked(rows: Any, key: Array, share: float) -> Any:
    """With this share of the features zeroed, or of the pixels given their image's mean colour."""
    if isinstance(rows, SparseRows):
        return rows.replace(values=masked(rows.values, key, share))
    if rows.ndim == 4:
        kept = jax.random.bernoulli(key, 1 - share, (*rows.shape[:3], 1))
        return jnp.where(kept, rows, rows.mean(axis=(1, 2), keepdims=True))
    return rows * jax.random.bernoulli(key, 1 - share, rows.shape) / (1 - share)
