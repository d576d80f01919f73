"""Reads and edits the activations of any Linen module, without changing the module.

A layer is one of the module's direct submodules, by name. Two names are reserved: `logits` is the
module's output, and `features` is the input of the last submodule that it calls.
"""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import flax.linen as nn
import jax
from jax import Array

from jaxda.errors import InputError, unknown
from jaxda.models.stages import Stages

Variables = dict[str, Any]
Edit = Callable[[Array], Array]
RESERVED = ("features", "logits")


@jax.tree_util.register_pytree_node_class
class Layers(dict[str, Array]):
    """Activations by layer name, in the network's order."""

    def __missing__(self, name: str) -> Array:
        raise unknown("layer", name, self)

    def tree_flatten(self) -> tuple[tuple[Array, ...], tuple[str, ...]]:
        return tuple(self.values()), tuple(self)

    @classmethod
    def tree_unflatten(cls, names: tuple[str, ...], values: tuple[Array, ...]) -> "Layers":
        return cls(zip(names, values, strict=True))


def initialize(module: nn.Module, key: Array, inputs: Any) -> Variables:
    """The module's initial variables."""
    params_key, dropout_key = jax.random.split(key)
    keys = {"params": params_key, "dropout": dropout_key}
    return dict(module.init(keys, inputs, **_mode(module, train=False)))


def activations(
    module: nn.Module,
    variables: Variables,
    inputs: Any,
    key: Array | None = None,
    edits: Mapping[str, Edit] | None = None,
) -> tuple[Layers, Variables]:
    """Runs the module, and returns every layer's activations and the updated variables.

    Args:
        key: given in training, where dropout is on and BatchNorm's statistics are updated.
        edits: functions that replace the named layers' activations on the way.
    """
    edits = edits or {}
    last = submodules(module, variables, inputs)[-1] if "features" in edits else None
    tap = _Tap(edits, last)
    mutable = [] if key is None else [name for name in variables if name != "params"]
    with nn.intercept_methods(tap):
        logits, updates = module.apply(
            variables,
            inputs,
            rngs=None if key is None else {"dropout": key},
            mutable=mutable,
            **_mode(module, train=key is not None),
        )
    if not isinstance(logits, Array):
        raise InputError(f"{type(module).__name__} must return logits of shape (rows, classes)")
    tap.record("logits", logits)
    return tap.layers, {**variables, **updates}


def in_domain(variables: Variables, domain: str) -> Variables:
    """The variables with that domain's BatchNorm statistics, if the target has its own."""
    if domain not in ("source", "target"):
        raise unknown("domain", domain, ("source", "target"))
    if domain == "target" and "target_stats" in variables:
        return {**variables, "batch_stats": variables["target_stats"]}
    return variables


def submodules(module: nn.Module, variables: Variables, inputs: Any) -> tuple[str, ...]:
    """The names of the direct submodules, in the order they are called."""
    if isinstance(module, Stages):
        return module.names
    tap = _Tap({}, None)
    with nn.intercept_methods(tap):
        jax.eval_shape(lambda: module.apply(variables, inputs, **_mode(module, train=False)))
    if not tap.called:
        raise InputError(f"{type(module).__name__} has no submodules, and so no layers to adapt")
    return tuple(tap.called)


class _Tap:
    """A Linen method interceptor that records and edits what direct submodules compute."""

    def __init__(self, edits: Mapping[str, Edit], last: str | None) -> None:
        self.edits, self.last = edits, last
        self.layers = Layers()
        self.called: list[str] = []
        self.editing = False

    def __call__(self, call: Callable[..., Any], args: tuple, kwargs: dict, context: Any) -> Any:
        if self.editing or context.method_name != "__call__" or len(context.module.path) != 1:
            return call(*args, **kwargs)
        (name,) = context.module.path
        self.called.append(name)
        if args and name == self.last:
            args = (self.record("features", args[0]), *args[1:])
        elif args and isinstance(args[0], Array):
            self.layers["features"] = args[0]
        output = call(*args, **kwargs)
        if name in RESERVED or not isinstance(output, Array):
            return output
        return self.record(name, output)

    def record(self, name: str, value: Array) -> Array:
        if name in self.edits:
            # An edit may run modules of its own, which are not this network's layers.
            self.editing = True
            value = self.edits[name](value)
            self.editing = False
        self.layers[name] = value
        return value


def _mode(module: nn.Module, train: bool) -> dict[str, Any]:
    """The argument that switches the module between training and inference, by its usual names."""
    flags = {"train": train, "training": train, "is_training": train, "deterministic": not train}
    accepted = inspect.signature(type(module).__call__).parameters
    return {name: value for name, value in flags.items() if name in accepted}
