import jax
import numpy as np
import pytest

from jaxda.errors import InputError
from jaxda.models.correction import Correction, corrected_activations, init_corrections
from jaxda.models.mlp import mlp
from jaxda.models.stages import Stages
from tests.losses.reference import affine, relu
from tests.methods.support import KEY, blobs, random_like, random_variables

RANDOM = np.random.default_rng(0)


def convolve(x, kernel):
    padded = np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)])
    height, width = x.shape[1:3]
    return sum(padded[:, i : i + height, j : j + width] @ kernel[i, j] for i, j in np.ndindex(3, 3))


@pytest.mark.parametrize("shape", [(6, 3), (4, 5, 3), (2, 4, 5, 3)], ids=["rows", "tokens", "maps"])
def test_is_weights_norm_relu_weights_norm(shape):
    h = RANDOM.normal(size=shape)
    variables = random_variables(Correction(h.shape[-1]), h)
    params, axes = variables["params"], tuple(range(h.ndim - 1))

    def layer(x, number):
        x = (convolve if x.ndim == 4 else np.matmul)(x, params[f"weights{number}"]["kernel"])
        standard = (x - x.mean(axes)) / np.sqrt(x.var(axes) + 1e-5)
        return standard * params[f"norm{number}"]["scale"] + params[f"norm{number}"]["bias"]

    delta, _ = jax.jit(lambda h: Correction(h.shape[-1]).apply(variables, h, True, mutable=True))(h)
    np.testing.assert_allclose(delta, layer(relu(layer(h, 1)), 2), atol=1e-4)


@pytest.mark.parametrize(("identity_start", "variance"), [(True, 0), (False, 1)])
def test_starts_at_zero_or_at_unit_variance(identity_start, variance):
    @jax.jit
    def first_delta(key, h):
        corrections = init_corrections(key, {"h": h}, identity_start)
        own = {kind: tree["h"] for kind, tree in corrections.items()}
        return Correction(h.shape[-1]).apply(own, h, True, mutable=True)[0]

    delta = np.asarray(first_delta(KEY, RANDOM.normal(3, 5, (50, 8))))
    np.testing.assert_allclose(np.mean(delta**2, axis=0), variance, rtol=1e-3)


@pytest.mark.parametrize("train", [False, True])
def test_the_network_goes_on_from_the_corrected_layer(train):
    module, x = Stages(mlp([5], 3, dropout=0.5)), blobs().source
    variables = random_variables(module, x)
    hidden = relu(affine(variables["params"]["hidden1"]["linear"], x))
    own = random_like(jax.eval_shape(lambda: init_corrections(KEY, {"hidden1": hidden}, True)))
    compiled = jax.jit(lambda x: corrected_activations(module, variables, own, x, train))
    layers, deltas, updated, first = jax.device_get(compiled(x))

    np.testing.assert_allclose(first["hidden1"], hidden, atol=1e-5)
    assert np.abs(deltas["hidden1"]).mean() > 0.1
    expected = affine(variables["params"]["logits"], hidden + deltas["hidden1"])
    np.testing.assert_allclose(layers["logits"], expected, atol=1e-5)
    old, new = (v["batch_stats"]["hidden1"]["norm1"]["mean"] for v in (own, updated))
    seen = np.mean(hidden @ own["params"]["hidden1"]["weights1"]["kernel"], axis=0)
    np.testing.assert_allclose(new, 0.9 * old + 0.1 * seen if train else old, atol=1e-6)


def test_a_layer_too_wide_to_correct_is_named():
    with pytest.raises(InputError, match="'words' is 20,000 wide"):
        init_corrections(KEY, {"words": np.zeros((2, 20_000))}, True)
