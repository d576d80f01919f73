import chex
import flax.linen as nn
import jax
import numpy as np
import pytest

from jaxda.errors import InputError
from jaxda.models.layers import Layers, activations, head, initialize
from jaxda.models.mlp import Linear, mlp
from jaxda.models.stages import Stages
from tests.losses.reference import affine, relu
from tests.methods.support import KEY, blobs, random_variables

X = blobs().source


class Net(nn.Module):
    """Declares its submodules in another order than it calls them, and nests one."""

    def setup(self):
        self.head = nn.Dense(3)
        self.body = nn.Sequential([nn.Dense(5)])

    def __call__(self, x):
        return 2 * self.head(nn.relu(self.body(x)))


VARIABLES = random_variables(Net(), X)
BODY, HEAD = VARIABLES["params"]["body"]["layers_0"], VARIABLES["params"]["head"]


def test_the_head_is_the_last_submodule_called():
    assert head(Net(), VARIABLES, X) == ("head",)


@pytest.mark.parametrize("edited", [None, "body", "features", "head", "logits"])
def test_each_layer_is_read_and_an_edit_reaches_all_that_follow(edited):
    edits = {edited: lambda h: 1 - h} if edited else {}
    layers, _ = jax.jit(lambda x: activations(Net(), VARIABLES, x, edits=edits))(X)
    steps = {
        "body": lambda h: affine(BODY, h),
        "features": relu,
        "head": lambda h: affine(HEAD, h),
        "logits": lambda h: 2 * h,
    }
    assert set(layers) == {*steps, "body/layers_0"}
    h = X
    for name, compute in steps.items():
        h = 1 - compute(h) if name == edited else compute(h)
        np.testing.assert_allclose(layers[name], h, atol=1e-5)


def test_an_edits_own_modules_are_not_taken_for_layers():
    def edit(h):
        inner = nn.Sequential([nn.Dense(5, parent=None)], parent=None)
        return inner.init_with_output(KEY, h)[0]

    layers, _ = jax.eval_shape(lambda x: activations(Net(), VARIABLES, x, edits={"body": edit}), X)
    assert set(layers) == {"body", "body/layers_0", "features", "head", "logits"}


class Noisy(nn.Module):
    def body(self, x, train):
        x = nn.BatchNorm(not train, momentum=0.0, name="norm")(x)
        return nn.Dropout(0.5, deterministic=not train)(x)


class Train(Noisy):
    __call__ = nn.compact(lambda self, x, train: self.body(x, train))


class Training(Noisy):
    __call__ = nn.compact(lambda self, x, *, training=True: self.body(x, training))


class Deterministic(Noisy):
    __call__ = nn.compact(lambda self, x, deterministic: self.body(x, not deterministic))


@pytest.mark.parametrize(
    "module", [Train(), Training(), Deterministic()], ids=lambda m: type(m).__name__
)
def test_a_key_switches_on_dropout_and_updates_the_statistics(module):
    variables = random_variables(module, X)
    passes = jax.jit(lambda key: [activations(module, variables, X, k) for k in (None, key)])
    (inferred, kept), (trained, updated) = jax.device_get(passes(KEY))
    assert inferred["logits"].all() and 0.3 < np.mean(trained["logits"] == 0) < 0.7
    chex.assert_trees_all_equal(kept, variables)
    np.testing.assert_allclose(updated["batch_stats"]["norm"]["mean"], X.mean(axis=0), atol=1e-6)


def test_layers_keep_their_order_as_a_pytree_and_suggest_a_name():
    layers = jax.tree.map(abs, Layers(hidden=-1, features=-2))
    assert list(layers.items()) == [("hidden", 1), ("features", 2)]
    with pytest.raises(InputError, match="unknown layer 'feature'; did you mean 'features'"):
        layers["feature"]


def test_modules_that_cannot_be_adapted_are_refused():
    class Pair(nn.Module):
        def __call__(self, x):
            return {"scores": x}

    with pytest.raises(InputError, match="Pair must return its logits"):
        activations(Pair(), {}, X)
    with pytest.raises(InputError, match="Pair has no submodules"):
        head(Pair(), {}, X)


def test_the_parts_of_a_split_network_compose_to_the_whole():
    whole = Stages(mlp([6, 5], 3))
    first, rest = whole.split("hidden1")
    variables = random_variables(whole, X)
    layers, _ = jax.jit(lambda x: activations(whole, variables, x))(X)
    later, _ = jax.jit(lambda x: activations(rest, variables, first.apply(variables, x)))(X)
    assert all(name.startswith("hidden1/") for name in set(layers) - set(later))
    chex.assert_trees_all_close(dict(later), {name: layers[name] for name in later}, atol=1e-6)


def test_dense_layers_start_as_in_wdgrls_reference_code():
    start = jax.jit(initialize, static_argnums=0)(Linear(100), KEY, np.zeros((1, 20, 10)))
    params = jax.device_get(start["params"])
    # A normal of deviation √(2 / 200), cut at two deviations, keeps 0.8796 of its spread.
    assert params["kernel"].std() == pytest.approx(0.08796, rel=0.02)
    assert np.abs(params["kernel"]).max() == pytest.approx(0.2, rel=0.01)
    np.testing.assert_allclose(params["bias"], 0.1)
