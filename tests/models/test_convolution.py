import functools
from unittest import mock

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxda.models import cpu_convolution
from jaxda.models.convolution import Conv
from jaxda.models.pooling import NormPool, max_pool

pytestmark = pytest.mark.usefixtures("optimized")


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def assert_close(actual, expected):
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-4, 1e-4), actual, expected)


def value_and_gradients(function, *inputs):
    @jax.jit
    def run(*inputs):
        y, pullback = jax.vjp(function, *inputs)
        return y, pullback(normal(*y.shape))

    return run(*inputs)


def conv_variables(window, channels=3, features=4):
    return {"params": {"kernel": normal(*window, channels, features), "bias": normal(features)}}


def explicit(padding):
    return [(padding, padding)] * 2 if isinstance(padding, int) else padding


@pytest.mark.parametrize(
    ("window", "stride", "padding"),
    [
        ((5, 5), 1, "VALID"),
        ((2, 3), 1, "VALID"),
        ((1, 1), 1, "SAME"),
        ((3, 3), 1, "SAME"),
        ((4, 2), 1, "SAME"),
        ((3, 3), 2, "SAME"),
        ((1, 1), 2, 0),
        ((7, 7), 2, 3),
        ((4, 4), 4, "VALID"),
        ((3, 3), 1, 4),
    ],
)
def test_conv_equals_flax(window, stride, padding):
    inputs = conv_variables(window), normal(2, 10, 13, 3)
    assert_close(
        value_and_gradients(Conv(4, window, stride, padding).apply, *inputs),
        value_and_gradients(nn.Conv(4, window, stride, padding).apply, *inputs),
    )


def assert_near(actual, expected):
    """Relative to the largest value, since a transform spreads its rounding evenly."""
    for found, right in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(found, right, atol=5e-5 * np.abs(right).max())


@pytest.mark.parametrize(
    ("way", "channels", "window", "stride", "padding"),
    [
        ("fourier", 16, (5, 5), 1, "VALID"),
        ("fourier", 16, (5, 5), 1, "SAME"),
        ("fourier", 16, (4, 3), 1, "SAME"),
        ("fourier", 16, (3, 3), 1, 5),
        ("winograd", 64, (3, 3), 1, "SAME"),
        ("winograd", 64, (5, 5), 2, 2),
        ("by_patches", 64, (3, 3), 2, 1),
    ],
)
def test_each_way_for_many_channels_equals_flax(way, channels, window, stride, padding):
    height = 6 if (way, stride) == ("winograd", 2) else 7  # it takes even sides
    inputs = conv_variables(window, channels, channels + 2), normal(2, height, 10, channels)
    ours, flax = (kind(channels + 2, window, stride, padding) for kind in (Conv, nn.Conv))
    with mock.patch.object(cpu_convolution, way, wraps=getattr(cpu_convolution, way)) as taken:
        found = value_and_gradients(ours.apply, *inputs)
    assert taken.called
    assert_near(found, value_and_gradients(flax.apply, *inputs))


def test_conv_starts_with_the_parameters_of_flax():
    key, x = jax.random.key(0), normal(1, 6, 6, 3)
    assert_close(jax.jit(Conv(4, 3).init)(key, x), jax.jit(nn.Conv(4, (3, 3)).init)(key, x))


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize(
    ("size", "stride", "padding"),
    [(2, 2, "VALID"), (2, 2, "SAME"), (3, 2, "VALID"), (3, 2, "SAME"), (3, 2, 1), (2, 3, "VALID")],
)
def test_max_pool_equals_flax(size, stride, padding, ties):
    x = normal(2, 10, 13, 3) - 3  # negative, so that padding with zeros would show
    x = x.round() if ties else x
    assert_close(
        value_and_gradients(lambda x: max_pool(x, size, stride, padding), x),
        value_and_gradients(
            lambda x: nn.max_pool(x, (size, size), (stride, stride), explicit(padding)), x
        ),
    )


@pytest.mark.parametrize("train", [False, True])
def test_norm_pool_equals_batch_norm_then_pooling(train):
    params = {"scale": np.float32([1.5, -0.7, 0.2]), "bias": normal(3)}
    stats = {"mean": normal(3), "var": np.float32([0.5, 2, 1e-3])}
    x = normal(4, 9, 8, 3) + 1

    def fused(params, x):
        variables = {"params": params, "batch_stats": stats}
        return NormPool(3, 2, "SAME").apply(variables, x, train, mutable="batch_stats")

    def plain(params, x):
        variables = {"params": params, "batch_stats": stats}
        y, state = nn.BatchNorm(not train, momentum=0.9).apply(variables, x, mutable="batch_stats")
        return nn.max_pool(y, (3, 3), (2, 2), "SAME"), state

    assert_close(jax.jit(fused)(params, x), jax.jit(plain)(params, x))
    assert_close(
        value_and_gradients(lambda *inputs: fused(*inputs)[0], params, x),
        value_and_gradients(lambda *inputs: plain(*inputs)[0], params, x),
    )


def tuned(variables, x):
    return jnp.tanh(max_pool(Conv(4, 3, padding="VALID").apply(variables, x), 3, 2, "SAME") / 8)


def plain(variables, x):
    y = nn.Conv(4, (3, 3), padding="VALID").apply(variables, x)
    return jnp.tanh(nn.max_pool(y, (3, 3), (2, 2), "SAME") / 8)


def gradients(layer):
    return jax.grad(lambda variables, x: layer(variables, x).sum(), argnums=(0, 1))


def test_gradients_under_vmap():
    members = jax.tree.map(lambda v: np.stack([v, -2 * v]), conv_variables((3, 3)))
    x = normal(2, 8, 8, 3)
    assert_close(*(jax.jit(jax.vmap(gradients(f), (0, None)))(members, x) for f in (tuned, plain)))


def test_gradient_of_a_gradient_penalty():
    def penalty(layer):
        return jax.jit(jax.grad(lambda v, x: jnp.square(gradients(layer)(v, x)[1]).sum()))

    inputs = conv_variables((3, 3)), normal(2, 8, 8, 3)
    assert_close(penalty(tuned)(*inputs), penalty(plain)(*inputs))


def test_forward_mode_derivative():
    inputs = conv_variables((3, 3)), normal(2, 8, 8, 3)
    assert_close(*(jax.jit(functools.partial(jax.jvp, f))(inputs, inputs) for f in (tuned, plain)))


def test_under_shard_map():
    variables, x = conv_variables((3, 3)), normal(2, 8, 8, 3)
    mesh = jax.make_mesh((1,), ("rows",), axis_types=(jax.sharding.AxisType.Auto,))
    specs = {"in_specs": (jax.P(), jax.P("rows")), "out_specs": jax.P("rows")}
    sharded = jax.shard_map(tuned, mesh=mesh, **specs)
    assert_close(*(jax.jit(gradients(f))(variables, x) for f in (sharded, plain)))


@pytest.mark.parametrize(("platform", "count"), [("cpu", 0), ("cuda", 3), ("tpu", 3)])
def test_only_accelerators_take_xlas_own_convolution(platform, count):
    traced = jax.jit(gradients(tuned)).trace(conv_variables((3, 3)), normal(2, 8, 8, 3))
    text = traced.lower(lowering_platforms=(platform,)).as_text()
    assert text.count("stablehlo.convolution") == count


@pytest.mark.parametrize("channels", [3, 16, 64])
def test_export_for_any_batch_size_and_platform(channels):
    variables = conv_variables((3, 3), channels, channels)
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape(f"n, 8, 8, {channels}"), np.float32)
    function = jax.jit(lambda x: max_pool(Conv(channels).apply(variables, x)))
    blob = jax.export.export(function, platforms=("cpu", "cuda"))(shape).serialize()
    for x in normal(1, 8, 8, channels), normal(5, 8, 8, channels):
        expected = nn.max_pool(nn.Conv(channels, (3, 3)).apply(variables, x), (2, 2), (2, 2))
        assert_near(jax.export.deserialize(blob).call(x), expected)
