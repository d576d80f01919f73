"""The one step that serves every gradient method."""

import functools
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from jaxda.errors import InputError
from jaxda.methods.base import Batch, Context, Method, Metrics, Model, split_domains, static
from jaxda.methods.context import Loss, by_position
from jaxda.methods.fields import Node
from jaxda.models import layers
from jaxda.models.layers import Module, Variables, activations, in_domain, initialize
from jaxda.models.precision import Precision, multiplying_in
from jaxda.models.sparse import count_rows, stack_rows
from jaxda.models.stages import Stages
from jaxda.training import checks, layout
from jaxda.training.forward import infer
from jaxda.training.optimizer import Optimizer, Transformation, as_optimizer


class Adversary(NamedTuple):
    params: Any
    optimizer_state: optax.OptState


class State(NamedTuple):
    """All that changes in training.

    Attributes:
        horizon: the steps that ramps and decays span. It is part of the state so that a run
            resumed for more steps keeps its schedule.
    """

    step: Array
    horizon: Array
    model: Model
    optimizer_state: optax.OptState
    adversary: Adversary | None

    @property
    def progress(self) -> Array:
        return jnp.minimum(self.step / self.horizon, 1.0)


class Trainer(Node):
    """A Linen or NNX module, a method and an optimizer, with pure `init` and `step` functions.

    It is a pytree: `jax.jit(Trainer.step)` compiles once for all values of the float
    hyperparameters, and `jax.vmap(Trainer.step)` trains several of them together.

    Attributes:
        optimizer: an `Optimizer`, or any optax transformation.
        precision: that of the network's products. Its weights and the losses stay float32.
        loss: the task's, as `loss(outputs, labels)`, with a value for each row or element.
        adversary_optimizer: in place of the Adam that the method gives its critic.
        variables: the weights that an NNX module brought. The module itself is never changed.
    """

    module: Module = struct.field(pytree_node=False)
    method: Method
    optimizer: Any = struct.field(default_factory=Optimizer)
    precision: Precision = static("float32")
    _: KW_ONLY
    loss: Loss | None = static(None)
    adversary_optimizer: Any = None
    variables: Variables | None = struct.field(default=None, repr=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        fill = functools.partial(object.__setattr__, self)
        fill("variables", layers.own_weights(self.module) or self.variables)
        fill("module", layers.without_weights(self.module))
        if isinstance(self.method, Method):
            fill("method", self.method.for_network(self.module))
        elif not isinstance(self.method, int | None):  # as `in_axes` may be
            raise InputError(f"a Trainer takes a gradient method, as WDGRL(), not {self.method!r}")
        for name in ("optimizer", "adversary_optimizer"):
            fill(name, as_optimizer(getattr(self, name), name))
        if self.loss is not None and not callable(self.loss):
            raise InputError(f"loss is a function of the outputs and the labels, not {self.loss!r}")

    def init(
        self, key: Array, batch: Batch, steps: int | Array, variables: Variables | None = None
    ) -> State:
        """The state before the first step.

        Args:
            batch: any batch, for its shapes.
            steps: how many steps ramps and decays should span.
            variables: the module's variables, if it doesn't start at random or bring its own.

        Raises:
            InputError: the method, the network and the batch can't train together.
        """
        if variables is None:  # copied, so that donating the state spares the user's module
            variables = jax.tree.map(jnp.array, self.variables)
        checks.check_start(self.method, batch, steps, variables)
        batch = layout.unsplit(batch)
        state = self.init_unchecked(key, batch, steps, variables)
        checks.check_adapts(
            self.method,
            state.model,
            lambda params: self._trial(state, params, batch, key),
            _params(state.model),
        )
        return state

    def init_unchecked(
        self, key: Array, batch: Batch, steps: int | Array, variables: Variables | None
    ) -> State:
        """For a run that must go on even if its method can move nothing."""
        network_key, method_key, adversary_key = jax.random.split(key, 3)
        if variables is None:
            variables = initialize(self.module, network_key, batch.inputs)
        if self.method.adabn and "batch_stats" in variables:
            variables = {
                **variables,
                "target_stats": jax.tree.map(jnp.copy, variables["batch_stats"]),
            }
        found, _ = activations(self.module, variables, batch.inputs)
        checks.check_layers(self.method, batch, found)
        if self.method.own_group != "correction":  # which is applied to whole layers
            found = by_position(found, 0)
        model = Model(dict(variables), self.method.init_variables(method_key, found))
        model = self.method.init_model(model)
        state = State(jnp.zeros((), jnp.int32), jnp.asarray(steps, jnp.int32), model, (), None)
        optimizer = self.optimizer.build(self._groups(model, batch), state.progress)
        state = state._replace(optimizer_state=optimizer.init(_params(model)))
        if not self.method.adversary_steps:
            return state
        context, _ = self._forward(state, model, batch, adversary_key)
        params = self.method.init_adversary(context.by_position())
        optimizer = self._adversary_optimizer.build(_label(params, "critic"), state.progress)
        return state._replace(adversary=Adversary(params, optimizer.init(params)))

    def step(self, state: State, batch: Batch, key: Array) -> tuple[State, Metrics]:
        """One forward pass, the adversary's updates on its activations, then the model's update.

        The step's number is folded into `key`, so one key serves a whole run.
        """
        if mesh := layout.explicit_mesh(batch):
            return layout.left_to_compiler(Trainer.step, mesh, state)(self, state, batch, key)
        model_key, adversary_key = jax.random.split(jax.random.fold_in(key, state.step))
        groups = self._groups(state.model, batch)

        def objective(params: Model) -> tuple[Array, tuple[Metrics, Model, Adversary | None]]:
            model = _with_params(state.model, jax.tree.map(_stop_if_frozen, params, groups))
            context, model = self._forward(state, model, batch, model_key)
            adversary, adversary_metrics = state.adversary, Metrics()
            if adversary is not None:
                fixed = jax.lax.stop_gradient(context._replace(key=None)).by_position()  # type: ignore[arg-type]
                adversary, adversary_metrics = self._oppose(adversary, fixed, adversary_key)
                context = context._replace(adversary=adversary.params)
            loss, metrics = self.method.loss(context)
            return loss, ({"loss": loss, **metrics, **adversary_metrics}, model, adversary)

        params = _params(state.model)
        gradients, (metrics, model, adversary) = jax.grad(objective, has_aux=True)(params)
        params, optimizer_state = _descend(
            self.optimizer,
            self.optimizer.build(groups, state.progress, state.step),
            params,
            state.optimizer_state,
            gradients=gradients,
            value=metrics["loss"],
            value_fn=lambda params: objective(params)[0],
        )
        model = _with_params(model, params)
        return State(state.step + 1, state.horizon, model, optimizer_state, adversary), metrics

    def predict(self, state: State, inputs: Any, domain: str = "target") -> Array:
        """The logits in inference mode. Corrections apply to the target alone."""
        network = in_domain(state.model.network, domain)
        corrections = self.method.corrections(state.model) if domain == "target" else None
        return infer(self.module, network, corrections, inputs, ("logits",))[0]

    def merge(self, state: State, domain: str = "target") -> Any:
        """The user's module with the trained weights: a new NNX one, or the Linen one bound."""
        if domain == "target" and self.method.corrections(state.model):
            raise InputError(
                "the module is unchanged, and has no place for corrections; apply them with "
                "jaxda.corrected(module, trainer.corrections(state))"
            )
        return layers.merge(self.module, in_domain(state.model.network, domain))

    def corrections(self, state: State) -> Variables:
        """All that LDC has learned about its target, as a nested dict of arrays."""
        corrections = self.method.corrections(state.model)
        if not corrections:
            raise InputError(f"{type(self.method).__name__} learns no corrections; LDC does")
        if statistics := state.model.network.get("target_stats"):
            return {**corrections, "target_stats": statistics}
        return corrections

    def group(self, submodule: str, is_last: bool) -> str:
        """The group that a submodule's parameters are optimised in."""
        stages = self.module if isinstance(self.module, Stages) else Stages(())
        role = "pretrained" if submodule in stages.pretrained else "extractor"
        role = "classifier" if is_last else role
        return "frozen" if submodule in stages.frozen or role in self.method.frozen_groups else role

    def _forward(
        self, state: State, model: Model, batch: Batch, key: Array
    ) -> tuple[Context, Model]:
        forward_key, loss_key = jax.random.split(key)
        copy = self.method.perturb(batch.target, jax.random.fold_in(loss_key, 1))
        both = batch if copy is None else batch._replace(target=stack_rows(batch.target, copy))
        with multiplying_in(self.precision):
            source, target, model = self.method.forward(self.module, model, both, forward_key)
        if copy is not None:
            target, perturbed = split_domains(target, count_rows(copy))
            target["perturbed/logits"] = perturbed["logits"]
        context = Context(
            source=source,
            target=target,
            labels=batch.labels,
            weights=batch.weights,
            variables=model.method,
            adversary=None,
            step=state.step,
            progress=state.progress,
            key=loss_key,
            task=jax.tree_util.Partial(self.loss) if self.loss else None,
        )
        variables = self.method.remember(context.by_position())
        return context._replace(variables=variables), model._replace(method=variables)

    def _trial(self, state: State, params: Model, batch: Batch, key: Array) -> Context:
        """A step's context, as a function of the parameters that train."""
        params = jax.tree.map(_stop_if_frozen, params, self._groups(state.model, batch))
        context, _ = self._forward(state, _with_params(state.model, params), batch, key)
        return context._replace(adversary=state.adversary and state.adversary.params)

    def _oppose(
        self, adversary: Adversary, context: Context, key: Array
    ) -> tuple[Adversary, Metrics]:
        optimizer = self._adversary_optimizer
        built = optimizer.build(_label(adversary.params, "critic"), context.progress, context.step)

        def update(adversary: Adversary, key: Array) -> tuple[Adversary, Array]:
            def objective(params: Any) -> Array:
                return self.method.adversary_loss(context._replace(adversary=params, key=key))

            loss, gradients = jax.value_and_grad(objective)(adversary.params)
            updated = _descend(
                optimizer, built, *adversary, gradients=gradients, value=loss, value_fn=objective
            )
            return Adversary(*updated), loss

        keys = jax.random.split(key, self.method.adversary_steps)
        adversary, losses = jax.lax.scan(update, adversary, keys)
        return adversary, {"adversary_loss": losses[-1]}

    @property
    def _adversary_optimizer(self) -> Optimizer | Transformation:
        if self.adversary_optimizer is not None:
            return self.adversary_optimizer
        return Transformation(optax.adam(self.method.adversary_learning_rate), group="critic")

    def _groups(self, model: Model, batch: Batch) -> Model:
        """The name of each parameter's group."""
        head = layers.head(self.module, model.network, batch.inputs)

        def group(keys: tuple[Any, ...], _: Array) -> str:
            path = tuple(jax.tree_util.keystr((key,), simple=True) for key in keys)
            return self.group(path[0], is_last=path[: len(head)] == head)

        params = _params(model)
        network = jax.tree.map_with_path(group, params.network)
        return Model(network, _label(params.method, self.method.own_group))


def _descend(
    optimizer: Optimizer | Transformation,
    built: optax.GradientTransformationExtraArgs,
    params: Any,
    state: optax.OptState,
    *,
    gradients: Any,
    value: Array,
    value_fn: Callable[[Any], Array],
) -> tuple[Any, optax.OptState]:
    """One player's update."""

    def value_at(trained: Any) -> Array:
        """A transformation is not shown the frozen parameters."""
        whole = jax.tree.map(
            lambda old, new: old if isinstance(new, optax.MaskedNode) else new, params, trained
        )
        return value_fn(whole)

    gradients = optimizer.clipped(gradients)
    updates, state = built.update(gradients, state, params, value=value, value_fn=value_at)
    return optax.apply_updates(params, updates), state


def _params(model: Model) -> Model:
    return Model(*(dict(variables.get("params", {})) for variables in model))


def _with_params(model: Model, params: Any) -> Model:
    pairs = zip(model, params, strict=True)
    return Model(*({**old, "params": new} if new else old for old, new in pairs))


def _label(tree: Any, label: str) -> Any:
    return jax.tree.map(lambda _: label, tree)


def _stop_if_frozen(param: Array, group: str) -> Array:
    return jax.lax.stop_gradient(param) if group == "frozen" else param
