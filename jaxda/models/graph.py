"""An NNX module, as a function of its variables whose submodules can be watched.

The variables have Linen's form: a nested dict of arrays for each of `params`, `batch_stats` and
`state`. So one optimizer, checkpoint and stored model serve both. Random streams are not among
them, since each call seeds those from its key.
"""

import contextvars
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx, traverse_util
from jax import Array

from jaxda.errors import InputError
from jaxda.models.calls import Functional, Path, Tap, Variables, arguments, inference_key

_RANDOM = ("key", "count")
#: The tap of each submodule that is being watched, by its `id`.
_TAPS: contextvars.ContextVar[dict[int, Callable[..., Any]]] = contextvars.ContextVar("taps")


class _Slot(NamedTuple):
    """Where one of the module's arrays is kept."""

    collection: str
    path: Path
    shape: tuple[int, ...]


@dataclasses.dataclass(frozen=True)
class Graph(Functional):
    """All of an NNX module but its arrays."""

    kind: type
    graphdef: Any = dataclasses.field(repr=False)
    structure: Any = dataclasses.field(repr=False)
    slots: tuple[_Slot, ...] = dataclasses.field(repr=False)

    @property
    def name(self) -> str:
        return self.kind.__name__

    @classmethod
    def from_module(cls, module: nnx.Module) -> "Graph":
        if not callable(module):
            raise InputError(f"{type(module).__name__} has no __call__ method")
        graphdef, state = nnx.split(module, graph=True)
        slots = tuple(slot for slot, _ in _arrays(state))
        return cls(type(module), graphdef, jax.tree.structure(state), slots)

    def init(self, key: Array, inputs: Any) -> Variables:
        raise InputError(f"{self.name} is an NNX module, and its weights were not given")

    def apply(
        self, variables: Variables, inputs: Any, key: Array | None, tap: Tap
    ) -> tuple[Any, Variables]:
        train = key is not None
        key = inference_key() if key is None else key
        module = self._build(variables, key)
        if train:
            module.train()
        else:
            module.eval()
        args, kwargs = arguments(type(module).__call__, inputs, train=train)
        if "rngs" in inspect.signature(module).parameters:
            kwargs["rngs"] = nnx.Rngs(_stream_keys(key, len(self.slots), ()))
        token = _TAPS.set(_watch(module, tap))
        try:
            outputs = module(*args, **kwargs)
        finally:
            _TAPS.reset(token)
        return outputs, self._updates(module) if train else {}

    def merge(self, variables: Variables) -> nnx.Module:
        """A module of the user's class, in inference mode, with its own copy of the arrays."""
        module = self._build(jax.tree.map(jnp.array, variables), inference_key())
        module.eval()
        return module

    def _build(self, variables: Variables, key: Array) -> Any:
        arrays = traverse_util.flatten_dict(variables)

        def fill(number: int, slot: _Slot) -> Array:
            if slot.collection == "key":
                return _stream_keys(key, number, slot.shape)
            if slot.collection == "count":
                return jnp.zeros(slot.shape, jnp.uint32)
            if (place := (slot.collection, *slot.path)) not in arrays:
                raise InputError(f"the variables lack {self.name}'s {'/'.join(place)}")
            return jnp.asarray(arrays[place])

        leaves = [fill(number, slot) for number, slot in enumerate(self.slots)]
        return nnx.merge(self.graphdef, jax.tree.unflatten(self.structure, leaves))

    def _updates(self, module: nnx.Module) -> Variables:
        """Whatever the call has added, as `sow` does, is left out."""
        kept = {slot for slot in self.slots if slot.collection not in ("params", *_RANDOM)}
        arrays = _arrays(nnx.state(module, graph=True))
        return _nested({slot: array for slot, array in arrays if slot in kept})


def variables_of(module: nnx.Module) -> Variables:
    arrays = _arrays(nnx.state(module, graph=True))
    return _nested({slot: array for slot, array in arrays if slot.collection not in _RANDOM})


def _arrays(state: Any) -> Iterator[tuple[_Slot, Array]]:
    """The state's leaves, in their order."""
    holders = jax.tree.leaves_with_path(state, is_leaf=lambda x: isinstance(x, nnx.Variable))
    for keys, holder in holders:
        for inner_keys, array in jax.tree.leaves_with_path(holder):
            # The first of the inner keys is a variable's `value`.
            path = tuple(jax.tree_util.keystr((k,), simple=True) for k in (*keys, *inner_keys[1:]))
            yield _Slot(_collection(holder, array), path, jnp.shape(array)), array


def _collection(holder: Any, array: Array) -> str:
    if isinstance(holder, nnx.RngKey):
        return "key"
    if isinstance(holder, nnx.RngCount):
        return "count"
    if isinstance(holder, nnx.BatchStat):
        return "batch_stats"
    if isinstance(holder, nnx.Param) and jnp.issubdtype(jnp.result_type(array), jnp.inexact):
        return "params"
    return "state"


def _nested(arrays: dict[_Slot, Array]) -> Variables:
    flat = {(slot.collection, *slot.path): array for slot, array in arrays.items()}
    return traverse_util.unflatten_dict(flat)


def _stream_keys(key: Array, number: int, shape: tuple[int, ...]) -> Array:
    # The key of inference is a constant, and leaves nothing random in an exported model.
    with jax.ensure_compile_time_eval():
        # Callers fold small numbers into the key for their other passes, so it is split first.
        _, own = jax.random.split(key)
        return jax.random.split(jax.random.fold_in(own, number), shape)


def _watch(module: nnx.Module, tap: Tap) -> dict[int, Callable[..., Any]]:
    """Has each submodule look for its tap when it is called.

    NNX has no interceptors. The module is this call's own copy, so its classes may be changed.
    """
    taps: dict[int, Callable[..., Any]] = {}
    for path, submodule in list(nnx.iter_modules(module, graph=True)):
        if path and callable(submodule):
            is_pytree = not jax.tree_util.all_leaves([submodule])
            object.__setattr__(submodule, "__class__", _watched(type(submodule), is_pytree))
            taps[id(submodule)] = functools.partial(tap, tuple(map(str, path)))
    return taps


@functools.cache
def _watched(kind: Any, is_pytree: bool) -> type:
    @functools.wraps(kind.__call__)
    def __call__(self: Any, *args: Any, **kwargs: Any) -> Any:
        call = functools.partial(kind.__call__, self)
        if tap := _TAPS.get({}).get(id(self)):
            return tap(call, args, kwargs)
        return call(*args, **kwargs)

    return type(kind)(kind.__name__, (kind,), {"__call__": __call__}, pytree=is_pytree)
