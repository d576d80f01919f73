"""The one step that serves every gradient method."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from flax import struct
from jax import Array

from jaxda.methods.base import Batch, Context, Method, Metrics, Model, split_domains
from jaxda.models.layers import Variables, activations, in_domain, initialize, submodules
from jaxda.models.precision import Precision, multiplying_in
from jaxda.models.sparse import stack_rows
from jaxda.models.stages import Stages
from jaxda.training.inference import infer
from jaxda.training.optimizer import Optimizer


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


class Trainer(struct.PyTreeNode):
    """A Linen module, a method and an optimizer, with pure `init` and `step` functions.

    It is a pytree: `jax.jit(Trainer.step)` compiles once for all values of the float
    hyperparameters, and `jax.vmap(Trainer.step)` trains several of them together.

    Attributes:
        precision: that of the network's products. Its weights and the losses stay float32.
    """

    module: nn.Module = struct.field(pytree_node=False)
    method: Method
    optimizer: Optimizer = struct.field(default_factory=Optimizer)
    precision: Precision = struct.field(pytree_node=False, default="float32")

    def __post_init__(self) -> None:
        if isinstance(self.method, Method):  # as `in_axes`, it may be None or a number
            object.__setattr__(self, "method", self.method.for_network(self.module))

    def init(
        self, key: Array, batch: Batch, steps: int | Array, variables: Variables | None = None
    ) -> State:
        """The state before the first step.

        Args:
            batch: any batch, for its shapes.
            steps: how many steps ramps and decays should span.
            variables: the module's variables, if it doesn't start at random.
        """
        network_key, method_key, adversary_key = jax.random.split(key, 3)
        if variables is None:
            variables = initialize(self.module, network_key, batch.inputs)
        if self.method.adabn and "batch_stats" in variables:
            variables = {
                **variables,
                "target_stats": jax.tree.map(jnp.copy, variables["batch_stats"]),
            }
        layers, _ = activations(self.module, variables, batch.inputs)
        model = Model(dict(variables), self.method.init_variables(method_key, layers))
        model = self.method.init_model(model)
        state = State(jnp.zeros((), jnp.int32), jnp.asarray(steps, jnp.int32), model, (), None)
        optimizer = self.optimizer.build(self._groups(model, batch), state.progress)
        state = state._replace(optimizer_state=optimizer.init(_params(model)))
        if not self.method.adversary_steps:
            return state
        context, _ = self._forward(state, model, batch, adversary_key)
        params = self.method.init_adversary(context)
        adversary = Adversary(params, self._adversary_optimizer(params).init(params))
        return state._replace(adversary=adversary)

    def step(self, state: State, batch: Batch, key: Array) -> tuple[State, Metrics]:
        """One forward pass, the adversary's updates on its activations, then the model's update.

        The step's number is folded into `key`, so one key serves a whole run.
        """
        model_key, adversary_key = jax.random.split(jax.random.fold_in(key, state.step))
        groups = self._groups(state.model, batch)

        def objective(params: Model) -> tuple[Array, tuple[Metrics, Model, Adversary | None]]:
            model = _with_params(state.model, jax.tree.map(_stop_if_frozen, params, groups))
            context, model = self._forward(state, model, batch, model_key)
            adversary, adversary_metrics = state.adversary, Metrics()
            if adversary is not None:
                fixed = jax.lax.stop_gradient(context._replace(key=None))  # type: ignore[arg-type]
                adversary, adversary_metrics = self._oppose(adversary, fixed, adversary_key)
                context = context._replace(adversary=adversary.params)
            loss, metrics = self.method.loss(context)
            return loss, ({"loss": loss, **metrics, **adversary_metrics}, model, adversary)

        params = _params(state.model)
        gradients, (metrics, model, adversary) = jax.grad(objective, has_aux=True)(params)
        optimizer = self.optimizer.build(groups, state.progress)
        gradients = self.optimizer.clipped(gradients)
        updates, optimizer_state = optimizer.update(gradients, state.optimizer_state, params)
        model = _with_params(model, optax.apply_updates(params, updates))
        return State(state.step + 1, state.horizon, model, optimizer_state, adversary), metrics

    def predict(self, state: State, inputs: Any, domain: str = "target") -> Array:
        """The logits in inference mode. Corrections apply to the target alone."""
        network = in_domain(state.model.network, domain)
        corrections = self.method.corrections(state.model) if domain == "target" else None
        return infer(self.module, network, corrections, inputs, ("logits",))[0]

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
            target, perturbed = split_domains(target, len(copy))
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
        )
        variables = self.method.remember(context)
        return context._replace(variables=variables), model._replace(method=variables)

    def _oppose(
        self, adversary: Adversary, context: Context, key: Array
    ) -> tuple[Adversary, Metrics]:
        optimizer = self._adversary_optimizer(adversary.params)

        def objective(params: Any, key: Array) -> Array:
            return self.method.adversary_loss(context._replace(adversary=params, key=key))

        def update(adversary: Adversary, key: Array) -> tuple[Adversary, Array]:
            loss, gradients = jax.value_and_grad(objective)(adversary.params, key)
            updates, optimizer_state = optimizer.update(gradients, adversary.optimizer_state)
            return Adversary(optax.apply_updates(adversary.params, updates), optimizer_state), loss

        keys = jax.random.split(key, self.method.adversary_steps)
        adversary, losses = jax.lax.scan(update, adversary, keys)
        return adversary, {"adversary_loss": losses[-1]}

    def _adversary_optimizer(self, params: Any) -> optax.GradientTransformation:
        adam = optax.adam(self.method.adversary_learning_rate)
        return optax.multi_transform({"critic": adam}, _label(params, "critic"))

    def _groups(self, model: Model, batch: Batch) -> Model:
        """The name of each parameter's group."""
        last = submodules(self.module, model.network, batch.inputs)[-1]
        params = _params(model)
        network = {
            name: _label(tree, self.group(name, is_last=name == last))
            for name, tree in params.network.items()
        }
        return Model(network, _label(params.method, self.method.own_group))


def _params(model: Model) -> Model:
    return Model(*(dict(variables.get("params", {})) for variables in model))


def _with_params(model: Model, params: Any) -> Model:
    pairs = zip(model, params, strict=True)
    return Model(*({**old, "params": new} if new else old for old, new in pairs))


def _label(tree: Any, label: str) -> Any:
    return jax.tree.map(lambda _: label, tree)


def _stop_if_frozen(param: Array, group: str) -> Array:
    return jax.lax.stop_gradient(param) if group == "frozen" else param
