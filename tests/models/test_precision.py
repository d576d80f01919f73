import types

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxda
from jaxda.methods import MMD
from jaxda.models.network import Network
from jaxda.models.precision import Dense, multiplying_in, product
from jaxda.training.forward import infer

RANDOM = np.random.default_rng(0)


def rounded(x):
    return np.float64(np.asarray(x).astype(jnp.bfloat16))


def test_a_product_is_that_of_the_rounded_factors():
    x, kernel = np.float32(RANDOM.normal(size=(2, 16, 16)))
    with multiplying_in("bfloat16"):
        y = Dense(16, use_bias=False).apply({"params": {"kernel": kernel}}, x)
    assert y.dtype == np.float32
    np.testing.assert_allclose(y, rounded(x) @ rounded(kernel), rtol=2**-8)
    assert np.abs(y - x @ kernel).max() > 1e-3


class Own(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(3)(nn.relu(nn.Dense(5)(x)))


@pytest.mark.parametrize(
    ("module", "shape", "operation"),
    [
        (Network(name="lenet").build(3), (28, 28, 3), "convolution"),
        (Network(name="mlp", hidden=(5,)).build(3), (4,), "dot_general"),
        (Own(), (4,), "dot_general"),
    ],
)
def test_on_an_accelerator_the_products_are_reduced_and_the_state_is_not(module, shape, operation):
    rows = np.zeros((8, *shape), np.float32)
    batch, key = jaxda.Batch(rows, np.arange(8) % 3, rows), jax.random.key(0)

    def lowered(precision):
        trainer = jaxda.Trainer(module, MMD(), precision=precision)
        state = jax.eval_shape(trainer.init, key, batch, 10)
        traced = jax.jit(jaxda.Trainer.step).trace(trainer, state, batch, key)
        assert {str(x.dtype) for x in jax.tree.leaves(traced.out_info)} == {"float32", "int32"}
        lines = traced.lower(lowering_platforms=("tpu",)).as_text().splitlines()
        return [line for line in lines if f"stablehlo.{operation}" in line]

    assert not any("bf16" in line for line in lowered("float32"))
    reduced = [line for line in lowered("bfloat16") if "HIGHEST" not in line]
    assert sum("bf16" in line for line in reduced) >= 3  # forward, and both gradients


def test_a_run_in_bfloat16_differs_and_is_as_accurate(project):
    for name, precision in ("full", "float32"), ("half", "bfloat16"):
        project.train(name, "method.name=source_only", f"train.precision={precision}")
    assert project.weights("full") != project.weights("half")
    full, half = (project.results(name)["target_accuracy"] for name in ("full", "half"))
    assert half == pytest.approx(full, abs=0.01)


def products_of(function, *inputs):
    lowered = jax.jit(function).trace(*inputs).lower(lowering_platforms=("cuda",))
    lines = lowered.as_text().splitlines()
    return [x for x in lines if "stablehlo.dot_general" in x or "stablehlo.convolution" in x]


@pytest.mark.parametrize("module", [Network(name="lenet").build(3), Own()])
def test_on_an_accelerator_prediction_is_in_true_float32(module):
    rows = np.zeros((2, 28, 28, 3), np.float32)
    variables = jax.eval_shape(module.init, jax.random.key(0), rows)
    products = products_of(lambda v, x: infer(module, v, None, x, ("logits",)), variables, rows)
    assert products and all("HIGHEST" in line for line in products)


@pytest.mark.parametrize(("capability", "has_algorithm"), [("7.5", False), ("10.0", True)])
def test_a_gpu_before_ampere_is_asked_for_no_bfloat16_algorithm(
    capability, has_algorithm, monkeypatch
):
    rows = np.zeros((2, 4), np.float32)
    variables = jax.eval_shape(Own().init, jax.random.key(0), rows)
    gpu = types.SimpleNamespace(compute_capability=capability)
    monkeypatch.setattr(jax, "local_devices", lambda: [gpu])
    with multiplying_in("bfloat16"):
        products = products_of(Own().apply, variables, rows)
        rounding = products_of(lambda x: product(jnp.matmul, x, x.T), rows)
    assert {"algorithm" in line for line in products} == {has_algorithm}
    assert "bf16" in rounding[0]
