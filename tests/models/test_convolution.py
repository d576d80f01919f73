import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxda.models.convolution import Conv, NormPool, max_pool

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


def test_wide_3x3_convolutions_equal_flax_by_winograd():
    inputs = conv_variables((3, 3), 128, 130), normal(2, 7, 9, 128)
    ours, flax = (value_and_gradients(kind(130, (3, 3)).apply, *inputs) for kind in (Conv, nn.Conv))
    for found, expected in zip(jax.tree.leaves(ours), jax.tree.leaves(flax), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4 * np.abs(expected).max())
    assert "convolution" not in jax.jit(Conv(130).apply).lower(*inputs).as_text()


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


def test_every_convolution_of_the_gradient_is_nhwc():
    # Any other layout falls back to a naive loop inside `lax.scan`.
    traced = jax.jit(gradients(tuned)).trace(conv_variables((3, 3)), normal(2, 8, 8, 3))
    text = traced.lower(lowering_platforms=("cpu",)).as_text()
    assert text.count("[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]") == 3
    assert text.count("stablehlo.convolution") == 3


def test_export_for_any_batch_size_and_platform():
    variables = conv_variables((3, 3))
    shape = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 8, 8, 3"), np.float32)
    function = jax.jit(lambda x: tuned(variables, x))
    blob = jax.export.export(function, platforms=("cpu", "cuda"))(shape).serialize()
    for x in normal(1, 8, 8, 3), normal(5, 8, 8, 3):
        assert_close(jax.export.deserialize(blob).call(x), plain(variables, x))
