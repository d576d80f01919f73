"""What a method's losses are given, and the task's own loss."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from jaxda.errors import InputError
from jaxda.models.calls import main_output, with_main_output
from jaxda.models.layers import Layers, Variables

Loss = Callable[[Any, Any], Array]
#: How many pixels or tokens stand for a domain's batch in one step.
POSITIONS = 256


class Context(NamedTuple):
    """All that a loss may depend on.

    Attributes:
        source, target: activations by layer name, `features` and `logits` among them.
        labels, weights: as in the batch.
        variables: the method's own variables.
        adversary: the adversary's parameters.
        progress: how far the schedule has come, from 0 to 1.
        task: the trainer's `loss`, if it was given one.
    """

    source: Layers
    target: Layers
    labels: Array
    weights: Array | None
    variables: Variables
    adversary: Any
    step: Array
    progress: Array
    key: Array
    task: Loss | None = None

    @property
    def ramp(self) -> Array:
        """RevGrad's 2 / (1 + exp(−10 · progress)) − 1, which rises from 0 to 1."""
        return jnp.tanh(5 * self.progress)

    @property
    def has_classes(self) -> bool:
        """Whether the labels are class numbers, one for each vector of logits."""
        return bool(self.source) and are_classes(self.labels, self.source["logits"])

    def by_position(self) -> "Context":
        """Where there are logits for each pixel or token, a sample of those as the rows.

        The sample follows the step, so a critic's updates and the model's see the same rows.
        """
        logits = (self.source or self.target)["logits"]
        if logits.ndim <= 2:
            return self
        grid = logits.shape[1:-1]

        def sample_labels(labels: Array) -> Array:
            on_grid = labels.shape[1 : 1 + len(grid)] == grid
            return _sample(labels, len(grid) if on_grid else 0, self.step)

        labels, weights = jax.tree.map(sample_labels, (self.labels, self.weights))
        return self._replace(
            source=by_position(self.source, self.step),
            target=by_position(self.target, self.step),
            labels=labels,
            weights=weights,
        )


def by_position(layers: Layers, step: Array | int) -> Layers:
    """Each layer's channels at the same sampled places, if the logits have such places."""
    if not layers or layers["logits"].ndim <= 2:
        return layers

    def sample(h: Array) -> Array:
        return _sample(h, max(h.ndim - 2, 0), step) if jnp.ndim(h) else h

    return jax.tree.map(sample, layers)


def _sample(array: Array, axes: int, step: Array | int) -> Array:
    """Places are fractions of each axis after the first, so that all resolutions agree."""
    key = jax.random.fold_in(jax.random.key(1), step)
    index = [jnp.arange(POSITIONS) * len(array) // POSITIONS]
    for axis in range(1, axes + 1):
        fractions = jax.random.uniform(jax.random.fold_in(key, axis), (POSITIONS,))
        index.append((fractions * array.shape[axis]).astype(jnp.int32))
    return jnp.asarray(array)[tuple(index)]


def are_classes(labels: Any, logits: Array) -> bool:
    if not hasattr(labels, "dtype") or not jnp.issubdtype(labels.dtype, jnp.integer):
        return False
    return labels.shape == logits.shape[:-1] and logits.shape[-1] > 1


def task_loss(logits: Array, context: Context) -> Array:
    """The task's mean loss on the source batch, with these logits in place of the network's."""
    if context.task is None:
        losses = _default_losses(logits, context.labels)
    else:
        losses = context.task(with_main_output(context.source.outputs, logits), context.labels)
    if context.weights is None:
        return jnp.mean(losses)
    weights = context.weights
    if weights.shape != jnp.shape(losses)[: weights.ndim]:
        raise InputError(
            f"the batch's weights have shape {weights.shape}, and the loss has shape "
            f"{jnp.shape(losses)}; it must give a value for each row or element"
        )
    return jnp.mean(jnp.expand_dims(weights, range(weights.ndim, losses.ndim)) * losses)


@dataclasses.dataclass(frozen=True)
class SmoothedCrossEntropy:
    """A task's loss, for which each label spreads this share evenly over all the classes."""

    share: float

    def __call__(self, outputs: Any, labels: Array) -> Array:
        logits: Any = main_output(outputs)
        targets = optax.smooth_labels(jax.nn.one_hot(labels, logits.shape[-1]), self.share)
        return optax.softmax_cross_entropy(logits, targets)


def _default_losses(logits: Array, labels: Any) -> Array:
    """Cross-entropy for class numbers, and Huber's loss for floats and a single output."""
    if are_classes(labels, logits):
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels)
    if not hasattr(labels, "dtype"):
        raise InputError("the labels are not one array, so give the Trainer a loss")
    if jnp.issubdtype(labels.dtype, jnp.floating):
        if logits.shape == (*labels.shape, 1):
            return optax.huber_loss(logits[..., 0], labels, delta=0.5)
        if logits.shape == labels.shape and logits.shape[1:] in ((), (1,)):
            return optax.huber_loss(logits, labels, delta=0.5)
    raise InputError(
        f"labels of type {labels.dtype} and shape {labels.shape} don't fit logits of shape "
        f"{logits.shape}. Class numbers are integers, with a logit for each class, and regression "
        "takes floats and one output. For any other task, give the Trainer a loss"
    )
