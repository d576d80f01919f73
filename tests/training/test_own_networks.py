"""Linen networks as people write them. `test_nnx.py` has NNX's."""

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxda import Batch, InputError, Trainer, corrected
from jaxda.methods import DDC, LDC, MCC, SHOT, WDGRL, AdaBN, MeanTeacher, SelfTraining, SourceOnly
from jaxda.methods.mean_teacher import jittered
from jaxda.models.layers import activations, head
from jaxda.models.linen import Linen
from jaxda.models.mlp import mlp
from jaxda.models.stages import Stages
from jaxda.training.prefix import cache_prefix
from tests.losses.reference import affine, cross_entropy, relu
from tests.methods.support import KEY, blobs, changed, init, random_like, random_variables, run

BATCH = blobs()
X = BATCH.source
SGD = optax.sgd(0.1)


class Net(nn.Module):
    width: int = 3

    @nn.compact
    def __call__(self, x):
        return nn.Dense(self.width, name="head")(nn.relu(nn.Dense(5, name="hidden")(x)))


class Wrapper(nn.Module):
    @nn.compact
    def __call__(self, x):
        return Net(name="net")(x / 2)


class Normalising(nn.Module):
    @nn.compact
    def __call__(self, x):
        return Wrapper(name="inner")(nn.LayerNorm(name="norm")(x))


class TwoParts(nn.Module):
    @nn.compact
    def __call__(self, x):
        return Net(name="classifier")(Net(6, name="encoder")(x))


class Extras(nn.Module):
    """Takes a dict, returns more than its logits, and draws from a stream of its own."""

    @nn.compact
    def __call__(self, inputs, train):
        h = nn.Dense(5, name="hidden")(inputs["x"]) + nn.Embed(4, 5)(inputs["id"])
        if train:
            h *= jax.random.bernoulli(self.make_rng("drop_path"), 0.8, (len(h), 1))
        logits = nn.Dense(3, name="head")(h)
        return logits, {"side": nn.Dense(1, name="side")(2 * h), "size": jnp.mean(h**2)}


IDS = np.arange(12) % 4
DICTS = Batch({"x": X, "id": IDS}, BATCH.labels, {"x": BATCH.target[:8], "id": IDS[:8]})


def trained(trainer, batch=BATCH, steps=2):
    variables = random_variables(trainer.module, batch.inputs)
    start = jax.device_get(init(trainer, KEY, batch, 10, variables))
    return start, *run(trainer, start, batch, steps)


@pytest.mark.parametrize(
    ("module", "path"),
    [
        (Wrapper(), "net/head"),
        (Normalising(), "inner/net/head"),
        (TwoParts(), "classifier"),
        (Linen(Wrapper(), unwrap=False), "net"),
    ],
)
def test_the_head_is_sought_inside_a_wrapped_network(module, path):
    assert "/".join(head(module, random_variables(module, X), X)) == path


def test_a_wrapped_network_adapts_as_the_bare_one_does():
    inner = random_variables(Net(), X)
    halved = BATCH._replace(source=X / 2, target=BATCH.target / 2)
    ends = []
    for module, batch, params in [
        (Net(), halved, inner["params"]),
        (Wrapper(), BATCH, {"net": inner["params"]}),
    ]:
        trainer = Trainer(module, SHOT(), SGD)
        end, _ = run(trainer, init(trainer, KEY, batch, 10, {"params": params}), batch, 2)
        ends.append(jax.tree.leaves(end.model.network))
    chex.assert_trees_all_close(*ends, atol=1e-6)
    assert changed(inner, ends[1]) == {"params/hidden/kernel", "params/hidden/bias"}


def test_a_layer_at_any_depth_is_read_and_edited():
    variables = random_variables(TwoParts(), X)
    encoder = variables["params"]["encoder"]
    layers, _ = activations(TwoParts(), variables, X, edits={"encoder/hidden": jnp.negative})
    expected = affine(encoder["head"], relu(-affine(encoder["hidden"], X)))
    np.testing.assert_allclose(layers["encoder"], expected, atol=1e-5)
    with pytest.raises(InputError, match="did you mean 'encoder/hidden'"):
        activations(TwoParts(), variables, X, edits={"encoder/hiden": jnp.negative})


def test_a_cached_prefix_stops_before_the_stage_that_holds_a_layer():
    module = Stages(mlp([7, 6], 3))
    trainer = Trainer(module, LDC(layers=("hidden2/linear",)))
    rest, _ = cache_prefix(trainer, random_variables(module, X), BATCH, visits=100)
    assert rest.module.names == ("hidden1", "hidden2", "logits")


@pytest.mark.slow
def test_layers_inside_a_transformation_are_left_alone():
    class Rematerialised(nn.Module):
        @nn.compact
        def __call__(self, x):
            return nn.Dense(3, name="head")(nn.remat(Net)(6, name="body")(x))

    start, end, _ = trained(Trainer(Rematerialised(), DDC(), SGD))
    assert "network/params/body/hidden/kernel" in changed(start.model, end.model)
    with pytest.raises(InputError, match="unknown layer 'body/hidden'"):
        trained(Trainer(Rematerialised(), DDC(layers=("body/hidden",))))


@pytest.mark.slow
@pytest.mark.parametrize("method", [WDGRL(), LDC(), SelfTraining()], ids=lambda m: type(m).__name__)
def test_dict_inputs_extra_outputs_and_any_stream_train(method):
    start, end, history = trained(Trainer(Extras(), method, SGD), DICTS)
    assert changed(start.model, end.model) and np.isfinite(history[-1]["loss"])


def test_the_head_makes_the_logits_and_not_the_extras():
    assert head(Extras(), random_variables(Extras(), DICTS.source), DICTS.source) == ("head",)


def test_a_stream_follows_the_key():
    variables = random_variables(Extras(), DICTS.source)
    logits = jax.jit(lambda key: activations(Extras(), variables, DICTS.source, key)[0]["logits"])
    np.testing.assert_array_equal(logits(KEY), logits(KEY))
    assert np.any(logits(KEY) != logits(jax.random.key(1)))


@pytest.mark.parametrize("inputs", [(X, 2 * X), {"left": X, "right": 2 * X}], ids=["tuple", "dict"])
def test_several_inputs_become_several_arguments(inputs):
    class Pair(nn.Module):
        @nn.compact
        def __call__(self, left, right):
            return {"logits": nn.Dense(3, name="head")(left - right)}

    variables = random_variables(Pair(), inputs)
    logits = activations(Pair(), variables, inputs)[0]["logits"]
    np.testing.assert_allclose(logits, affine(variables["params"]["head"], -X), atol=1e-5)


def test_the_loss_is_given_all_the_outputs_of_the_source_rows():
    def loss(outputs, labels):
        logits, extras = outputs
        assert logits.shape == (12, 3) and extras["size"].shape == ()
        return extras["side"][:, 0] ** 2

    start, end, _ = trained(Trainer(Extras(), DDC(), SGD, loss=loss), DICTS)
    moved = changed(start.model.network["params"], end.model.network["params"])
    assert "side/kernel" in moved and "head/kernel" not in moved


def test_the_module_comes_back_bound_to_its_trained_weights():
    trainer = Trainer(Wrapper(), DDC(), SGD)
    _, end, _ = trained(trainer)
    module = trainer.merge(end)
    assert isinstance(module, Wrapper)
    np.testing.assert_allclose(module(X), trainer.predict(end, X), atol=1e-6)


def test_ldc_gives_an_overridden_classification_loss_the_corrected_rows():
    class Doubled(LDC):
        def classification_loss(self, context):
            logits = context.source["logits"]
            losses = optax.softmax_cross_entropy_with_integer_labels(logits, context.labels)
            return 2 * losses.mean()

    trainer = Trainer(Net(), Doubled(weight=0.0, layers=("logits",)), SGD)
    start, end, _ = trained(trainer)
    assert "params/logits/norm2/scale" in changed(start.model.method, end.model.method)

    # Without its scale, a correction is its last bias.
    shift = np.float32([1, -2, 0.5])
    start.model.method["params"]["logits"]["norm2"]["bias"] = shift
    _, (metrics,) = run(trainer, start, BATCH, 1)
    logits = np.asarray(Net().apply(start.model.network, X)) + shift
    expected = 2 * cross_entropy(logits, BATCH.labels) + np.mean(shift**2)
    assert metrics["classification_loss"] == pytest.approx(expected, rel=1e-5)


def test_corrections_alone_switch_between_targets():
    trainer = Trainer(TwoParts(), LDC(layers=("encoder/hidden", "logits")))
    variables = random_variables(TwoParts(), X)
    state = init(trainer, KEY, BATCH, 10, variables)
    outputs = []
    for seed in (1, 2):
        own = state._replace(
            model=state.model._replace(method=random_like(state.model.method, seed))
        )
        outputs.append(corrected(TwoParts(), trainer.corrections(own), variables)(X))
        np.testing.assert_allclose(outputs[-1], trainer.predict(own, X), atol=1e-6)
    assert np.abs(outputs[0] - outputs[1]).mean() > 0.1
    with pytest.raises(InputError, match=r"jaxda\.corrected"):
        trainer.merge(state)


class OneLayer(nn.Module):
    @nn.compact
    def __call__(self, x):
        return nn.Dense(3)(x / 2)


@pytest.mark.parametrize(
    ("module", "method", "batch", "message"),
    [
        (OneLayer(), WDGRL(), BATCH, "WDGRL can reach no parameter"),
        (OneLayer(), SHOT(), BATCH, "SHOT can reach no parameter"),
        (Stages(mlp([5], 3), frozen=("hidden1",)), DDC(), BATCH, "can reach no parameter"),
        (Net(), AdaBN(), BATCH, "needs a network with BatchNorm"),
        (Net(), DDC(), BATCH._replace(target=None), "needs the batch's target"),
        (Net(), DDC(), BATCH._replace(labels=np.float32(BATCH.labels)), "don't fit logits"),
        (Net(), SourceOnly(), BATCH._replace(labels=np.float32(BATCH.labels)), "don't fit logits"),
        (Net(1), SourceOnly(), BATCH, "a logit for each class"),
        (Net(), MCC(), BATCH._replace(labels=np.eye(3)[BATCH.labels]), "must be class numbers"),
    ],
)
def test_what_would_train_in_silence_is_refused(module, method, batch, message):
    trainer = Trainer(module, method)
    with pytest.raises(InputError, match=message):
        state = jax.eval_shape(trainer.init, KEY, batch, 10, random_variables(module, X))
        jax.eval_shape(trainer.step, state, batch, KEY)


def test_a_loss_on_the_logits_needs_no_hidden_layer():
    start, end, _ = trained(Trainer(OneLayer(), MCC(), SGD))
    assert changed(start.model, end.model)


def test_ldc_refuses_a_random_network():
    with pytest.raises(InputError, match="LDC starts from a trained network"):
        Trainer(Net(), LDC()).init(KEY, BATCH, 10)


@pytest.mark.parametrize(("low", "span"), [(0, 1), (-2, 4), (0, 65535)])
def test_mean_teachers_jitter_suits_any_range(low, span):
    images = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3), np.uint8)
    images[0, 0, :2] = [[0], [255]]
    expected = low + span * jax.jit(jittered)(images, KEY) / 255
    found = jax.jit(MeanTeacher().perturb)(np.float32(low + span * (images / 255)), KEY)
    np.testing.assert_allclose(found, expected, atol=1e-5 * span)
