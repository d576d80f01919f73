"""A network's compiled pass in inference mode, with or without corrections."""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jax import Array

from jaxda.errors import InputError
from jaxda.models.correction import corrected_activations
from jaxda.models.layers import (
    Layers,
    Module,
    Variables,
    activations,
    in_domain,
    own_weights,
    without_weights,
)
from jaxda.models.precision import predicting


def corrected(
    module: Module, corrections: Variables, variables: Variables | None = None
) -> Callable[[Any], Any]:
    """The module in inference mode, with one target's corrections, as a function of its inputs.

    Targets with the same corrected layers share one compilation and one copy of the weights.

    Args:
        corrections: what `Trainer.corrections` gave.
        variables: a Linen module's. An NNX module brings its own.
    """
    variables = variables or own_weights(module)
    if variables is None:
        raise InputError("a Linen module needs its variables, as the third argument")
    if not {"params", "batch_stats"} <= set(corrections):
        raise InputError("these are no corrections; take them from Trainer.corrections")
    corrections = dict(corrections)
    if statistics := corrections.pop("target_stats", None):
        variables = in_domain({**variables, "target_stats": statistics}, "target")
    apply = functools.partial(_outputs, without_weights(module))
    return jax.tree_util.Partial(apply, *jax.device_put((variables, corrections)))


def forward(
    module: Module, variables: Variables, corrections: Variables | None, inputs: Any
) -> tuple[Layers, Layers]:
    """The activations of the outermost layers and the corrected ones, and each correction's Δh."""
    return _outermost(without_weights(module), variables, corrections, inputs)


def infer(
    module: Module,
    variables: Variables,
    corrections: Variables | None,
    inputs: Any,
    names: tuple[str, ...],
) -> tuple[Array, ...]:
    """The named layers alone, so that the others need not be kept."""
    return _named(without_weights(module), variables, corrections, inputs, names)


def _all(
    module: Module, variables: Variables, corrections: Variables | None, inputs: Any
) -> tuple[Layers, Layers]:
    with predicting():
        if corrections:
            return corrected_activations(module, variables, corrections, inputs, train=False)[:2]
        return activations(module, variables, inputs)[0], Layers()


@functools.partial(jax.jit, static_argnums=0)
def _outermost(*arguments: Any) -> tuple[Layers, Layers]:
    layers, deltas = _all(*arguments)
    kept = {name: h for name, h in layers.items() if "/" not in name or name in deltas}
    return Layers(kept), deltas


@functools.partial(jax.jit, static_argnums=(0, 4))
def _named(
    module: Module,
    variables: Variables,
    corrections: Variables | None,
    inputs: Any,
    names: tuple[str, ...],
) -> tuple[Array, ...]:
    layers, _ = _all(module, variables, corrections, inputs)
    return tuple(layers[name] for name in names)


@functools.partial(jax.jit, static_argnums=0)
def _outputs(*arguments: Any) -> Any:
    layers, _ = _all(*arguments)
    return layers.outputs
