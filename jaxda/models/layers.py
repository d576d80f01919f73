"""Reads and edits the activations of any Linen or NNX module, without changing the module.

A layer is a submodule at any depth, named by its path, as in `encoder/block1`. Two names are
reserved: `logits` is the module's main output, and `features` is the input of its head.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import flax.linen as nn
import jax
import numpy as np
from jax import Array
from jax.extend.core import get_opaque_trace_state

from jaxda.errors import InputError, unknown
from jaxda.models.calls import Functional, Path, Variables, main_output, with_main_output
from jaxda.models.linen import Linen
from jaxda.models.stages import Stages
from jaxda.runtime.plugins import is_nnx

if TYPE_CHECKING:
    from flax import nnx

Edit = Callable[[Array], Array]
Module: TypeAlias = "nn.Module | nnx.Module | Functional"
RESERVED = ("features", "logits")
#: Where a module returns more than its logits, this entry of its layers is the whole pytree.
OUTPUTS = "all/outputs"


@jax.tree_util.register_pytree_node_class
class Layers(dict[str, Array]):
    """Activations by layer name, in the network's order."""

    def __missing__(self, name: str) -> Array:
        nested = [known for known in self if known.endswith(f"/{name}")]
        raise unknown("layer", name, nested or self)

    def tree_flatten(self) -> tuple[tuple[Array, ...], tuple[str, ...]]:
        return tuple(self.values()), tuple(self)

    @classmethod
    def tree_unflatten(cls, names: tuple[str, ...], values: tuple[Array, ...]) -> "Layers":
        return cls(zip(names, values, strict=True))

    @property
    def outputs(self) -> Any:
        """What the module returned."""
        return self.get(OUTPUTS, self["logits"])


def without_weights(module: Module) -> Module:
    """The module in a form that can be a static argument."""
    if is_nnx(type(module)):
        from jaxda.models.graph import Graph

        return Graph.from_module(module)  # type: ignore[arg-type]
    if not isinstance(module, nn.Module | Functional):
        raise InputError(f"a module is an instance of a Flax Linen or NNX class, not {module!r}")
    return module


def own_weights(module: Module) -> Variables | None:
    """The variables that an NNX module holds. No other holds any."""
    if not is_nnx(type(module)):
        return None
    from jaxda.models.graph import variables_of

    return variables_of(module)  # type: ignore[arg-type]


def initialize(module: Module, key: Array, inputs: Any) -> Variables:
    """The module's initial variables."""
    return own_weights(module) or functional(module).init(key, inputs)


def merge(module: Module, variables: Variables) -> Any:
    """The user's own kind of module, holding these variables."""
    return functional(module).merge({k: v for k, v in variables.items() if k != "target_stats"})


def activations(
    module: Module,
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
    network = functional(module)
    tap = _Tap(edits, head(network, variables, inputs) if "features" in edits else None)
    outputs, updates = network.apply(variables, inputs, key, tap)
    logits = logits_of(network, outputs)
    last = _last_call(network, variables, tap.calls, outputs)
    if tap.head is None and last and isinstance(last.input, Array | np.ndarray):
        tap.layers["features"] = last.input  # type: ignore[assignment]
    edited = tap.record("logits", logits)
    if outputs is not logits:
        tap.layers[OUTPUTS] = with_main_output(outputs, edited)
    for name in edits:
        tap.layers[name]  # an edit must not go unused
    return tap.layers, {**variables, **updates}


def in_domain(variables: Variables, domain: str) -> Variables:
    """The variables with that domain's BatchNorm statistics, if the target has its own."""
    if domain not in ("source", "target"):
        raise unknown("domain", domain, ("source", "target"))
    if domain == "target" and "target_stats" in variables:
        return {**variables, "batch_stats": variables["target_stats"]}
    return variables


def head(module: Module, variables: Variables, inputs: Any) -> Path:
    """The path of the submodule that makes the logits from the features."""
    network = functional(module)
    if isinstance(network, Linen) and isinstance(network.module, Stages):
        return (network.module.names[-1],)
    found: list[Path] = []

    def find() -> None:
        tap = _Tap({}, None)
        outputs, _ = network.apply(variables, inputs, None, tap)
        if last := _last_call(network, variables, tap.calls, outputs):
            found.append(last.path)

    jax.eval_shape(find)
    if not found:
        raise InputError(f"{network.name} has no submodules, and so no layers to adapt")
    return found[0]


def functional(module: Module) -> Functional:
    module = without_weights(module)
    return module if isinstance(module, Functional) else Linen(module)  # type: ignore[arg-type]


def logits_of(network: Functional, outputs: Any) -> Array:
    logits = main_output(outputs)
    if logits is None:
        raise InputError(
            f"{network.name} must return its logits: alone, first in a tuple, or named `logits` "
            "in a dict or a flax.struct dataclass"
        )
    return logits


@dataclasses.dataclass
class _Call:
    path: Path
    input: Any
    output: Any = None


class _Tap:
    """Records and edits what submodules compute. `head` is given if its input is edited."""

    def __init__(self, edits: Mapping[str, Edit], head: Path | None) -> None:
        self.edits = edits
        self.head = head
        self.layers = Layers()
        self.calls: list[_Call] = []
        self._trace = get_opaque_trace_state()
        self._editing = False
        self._open: list[Path] = []

    def __call__(self, path: Path, call: Callable[..., Any], args: tuple, kwargs: dict) -> Any:
        # A value inside a scan, a vmap or a remat does not exist outside it.
        is_hidden = get_opaque_trace_state() != self._trace
        # A submodule that calls `super().__call__` is still one layer.
        if self._editing or is_hidden or path in self._open:
            return call(*args, **kwargs)
        if args and path == self.head:
            args = (self.record("features", args[0]), *args[1:])
        self.calls.append(seen := _Call(path, args[0] if args else None))
        self._open.append(path)
        outputs = call(*args, **kwargs)
        self._open.pop()
        name = "/".join(path)
        seen.output = main_output(outputs)
        if name in RESERVED or seen.output is None:
            return outputs
        value = self.record(name, seen.output)
        if value is not seen.output:
            outputs = with_main_output(outputs, value)
            seen.output = value
        return outputs

    def record(self, name: str, value: Array) -> Array:
        if name in self.edits:
            # An edit may run modules of its own, which are not this network's layers.
            self._editing = True
            value = self.edits[name](value)
            self._editing = False
        self.layers[name] = value
        return value


def _last_call(
    network: Functional, variables: Variables, calls: list[_Call], outputs: Any
) -> _Call | None:
    """The head's call: the last, or the last inside it if no weight matrix comes before it."""
    logits = main_output(outputs)
    makers = [number for number, call in enumerate(calls) if call.output is logits]
    if outputs is not logits and makers:
        calls = calls[: makers[-1] + 1]  # the later ones make the other outputs
    is_staged = isinstance(network, Linen) and isinstance(network.module, Stages)
    if is_staged or not network.unwrap:
        return next((call for call in reversed(calls) if len(call.path) == 1), None)
    last = None
    while children := _children(calls, last.path if last else ()):
        last = children[-1]
        if any(_has_matrix(variables, call.path) for call in children if call.path != last.path):
            break
    return last


def _children(calls: list[_Call], parent: Path) -> list[_Call]:
    """The calls just below a module. A list of submodules is in their paths, but is not called."""
    depth = len(parent)
    inside = [call for call in calls if call.path[:depth] == parent and call.path != parent]
    paths = {call.path for call in inside}
    return [c for c in inside if not any(c.path[:n] in paths for n in range(len(c.path)))]


def _has_matrix(variables: Variables, path: Path) -> bool:
    params = variables.get("params", {})
    for name in path:
        params = params.get(name, {})
    return any(param.ndim > 1 for param in jax.tree.leaves(params))
