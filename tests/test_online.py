import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from jaxda import InputError, online
from jaxda.models.normalization import Moments


class Network(nn.Module):
    @nn.compact
    def __call__(self, x, train=False):
        x = nn.relu(nn.BatchNorm(not train, name="early")(nn.Dense(5, name="mix")(x))).mean(axis=1)
        x = nn.relu(nn.BatchNorm(not train, name="late")(nn.Dense(6, name="hidden")(x)))
        return nn.Dense(3, name="head")(nn.Dropout(0.5, deterministic=not train)(x))


class Twin(nnx.Module):
    def __init__(self, variables):
        rngs = nnx.Rngs(0)
        self.mix, self.early = nnx.Linear(4, 5, rngs=rngs), nnx.BatchNorm(5, rngs=rngs)
        self.hidden, self.late = nnx.Linear(5, 6, rngs=rngs), nnx.BatchNorm(6, rngs=rngs)
        self.dropout, self.head = nnx.Dropout(0.5, rngs=rngs), nnx.Linear(6, 3, rngs=rngs)
        for collection in variables.values():
            for layer, arrays in collection.items():
                for name, array in arrays.items():
                    getattr(getattr(self, layer), name)[...] = array

    def __call__(self, x):
        x = nnx.relu(self.early(self.mix(x))).mean(axis=1)
        return self.head(self.dropout(nnx.relu(self.late(self.hidden(x)))))


def batch(seed):
    return np.random.default_rng(seed).normal(1, 2, (16, 7, 4)).astype(np.float32)


@pytest.fixture(scope="module")
def variables():
    random, fresh = np.random.default_rng(0), Network().init(jax.random.key(0), batch(0))
    return jax.tree.map(lambda x: x + random.uniform(0, 0.5, x.shape).astype(np.float32), fresh)


def jitted(adapter):
    return jax.jit(type(adapter).step)


def test_tent_equals_pytorch(variables):
    torch = pytest.importorskip("torch")
    own = jax.tree.map(lambda x: torch.tensor(np.asarray(x)), variables["params"])
    trained = [x.requires_grad_() for name in ("early", "late") for x in own[name].values()]
    optimizer = torch.optim.SGD(trained, 0.5)

    def dense(x, name):
        return x @ own[name]["kernel"] + own[name]["bias"]

    def norm(x, name):
        layer = own[name]
        return torch.nn.functional.batch_norm(x, None, None, layer["scale"], layer["bias"], True)

    adapter = online.TENT(Network(), optax.sgd(0.5))
    state = adapter.init(variables)
    for seed in range(4):
        h = norm(dense(torch.tensor(batch(seed)), "mix").transpose(1, 2), "early").relu().mean(2)
        expected = dense(norm(dense(h, "hidden"), "late").relu(), "head")
        optimizer.zero_grad()
        torch.distributions.Categorical(logits=expected).entropy().mean().backward()
        optimizer.step()
        logits, state = jitted(adapter)(adapter, state, batch(seed))
        np.testing.assert_allclose(logits, expected.detach(), atol=2e-4)
    assert np.abs(state.params["late/scale"] - variables["params"]["late"]["scale"]).max() > 0.05


@pytest.mark.parametrize("kind", [online.AdaBN, online.TENT, online.BalancedTENT])
def test_an_nnx_module_adapts_as_its_linen_twin_does(variables, kind):
    linen, twin = kind(Network()), kind(Twin(variables))
    states = linen.init(variables), twin.init()
    for seed in range(3):
        outcomes = [
            jitted(x)(x, s, batch(seed)) for x, s in zip((linen, twin), states, strict=True)
        ]
        logits, states = zip(*outcomes, strict=True)
        np.testing.assert_allclose(*logits, atol=1e-3)


@pytest.mark.parametrize("kind", [online.TENT, online.BalancedTENT])
def test_a_batch_with_a_nan_leaves_the_state_as_it_was(variables, kind):
    adapter, broken = kind(Network()), batch(1)
    broken[3, 0, 0] = np.nan
    _, state = jitted(adapter)(adapter, adapter.init(variables), batch(0))
    _, after = jitted(adapter)(adapter, state, broken)
    jax.tree.map(np.testing.assert_array_equal, after, state)


def test_moments_are_those_of_the_weighted_rows_and_of_the_mixture():
    x, counts = batch(0), np.arange(16)
    repeated = x.repeat(counts, axis=0).reshape(-1, 4)
    expected = repeated.mean(axis=0), repeated.var(axis=0)
    np.testing.assert_allclose(Moments.from_rows(x, counts), expected, rtol=1e-4)
    mixed = Moments.from_rows(x[:12]).mixed(Moments.from_rows(x[12:] + 5), 0.25)
    both = np.concatenate([x[:12], x[12:] + 5]).reshape(-1, 4)
    np.testing.assert_allclose(mixed, (both.mean(axis=0), both.var(axis=0)), rtol=1e-4)


class Threshold(nn.Module):
    """Class 1 is whatever lies above the mean."""

    @nn.compact
    def __call__(self, x):
        return 4 * nn.BatchNorm(True, name="norm")(x).reshape(len(x), 1) * jnp.array([[-1, 1]])


def accuracy(adapter, shift, share_of_ones, shape=(64, 1), source_share=0.5):
    """Over 40 batches of classes at −1 and 1, moved by `shift`."""
    random, mean = np.random.default_rng(0), 2 * source_share - 1
    stats = {"mean": np.float32([mean]), "var": np.float32([1.04 - mean**2])}
    params = {"scale": np.ones(1, np.float32), "bias": np.float32([mean]) / stats["var"] ** 0.5}
    state = adapter.init({"params": {"norm": params}, "batch_stats": {"norm": stats}})
    labels = random.random((40, 64)) < share_of_ones
    inputs = random.normal(2.0 * labels - 1 + shift, 0.2).astype(np.float32)
    _, logits = jax.lax.scan(lambda s, x: adapter.step(s, x.reshape(shape))[::-1], state, inputs)
    return np.mean(logits.argmax(axis=2) == labels)


def test_balanced_tent_survives_batches_of_one_class_which_halve_the_others():
    assert accuracy(online.AdaBN(Threshold()), 0, 1.0) == pytest.approx(0.5, abs=0.05)
    assert accuracy(online.TENT(Threshold()), 0, 1.0) < 0.6
    assert accuracy(online.BalancedTENT(Threshold()), 0, 1.0) == 1


def test_balanced_tent_follows_a_shift_that_defeats_the_frozen_network():
    """Both classes are moved far above its threshold."""
    assert accuracy(online.BalancedTENT(Threshold()), 3, 0.5, shape=(64, 1, 1)) > 0.99


def test_the_rows_are_weighted_to_the_sources_priors():
    told = online.BalancedTENT(Threshold(), priors=[1, 19])
    assert accuracy(told, 0, 0.5, source_share=0.95) > 0.99
    assert accuracy(online.BalancedTENT(Threshold()), 0, 0.5, source_share=0.95) < 0.9


def test_with_nothing_confident_to_learn_from_the_weights_return_to_the_sources(variables):
    adapter = online.BalancedTENT(Network(), margin=0.0, restore=0.25)
    start = adapter.init(variables)
    state = start._replace(params=jax.tree.map(lambda x: x + 1, start.params))
    _, state = jitted(adapter)(adapter, state, batch(0))
    for name, param in state.params.items():
        np.testing.assert_allclose(param - start.params[name], 0.75, rtol=1e-5)


def test_layer_norm_is_trained_and_no_other_weight():
    module = nn.Sequential([nn.Dense(5), nn.LayerNorm(), nn.Dense(3)])
    variables = module.init(jax.random.key(0), batch(0))
    adapter = online.TENT(module)
    _, state = adapter.step(adapter.init(variables), batch(0))
    assert sorted(state.params) == ["layers_1/bias", "layers_1/scale"]
    np.testing.assert_allclose(np.abs(state.params["layers_1/bias"]), 1e-3, rtol=1e-3)
    with pytest.raises(InputError, match="needs a network with BatchNorm"):
        online.AdaBN(module).init(variables)


def test_mistakes_are_named(variables):
    plain = nn.Sequential([nn.Dense(3)])
    with pytest.raises(InputError, match="the network has none"):
        online.TENT(plain).init(plain.init(jax.random.key(0), batch(0)))
    with pytest.raises(InputError, match="takes the trained module's variables"):
        online.TENT(Network()).init()
    adapter = online.BalancedTENT(Network(), priors=[1, 1])
    with pytest.raises(InputError, match="there are 3 classes"):
        adapter.step(adapter.init(variables), batch(0))
