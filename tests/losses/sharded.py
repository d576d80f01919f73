"""Run with two devices: every loss gives its unsharded value and gradients."""

import functools

import chex
import jax
import numpy as np
from jax.sharding import AxisType, NamedSharding, PartitionSpec

from tests.losses.catalogue import NAMES, loss, samples, with_gradients

ROWS, WHOLE = PartitionSpec("rows"), PartitionSpec()
MESH = jax.make_mesh((2,), ("rows",), axis_types=(AxisType.Explicit,))
# Each half has a masked row.
BATCH = *samples(8, 10), np.float32([0, 1, 2, 1] * 2), np.float32([1, 0.5, 0, 1, 3] * 2)
close = functools.partial(chex.assert_trees_all_close, rtol=2e-4, atol=2e-5)


def on_mesh(arrays):
    return jax.device_put(arrays, NamedSharding(MESH, ROWS))


def by_device(name, specs):
    """Each device's own loss. The gradients are those of the devices' sum."""
    local = jax.shard_map(
        lambda *x: loss(name, *x)[None], mesh=MESH, in_specs=specs, out_specs=ROWS
    )
    return jax.value_and_grad(lambda *x: local(*x).sum(), (0, 1))


def check(name):
    f = with_gradients(name)
    close(*jax.device_get([f(*on_mesh(BATCH)), f(*BATCH)]))

    halves = [f(*half) for half in zip(*(np.split(x, 2) for x in BATCH), strict=True)]
    values, gradients = zip(*jax.device_get(halves), strict=True)
    expected = sum(values), tuple(map(np.concatenate, zip(*gradients, strict=True)))
    close(jax.device_get(jax.jit(by_device(name, ROWS))(*on_mesh(BATCH))), expected)

    # What goes wrong on a mesh is the types, so tracing is enough for the other layouts.
    source, target, weights, _ = on_mesh(BATCH)
    jax.eval_shape(f, source, BATCH[1])
    with jax.set_mesh(MESH):
        jax.eval_shape(f, source, target)
        jax.eval_shape(by_device(name, (ROWS, WHOLE)), source, BATCH[1])
        jax.eval_shape(by_device(name, (WHOLE, WHOLE, ROWS)), BATCH[0][:4], BATCH[1], weights)


if __name__ == "__main__":
    assert jax.device_count() == 2
    for name in NAMES:
        print(name, flush=True)
        check(name)
