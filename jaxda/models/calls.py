"""What Linen and NNX networks share: how one is called, and how its submodules are watched."""

import abc
import inspect
from collections.abc import Callable, Mapping
from typing import Any, Protocol

import jax
import numpy as np
from jax import Array

Variables = dict[str, Any]
Path = tuple[str, ...]


class Tap(Protocol):
    """Stands in for each call of a submodule, and makes that call itself."""

    def __call__(self, path: Path, call: Callable[..., Any], args: tuple, kwargs: dict) -> Any: ...


class Functional(abc.ABC):
    """A module without its variables. It is hashable, so it can be a static argument."""

    #: Whether to look for the head inside a wrapped network.
    unwrap: bool = True

    @property
    @abc.abstractmethod
    def name(self) -> str: ...

    @abc.abstractmethod
    def init(self, key: Array, inputs: Any) -> Variables: ...

    @abc.abstractmethod
    def apply(
        self, variables: Variables, inputs: Any, key: Array | None, tap: Tap
    ) -> tuple[Any, Variables]:
        """The outputs, and the collections that were updated. A key means training."""

    @abc.abstractmethod
    def merge(self, variables: Variables) -> Any:
        """The user's own kind of module, holding these variables."""


def arguments(
    call: Callable[..., Any], inputs: Any, *, train: bool
) -> tuple[tuple, dict[str, Any]]:
    """The arguments for a module class's `__call__`, with its switch for training.

    The inputs are one argument, unless they are a dict of several of its parameters, or a tuple
    and it requires several.
    """
    _, *parameters = inspect.signature(call).parameters.values()
    names = {parameter.name for parameter in parameters}
    flags = {"train": train, "training": train, "is_training": train, "deterministic": not train}
    flags = {name: value for name, value in flags.items() if name in names}
    if isinstance(inputs, Mapping) and len(inputs) > 1 and names.issuperset(inputs):
        return (), {**inputs, **flags}
    positional = [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    required = {p.name for p in positional if p.default is p.empty} - {*flags, "rngs"}
    if isinstance(inputs, tuple) and len(required) > 1:
        return inputs, flags
    return (inputs,), flags


def inference_key() -> Array:
    """For a network that draws even in inference. No trace of it is left in any other."""
    with jax.ensure_compile_time_eval():
        return jax.random.key(0)


def main_output(outputs: Any) -> Array | None:
    """The array itself, the one named `logits`, or the first of a tuple."""
    if isinstance(outputs, Array | np.ndarray):
        return outputs  # type: ignore[return-value]
    if isinstance(outputs, Mapping):
        return main_output(outputs.get("logits"))
    if hasattr(outputs, "logits"):
        return main_output(outputs.logits)
    if isinstance(outputs, tuple | list) and outputs:
        return main_output(outputs[0])
    return None


def with_main_output(outputs: Any, value: Array) -> Any:
    """The outputs, with this value in place of the main one."""
    old = main_output(outputs)
    leaves, structure = jax.tree.flatten(outputs)
    return jax.tree.unflatten(structure, [value if leaf is old else leaf for leaf in leaves])
