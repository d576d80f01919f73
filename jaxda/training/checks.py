"""Refuses a method, a network and a batch that would train in silence and adapt nothing."""

import numbers
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxda.errors import InputError
from jaxda.methods.base import Batch, Context, Method, Model
from jaxda.methods.combined import Combined
from jaxda.methods.context import are_classes
from jaxda.models.layers import Layers, Variables
from jaxda.models.sparse import count_rows


def check_start(method: Method, batch: Batch, steps: Any, variables: Variables | None) -> None:
    if not isinstance(batch, Batch):
        raise InputError(f"a batch is jaxda.Batch(source, labels, target), not {type(batch)}")
    needed = {"source": method.uses_source, "labels": method.uses_source}
    needed["target"] = method.uses_target
    for part, is_needed in needed.items():
        if is_needed and getattr(batch, part) is None:
            raise InputError(f"{_name(method)} needs the batch's {part}")
    if isinstance(steps, numbers.Real) and steps < 1:
        raise InputError(f"steps = {steps!r}: it must be at least 1")
    if variables is None and method.needs_source_model:
        raise InputError(
            f"{_name(method)} starts from a trained network, so give init that network's variables"
        )
    if variables is not None and "params" not in variables:
        raise InputError("the variables have no `params`; give them whole, as {'params': ...}")


def check_layers(method: Method, batch: Batch, layers: Layers) -> None:
    """`layers` are the network's activations on the batch's inputs."""
    rows = count_rows(batch.inputs)
    # A model with no hidden layer has no `features`, if its input is sparse.
    named = [name for name in method.layers if name != "features" and method.uses_target]
    for name in (*named, "logits"):
        if layers[name].shape[:1] != (rows,):
            raise InputError(
                f"layer {name!r} has shape {layers[name].shape} for {rows} examples, "
                "but needs a row for each"
            )
    has_labels = method.uses_source and batch.labels is not None
    if method.needs_classes and has_labels and not are_classes(batch.labels, layers["logits"]):
        raise InputError(
            f"{_name(method)} goes by the probabilities of classes, so the labels must be class "
            "numbers, with a logit for each class; for another task choose WDGRL, MMD, CORAL, "
            "DANN or LDC"
        )


def check_adapts(
    method: Method, model: Model, context_at: Callable[[Model], Context], params: Model
) -> None:
    """Traces the loss, and computes nothing.

    Args:
        context_at: a step's context, as a function of the parameters that train.
    """
    if method.adabn and "batch_stats" not in model.network:
        raise InputError("AdaBN needs a network with BatchNorm")
    if not method.uses_target:
        return

    def by_params(trained: Model) -> Array:
        if method.own_group != "correction":  # prediction leaves the method's own out
            trained = trained._replace(method=params.method)
        context = context_at(trained)
        # Whatever still depends on the parameters does so through the target.
        source, variables = jax.lax.stop_gradient((context.source, context.variables))
        return method.loss(context._replace(source=source, variables=variables))[0]

    def by_target(scale: Array) -> Array:
        context = context_at(params)
        target = jax.tree.map(lambda h: h * scale if _is_float(h) else h, context.target)
        return method.loss(context._replace(target=target))[0]

    # Some losses, as AdaBN's, ask nothing of the target's activations.
    if not _has_gradient(by_params, params) and _has_gradient(by_target, jnp.ones(())):
        raise InputError(
            f"{_name(method)} can reach no parameter: nothing that trains comes before "
            f"{', '.join(method.layers)}. Name a later layer in `layers`, or give the network a "
            "hidden layer that is not frozen"
        )


def _has_gradient(function: Callable[[Any], Array], argument: Any) -> bool:
    """JAX asks for a derivative only of what depends on the argument."""
    asked = []
    probe = jax.custom_jvp(lambda value: value)

    @probe.defjvp
    def derivative(values: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
        asked.append(True)
        return values[0], tangents[0]

    jax.eval_shape(lambda x: jax.vjp(lambda x: probe(function(x)), x)[0], argument)
    return bool(asked)


def _is_float(array: Any) -> bool:
    return jnp.issubdtype(jnp.result_type(array), jnp.floating)


def _name(method: Method) -> str:
    return type(method.main if isinstance(method, Combined) else method).__name__
