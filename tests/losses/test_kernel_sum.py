"""The tiled kernel sum, against the whole kernel matrix under plain automatic differentiation."""

import functools
import os
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxda import losses
from jaxda.losses.kernel_sum import ACCELERATOR, Tiling, kernel_sum
from jaxda.methods.mmd import PAPER_BANDWIDTHS

pytestmark = pytest.mark.usefixtures("optimized")

# Out of order, and the narrowest two underflow between all the rows that differ.
WIDTHS = np.array([3.0, 1e-6, 40.0, 1e-5, 0.7], np.float32)
SMALL = Tiling(rows=4, kernels=2)  # leaves the last tile and the last group short


def kernel(x, y, widths):
    distances = jnp.sum((x[:, None] - y[None]) ** 2, axis=2)
    return jnp.exp(-distances[None] / widths[:, None, None]).sum(axis=0)


def plain_sum(points, left, right, widths):
    return jnp.sum(left @ right.T * kernel(points, points, widths))


def plain_mmd2(source, target, widths):
    k = functools.partial(kernel, widths=widths)
    return k(source, source).mean() + k(target, target).mean() - 2 * k(source, target).mean()


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype(np.float32)


def both(tiling=SMALL):
    """The tuned and the plain sum, as functions of 11 points and of the widths."""
    left = normal(11, 2, seed=1)
    right = left * np.float32([[1, -0.5]])

    def tuned(x, left, right, widths):
        return kernel_sum([x], left, right, [widths], tiling)

    return [lambda x, widths, f=f: f(x, left, right, widths) for f in (tuned, plain_sum)]


def assert_close(ours, theirs, tolerance=1e-4):
    for x, y in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
        np.testing.assert_allclose(x, y, atol=tolerance * np.abs(y).max(), equal_nan=False)


def with_gradients(f):
    return jax.value_and_grad(f, (0, 1))


def slope_norm(f):
    return lambda x, widths: jnp.sum(jax.grad(f)(x, widths) ** 2)


TRANSFORMATIONS = {
    "value": lambda f: f,
    "grad": with_gradients,
    "jvp": lambda f: lambda *xs: jax.jvp(f, xs, tuple(jnp.sin(x) for x in xs)),
    "hessian": jax.hessian,
    "grad of grad": lambda f: with_gradients(slope_norm(f)),
    "vmap": lambda f: (
        lambda x, w: jax.vmap(with_gradients(f))(jnp.stack([x, 2 * x]), jnp.stack([w, 1e5 * w]))
    ),
}


@pytest.mark.parametrize("name", TRANSFORMATIONS)
def test_transformations(name):
    transformed = (jax.jit(TRANSFORMATIONS[name](f)) for f in both())
    with jax.enable_x64(True):  # the plain Hessian's diagonal cancels terms of 1 / width
        assert_close(*(f(np.float64(normal(11, 3)), np.float64(WIDTHS)) for f in transformed), 1e-6)


@pytest.mark.parametrize("tiling", [SMALL, ACCELERATOR])
@pytest.mark.parametrize("scale", [1e-3, 1, 1e3], ids=["none skipped", "some", "all"])
def test_equal_rows_in_different_tiles(tiling, scale):
    points = scale * normal(11, 500) / np.float32(20)
    points[9] = points[0]
    assert_close(*(with_gradients(f)(points, WIDTHS) for f in both(tiling)))


def test_two_layers_and_the_gradients_by_every_operand():
    def plain(layers, left, right, widths):
        first, second = map(kernel, layers, layers, widths)
        return jnp.sum(left @ right.T * first * second)

    left = normal(11, 2, seed=1)
    layers, widths = [normal(11, 3), normal(11, 2, seed=2)], [WIDTHS[::2], WIDTHS[:1]]
    operands = layers, left, left * np.float32([[1, -0.5]]), widths
    sums = functools.partial(kernel_sum, tiling=SMALL), plain
    assert_close(*(jax.jit(jax.value_and_grad(f, (0, 1, 2, 3)))(*operands) for f in sums))


def test_one_close_pair_keeps_a_narrow_kernel_alive():
    points = 10 * normal(11, 3)
    points[9] = points[0] + 0.3
    widths = np.float32([0.05, 0.1, 0.2])
    assert_close(*(with_gradients(f)(points, widths) for f in both()), 5e-3)


def test_the_papers_kernels_over_many_tiles():
    source, target, widths = normal(401, 8), normal(300, 8, seed=1) + 0.3, PAPER_BANDWIDTHS
    ours = jax.jit(with_gradients(losses.mmd2))(source, target, widths)
    with jax.enable_x64(True):
        exact = jax.jit(with_gradients(plain_mmd2))(*map(np.float64, (source, target, widths)))
        assert_close(ours, jax.device_get(exact))


def lowerable(tiling=None):
    def f(points):
        widths = jnp.array(PAPER_BANDWIDTHS)
        return kernel_sum([points], points[:, :2], points[:, :2], [widths], tiling)

    return jax.jit(jax.value_and_grad(f))


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_lowers_for_accelerators_with_no_branch(platform):
    traced = lowerable(ACCELERATOR).trace(jax.ShapeDtypeStruct((10_000, 500), np.float32))
    assert "stablehlo.case" not in traced.lower(lowering_platforms=(platform,)).as_text()


def test_memory_at_32768_rows_a_side():
    side = jax.ShapeDtypeStruct((32_768, 500), np.float32)
    loss = jax.jit(with_gradients(functools.partial(losses.mmd2, bandwidths=PAPER_BANDWIDTHS)))
    memory = loss.lower(side, side).compile().memory_analysis()
    sizes = memory.argument_size_in_bytes, memory.output_size_in_bytes, memory.temp_size_in_bytes
    assert sum(sizes) < 1.5e9


SHARDED = """
import jax, numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxda import losses

mesh, rows = Mesh(np.array(jax.devices()), "rows"), PartitionSpec("rows")
samples = np.random.default_rng(0).normal(size=(2, 600, 4)).astype(np.float32)
sharded = [jax.device_put(x, NamedSharding(mesh, rows)) for x in samples]
assert len(sharded[0].devices()) == 2
slope = jax.jit(jax.grad(lambda s, t: losses.mmd2(s, t, (1e-6, 0.5, 1, 2, 4))))
np.testing.assert_allclose(slope(*sharded), slope(*samples), atol=1e-8)

by_shard = jax.jit(jax.shard_map(slope, mesh=mesh, in_specs=rows, out_specs=rows))(*sharded)
halves = [slope(*half) for half in np.split(samples, 2, axis=1)]
np.testing.assert_allclose(by_shard, np.concatenate(halves), atol=1e-8)
"""


@pytest.mark.slow
def test_sharded_inputs():
    two_devices = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    subprocess.run([sys.executable, "-c", SHARDED], env=two_devices, check=True)
