"""One player's optimizer, over labelled groups of parameters."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array
from jax.tree_util import Partial

from jaxda.errors import InputError
from jaxda.methods.base import Model
from jaxda.methods.fields import Limits, Node, Positive, Share, Weight, static

Descent = Literal["adam", "adamw", "sgd", "nesterov"]
Schedule = Literal["constant", "cosine", "inverse", "steps"]
SCHEDULES: dict[str, Callable[[Array], Array]] = {
    "constant": jnp.ones_like,
    "cosine": lambda progress: (1 + jnp.cos(jnp.pi * progress)) / 2,
    "inverse": lambda progress: (1 + 10 * progress) ** -0.75,  # RevGrad's
    "steps": lambda progress: 0.1 ** (1.0 * (progress >= 0.4) + (progress >= 0.8)),  # LDC's
}


class Optimizer(Node):
    """Settings for an optax optimizer. The floats are traced, so they can be swept.

    Attributes:
        learning_rate: a number, or an optax schedule, which is given the step.
        weight_decay: the coefficient of ½Σw² in the loss, on weight matrices only. With
            `adamw`, a step shrinks them by this times the rate instead.
        momentum: SGD's momentum, or Adam's β₁.
        pretrained_rate: multiplies the learning rate of pretrained stages.
        warmup: the share of the schedule over which the rate rises from zero.
        clip: the largest norm that all the gradients together may have.
    """

    learning_rate: Weight = 1e-4
    weight_decay: Weight = 0.0
    momentum: Share = 0.9
    pretrained_rate: Weight = 0.1
    name: Descent = static("adam")
    schedule: Schedule = static("constant")
    warmup: Annotated[float, Limits(gt=0, lt=1)] | None = None
    clip: Positive | None = None

    def __post_init__(self) -> None:
        # As in a config, 0 is off.
        for name in ("warmup", "clip"):
            if isinstance(value := getattr(self, name), int | float) and value == 0:
                object.__setattr__(self, name, None)
        super().__post_init__()
        # A function can't be a leaf, so it is put in a pytree that has none.
        if callable(self.learning_rate) and not isinstance(self.learning_rate, Partial):
            object.__setattr__(self, "learning_rate", Partial(self.learning_rate))

    def build(
        self, groups: Any, progress: Array, step: Array | int = 0
    ) -> optax.GradientTransformationExtraArgs:
        """The transformation at this point of the schedule, given each parameter's group."""
        rate = self.learning_rate(step) if callable(self.learning_rate) else self.learning_rate
        rate = rate * SCHEDULES[self.schedule](progress)
        if self.warmup is not None:
            rate *= jnp.minimum(progress / self.warmup, 1)
        transforms = {group: self._descent(rate) for group in jax.tree.leaves(groups)}
        transforms["pretrained"] = self._descent(rate * self.pretrained_rate)
        transforms["frozen"] = optax.set_to_zero()
        return optax.multi_transform(transforms, groups)

    def clipped(self, gradients: Any) -> Any:
        if self.clip is None:
            return gradients
        return optax.clip_by_global_norm(self.clip).update(gradients, optax.EmptyState())[0]

    def _descent(self, rate: Array) -> optax.GradientTransformation:
        decay = optax.add_decayed_weights(self.weight_decay, mask=_is_matrix)
        if self.name == "adamw":
            return optax.adamw(rate, self.momentum, weight_decay=self.weight_decay, mask=_is_matrix)
        if self.name == "adam":
            return optax.chain(decay, optax.adam(rate, b1=self.momentum))
        return optax.chain(decay, optax.sgd(rate, self.momentum, nesterov=self.name == "nesterov"))


class Transformation(Node):
    """The user's optax transformation, which takes all the groups that train as one."""

    given: Any = struct.field(pytree_node=False)
    #: The name that its state has in a checkpoint.
    group: str = static("trained")

    def build(
        self, groups: Any, progress: Array, step: Array | int = 0
    ) -> optax.GradientTransformationExtraArgs:
        labels = jax.tree.map(lambda group: "frozen" if group == "frozen" else self.group, groups)
        transforms = {self.group: _in_users_form(self.given), "frozen": optax.set_to_zero()}
        return optax.multi_transform(transforms, labels)  # type: ignore[arg-type]

    def clipped(self, gradients: Any) -> Any:
        return gradients


def as_optimizer(given: Any, name: str) -> Any:
    """A pytree for any optimizer. `None` and numbers pass, since `in_axes` holds those."""
    if isinstance(given, Optimizer | Transformation | int | None):
        return given
    if callable(getattr(given, "init", None)) and callable(getattr(given, "update", None)):
        return Transformation(given)
    raise InputError(
        f"{name} is a jaxda.Optimizer or an optax transformation, such as optax.adam(1e-3) or "
        f"optax.adam(schedule), not {given!r}"
    )


def _in_users_form(given: Any) -> optax.GradientTransformationExtraArgs:
    """Shows it the parameters as the module has them, so that the user's masks and labels fit."""
    given = optax.with_extra_args_support(given)

    def update(
        gradients: Any, state: optax.OptState, params: Any = None, **extra: Any
    ) -> tuple[Any, optax.OptState]:
        def value_fn(shown: Any) -> Array:
            return extra["value_fn"](_restored(shown, params))

        gradients = _shown(gradients)
        # Line searches and plateau schedules need more than the gradient.
        updates, state = given.update(
            gradients,
            state,
            _shown(params),
            value=extra["value"],
            grad=gradients,
            value_fn=value_fn,
        )
        return _restored(updates, params), state

    return optax.GradientTransformationExtraArgs(lambda params: given.init(_shown(params)), update)  # type: ignore[arg-type]


def _shown(params: Any) -> Any:
    """The network's parameters, with any of the method's beside them under `jaxda`."""
    if not isinstance(params, Model):
        return params
    return {**params.network, "jaxda": params.method} if params.method else params.network


def _restored(shown: Any, like: Any) -> Any:
    if not isinstance(like, Model):
        return shown
    return Model({name: shown[name] for name in like.network}, like.method and shown["jaxda"])


def _is_matrix(params: Any) -> Any:
    return jax.tree.map(lambda param: param.ndim > 1, params)
