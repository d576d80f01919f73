"""How a step is spread over devices: its rows are split, and all else is copied.

The step is still written for the whole batch, and the compiler adds the communication. So MMD,
CORAL, the critic and BatchNorm see every row, however many devices there are.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec


@dataclasses.dataclass(frozen=True)
class Layout:
    """Devices, in `shares` groups that each take a part of the rows.

    The default is JAX's default device, where no array has a sharding at all.
    """

    mesh: Mesh | None = None

    @classmethod
    def over(cls, devices: Sequence[Any], rows: int) -> "Layout":
        """Splits this many rows as finely as goes evenly. Devices in one group do the same work."""
        if len(devices) == 1:
            return cls()
        grid = np.array(devices).reshape(math.gcd(rows, len(devices)), -1)
        return cls(Mesh(grid, ("shares", "copies"), axis_types=(AxisType.Auto,) * 2))

    @property
    def shares(self) -> int:
        return self.mesh.shape["shares"] if self.mesh else 1

    def copy(self, tree: Any) -> Any:
        """Puts the whole of each array on every device. All processes must hold the same."""
        if not self.mesh:
            return jax.device_put(tree)
        return jax.tree.map(functools.partial(_place, self._sharding(None)), tree)

    def split(self, tree: Any, axis: int = 0) -> Any:
        """Puts a part of each array on each device. All processes must hold the same."""
        if not self.mesh:
            return jax.device_put(tree)
        return jax.tree.map(functools.partial(_place, self._sharding(axis)), tree)

    def read(self, fetch: Callable[[np.ndarray], np.ndarray], numbers: np.ndarray) -> jax.Array:
        """Like `split(fetch(numbers))`, but fetches only the rows of this process's devices."""
        sharding, places = self._sharding(0), np.arange(len(numbers))
        indices = sharding.addressable_devices_indices_map(places.shape).values()
        own = np.unique([places[index] for index in indices])
        rows = fetch(numbers[own])

        def shard(index: Any) -> np.ndarray:
            wanted = places[index[0]]
            return rows[own.searchsorted(wanted)]

        return jax.make_array_from_callback((len(numbers), *rows.shape[1:]), sharding, shard)

    def join(self, tree: Any) -> Any:
        """Makes split arrays whole on every device, so that any process can read them."""
        return _join(self, tree) if self.mesh else tree

    def keep_copied(self, tree: Any) -> Any:
        """Inside a compiled function, has every device hold these arrays whole."""
        return jax.lax.with_sharding_constraint(tree, self._sharding(None)) if self.mesh else tree

    def keep_split(self, tree: Any) -> Any:
        """Inside a compiled function, splits these arrays along their first axis."""
        if self.shares == 1:
            return tree
        return jax.lax.with_sharding_constraint(tree, self._sharding(0))

    def _sharding(self, axis: int | None) -> NamedSharding:
        assert self.mesh
        names = () if axis is None else (*[None] * axis, "shares")
        return NamedSharding(self.mesh, PartitionSpec(*names))


def local(tree: Any) -> Any:
    """One device's copy of each array, so that using it involves no other device or process."""
    return jax.tree.map(lambda x: x.addressable_data(0) if isinstance(x, jax.Array) else x, tree)


def explicit_mesh(tree: Any) -> Any:
    """The mesh, if the type of any of these arrays says that it is split over one."""
    shardings = [jax.typeof(x).sharding for x in jax.tree.leaves(tree) if isinstance(x, jax.Array)]
    return next((sharding.mesh for sharding in shardings if any(sharding.spec)), None)


def left_to_compiler(step: Callable[..., Any], mesh: Any, state: Any) -> Callable[..., Any]:
    """A step for a user's explicit mesh. Its state keeps its layout, and its metrics are whole.

    Explicit axes would need a rule for every sort, slice and product over the rows.
    """
    layout = jax.tree.map(lambda x: NamedSharding(mesh, jax.typeof(x).sharding.spec), state)
    return jax.sharding.auto_axes(step, out_sharding=(layout, NamedSharding(mesh, PartitionSpec())))


def unsplit(tree: Any) -> Any:
    """Whole on every device of the explicit mesh that it is split over, if there is one."""
    mesh = explicit_mesh(tree)
    return jax.sharding.reshard(tree, NamedSharding(mesh, PartitionSpec())) if mesh else tree


_join = jax.jit(Layout.keep_copied, static_argnums=0)


def _place(sharding: NamedSharding, array: Any) -> jax.Array:
    if isinstance(array, jax.Array) and jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
        return jax.random.wrap_key_data(_place(sharding, jax.random.key_data(array)))
    if isinstance(array, jax.Array) and array.sharding.is_equivalent_to(sharding, array.ndim):
        return array
    # `device_put` would send every process's copy to all the others, to compare them.
    array = np.asarray(array, jax.dtypes.result_type(array))
    return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])
