"""NNX networks. The method contract suite compares one with its Linen twin."""

import pickle

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import serialization

import jaxda
from jaxda import InputError, Trainer
from jaxda.methods import DDC, LDC, SourceOnly
from jaxda.models.layers import activations, head, own_weights
from tests.methods.support import KEY, blobs, changed, import_nnx, init, run

nnx = import_nnx()
BATCH = blobs()
X = BATCH.source


class Calls(nnx.Variable):
    pass


class Block(nnx.Module):
    def __init__(self, width, rngs):
        self.linear = nnx.Linear(width, width, rngs=rngs)
        self.norm = nnx.BatchNorm(width, momentum=0.5, rngs=rngs)
        self.dropout = nnx.Dropout(0.3, rngs=rngs)

    def __call__(self, x):
        return self.dropout(nnx.relu(self.norm(self.linear(x))))


class Net(nnx.Module):
    def __init__(self, in_features=4, num_classes=3, *, rngs):
        self.blocks = nnx.List([Block(in_features, rngs) for _ in range(2)])
        self.head = nnx.Linear(in_features, num_classes, rngs=rngs)
        self.calls = Calls(jnp.zeros((), jnp.int32))

    def __call__(self, x):
        self.calls[...] += 1
        for block in self.blocks:
            x = block(x)
        return self.head(x)


@pytest.fixture(scope="module")
def net():
    return Net(rngs=nnx.Rngs(0))


def test_layers_are_named_by_their_attributes(net):
    layers, _ = jax.jit(lambda: activations(net, own_weights(net), X))()
    expected = X @ net.blocks[0].linear.kernel[...] + net.blocks[0].linear.bias[...][None]
    np.testing.assert_allclose(layers["blocks/0/linear"], expected, atol=1e-6)
    np.testing.assert_array_equal(layers["features"], layers["blocks/1"])


def test_the_user_gets_a_trained_module_of_their_class_and_keeps_the_first(net):
    before = jax.device_get(own_weights(net))
    trainer = Trainer(net, DDC(layers=["blocks/0"]), optax.adamw(0.05))
    donating = jax.jit(Trainer.step, donate_argnums=1)
    end, _ = run(trainer, trainer.init(KEY, BATCH, 10), BATCH, 3, donating)
    module = trainer.merge(end)
    assert type(module) is Net and type(module.blocks[0]) is Block and module.calls[...] == 3
    assert len(changed(before, own_weights(module))) >= len(jax.tree.leaves(before)) - 2  # biases
    np.testing.assert_allclose(module(X), trainer.predict(end, X), atol=1e-5)
    chex.assert_trees_all_equal(own_weights(net), before)


def test_modules_of_one_shape_share_a_compilation_and_not_their_weights(net):
    traces = []
    start = jax.jit(lambda trainer: traces.append(1) or trainer.init(KEY, BATCH, 1).model.network)
    for module in (net, Net(rngs=nnx.Rngs(1))):
        chex.assert_trees_all_equal(start(Trainer(module, SourceOnly())), own_weights(module))
    assert len(traces) == 1


def test_each_stream_follows_the_key_and_none_draws_in_inference():
    class Noisy(nnx.Module):
        def __init__(self, rngs):
            self.first, self.second = (nnx.Dropout(0.5, rngs=rngs) for _ in range(2))
            self.late = nnx.Dropout(0.5)
            self.head = nnx.Linear(4, 3, rngs=rngs)

        def __call__(self, x, *, rngs):
            return self.head(self.first(x) + self.second(x) + self.late(x, rngs=rngs))

    module = Noisy(nnx.Rngs(0))

    @jax.jit
    def masks(key):
        layers, _ = activations(module, own_weights(module), X, key)
        return jnp.stack([layers[name] == 0 for name in ("first", "second", "late")])

    drawn = np.concatenate([masks(KEY), masks(jax.random.key(1))])
    assert len(np.unique(drawn, axis=0)) == 6 and not masks(None).any()
    np.testing.assert_array_equal(masks(KEY), drawn[:3])


@pytest.mark.slow
def test_a_wrapped_network_with_scanned_blocks_trains():
    class Scanned(nnx.Module):
        def __init__(self, rngs):
            self.blocks = nnx.vmap(lambda key: Block(4, nnx.Rngs(key)))(jax.random.split(KEY, 2))
            self.head = nnx.Linear(4, 3, rngs=rngs)

        def __call__(self, x):
            x = nnx.scan(lambda x, block: block(x), out_axes=nnx.Carry)(x, self.blocks)
            return self.head(x)

    module = nnx.Sequential(lambda x: x / 2, Scanned(nnx.Rngs(0)))
    assert head(module, own_weights(module), X) == ("layers", "1", "head")
    trainer = Trainer(module, DDC(), optax.sgd(0.1))
    end, _ = run(trainer, init(trainer, KEY, BATCH, 10), BATCH, 1)
    moved = changed(own_weights(module), end.model.network)
    assert {"params/layers/1/blocks/linear/kernel", "batch_stats/layers/1/blocks/norm/var"} <= moved


@pytest.mark.parametrize("adabn", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_stored_corrections_of_an_inner_layer_serve_the_untouched_module(net, adabn):
    trainer = Trainer(net, LDC(layers=("blocks/0/norm",), adabn=adabn), optax.adam(0.1))
    end, _ = run(trainer, init(trainer, KEY, BATCH, 10), BATCH, 5)
    stored = serialization.to_bytes(trainer.corrections(end))
    served = jaxda.corrected(net, serialization.msgpack_restore(stored))(X)
    np.testing.assert_allclose(served, trainer.predict(end, X), atol=1e-6)
    assert np.abs(served - trainer.predict(end, X, "source")).max() > 0.05
    chex.assert_trees_all_equal(end.model.network["params"], own_weights(net)["params"])


def test_a_class_is_no_module():
    with pytest.raises(InputError, match="an instance of a Flax Linen or NNX class"):
        Trainer(Net, DDC())


@pytest.mark.slow
@pytest.mark.parametrize("given", ["instance", "class"])
def test_in_an_estimator(net, given, tmp_path):
    data = blobs(rows=90)
    classifier = jaxda.DomainAdaptiveClassifier(
        "mmd",
        net if given == "instance" else Net,
        steps=150,
        learning_rate=0.03,
        config={"data.preprocess": []},
    )
    classifier.fit(data.source, data.labels, X_target=data.target).save(tmp_path / "model")
    assert classifier.score(data.target, data.labels) > 0.9
    expected = classifier.predict_proba(data.target)
    for again in (
        jaxda.load(tmp_path / "model", module=Net),
        pickle.loads(pickle.dumps(classifier)),
    ):
        np.testing.assert_array_equal(again.predict_proba(data.target), expected)
    module = classifier.predictor_.module()
    np.testing.assert_allclose(jax.nn.softmax(module(data.target)), expected, atol=1e-5)


@pytest.mark.slow
def test_in_a_config_a_run_resumes_and_exports(project):
    name = f"{__file__}:Net"
    settings = (
        f"model.name={name}",
        "model.hidden=[]",
        "method.layers=blocks/0",
        "train.schedule=constant",
    )
    project.train("whole", *settings)
    project.train("parts", *settings, "train.steps=20")
    folder = project.train("parts", *settings)
    assert "Resuming from step 20" in project.errors
    assert project.weights("parts") == project.weights("whole")
    for file in ("model.onnx", "model.jax"):
        status, _, errors = project.cli(
            "export", folder, "--module", name, "--output", folder / file
        )
        assert status == 0, errors
    status, _, errors = project.cli("report", folder, "--module", name)
    assert status == 0, errors


@pytest.mark.slow
def test_in_a_sweep_each_seed_starts_from_its_own_weights(project):
    settings = f"model.name={__file__}:Net", "method.name=ddc", "sweep.seed=[0, 1]"
    status, _, errors = project.cli(
        "sweep", *project.arguments("sweep", *settings, "train.steps=2")
    )
    assert status == 0, errors
    members = sorted(project.folder.glob("sweep/members/*"))
    assert [project.results(member)["group_size"] for member in members] == [2, 2]
    first, second = (jaxda.load(member, module=Net).module().head.kernel[...] for member in members)
    assert np.abs(first - second).max() > 0.5  # more than two steps of 0.03 can move
