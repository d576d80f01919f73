"""Any optax transformation, any loss, and settings that are checked as a config's are."""

import subprocess
import sys

import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxda import Batch, InputError, Optimizer, Trainer
from jaxda.methods import (
    DANN,
    DDC,
    LDC,
    MCC,
    METHODS,
    MMD,
    SHOT,
    TCA,
    WDGRL,
    MeanTeacher,
    Method,
    SourceOnly,
)
from jaxda.methods.context import by_position
from jaxda.methods.marginal import resample
from jaxda.models.layers import Layers
from jaxda.models.mlp import mlp
from jaxda.models.stages import Stages
from tests.methods.support import KEY, blobs, changed, init, random_variables, run

BATCH = blobs()
NET = Stages(mlp([5], 3))
VARIABLES = random_variables(NET, BATCH.source)
SCHEDULE = optax.linear_schedule(0.1, 0.01, 3)


def trained(trainer, batch=BATCH, variables=VARIABLES, steps=3):
    start = jax.device_get(init(trainer, KEY, batch, 10, variables))
    return start, *run(trainer, start, batch, steps)


def plain_loop(optimizer, loss, labels, steps=3):
    """Training without jaxda."""

    def objective(params):
        return loss(NET.apply({"params": params}, BATCH.source), labels).mean()

    @jax.jit
    def step(params, state):
        value, grad = jax.value_and_grad(objective)(params)
        extra = {"value": value, "grad": grad, "value_fn": objective}
        updates, state = optax.with_extra_args_support(optimizer).update(
            grad, state, params, **extra
        )
        return optax.apply_updates(params, updates), state

    params, state = VARIABLES["params"], optimizer.init(VARIABLES["params"])
    for _ in range(steps):
        params, state = step(params, state)
    return params


OPTIMIZERS = {
    "clipped and masked": optax.chain(
        optax.clip_by_global_norm(0.1),
        optax.adamw(SCHEDULE, weight_decay=0.5, mask={"hidden1": True, "logits": False}),
    ),
    "accumulating": optax.MultiSteps(optax.lion(0.1), 2),
    "line search": optax.lbfgs(),
}


@pytest.mark.parametrize(
    "name",
    ["clipped and masked", "accumulating", pytest.param("line search", marks=pytest.mark.slow)],
)
def test_a_transformation_and_a_loss_do_what_they_do_in_a_plain_loop(name):
    labels, loss = np.int32(BATCH.source[:, :3] > 0), optax.sigmoid_binary_cross_entropy
    trainer = Trainer(NET, SourceOnly(), OPTIMIZERS[name], loss=loss)
    _, end, _ = trained(trainer, BATCH._replace(labels=labels))
    expected = plain_loop(OPTIMIZERS[name], loss, labels)
    chex.assert_trees_all_close(end.model.network["params"], expected, atol=1e-5)


def test_a_schedule_is_a_learning_rate():
    _, end, _ = trained(Trainer(NET, SourceOnly(), Optimizer(SCHEDULE, name="sgd")))
    loss = optax.softmax_cross_entropy_with_integer_labels
    expected = plain_loop(optax.sgd(SCHEDULE, 0.9), loss, BATCH.labels)
    chex.assert_trees_all_close(end.model.network["params"], expected, atol=1e-6)


def test_weight_decay_spares_what_the_method_freezes():
    start, end, _ = trained(Trainer(NET, SHOT(), optax.adamw(0.1, weight_decay=0.5)))
    moved = changed(start.model.network["params"], end.model.network["params"])
    assert moved == {"hidden1/linear/kernel", "hidden1/linear/bias"}


def test_a_methods_own_parameters_train_too():
    start, end, _ = trained(Trainer(NET, DANN(discriminator_steps=0), optax.sgd(0.1)))
    assert len(changed(start.model, end.model)) == len(jax.tree.leaves(start.model))


def test_the_critic_takes_its_own_transformation():
    halving = optax.chain(optax.set_to_zero(), optax.add_decayed_weights(-0.5))
    trainer = Trainer(NET, WDGRL(critic_steps=2), optax.sgd(0.1), adversary_optimizer=halving)
    start, end, _ = trained(trainer, steps=1)
    expected = jax.tree.map(lambda param: param / 4, start.adversary.params)
    chex.assert_trees_all_close(end.adversary.params, expected)


class Segmenter(nn.Module):
    @nn.compact
    def __call__(self, x, train=False):
        coarse = nn.Dense(4, name="coarse")(x[:, ::2, ::2])
        fine = nn.Dense(4, name="fine")(x) + coarse.repeat(2, axis=1).repeat(2, axis=2)
        return nn.Dense(3, name="head")(nn.relu(fine))


PIXELS = jax.tree.map(lambda x: x.reshape(3, 4, 4, *x.shape[1:]), blobs(rows=48))


def test_a_rows_weight_covers_all_its_elements():
    variables = random_variables(Segmenter(), PIXELS.source)
    batch = PIXELS._replace(weights=np.float32([3, 0, 0]))
    _, _, (metrics,) = trained(Trainer(Segmenter(), SourceOnly()), batch, variables, 1)
    logits = Segmenter().apply(variables, batch.source[:1])
    expected = optax.softmax_cross_entropy_with_integer_labels(logits, batch.labels[:1]).mean()
    assert metrics["loss"] == pytest.approx(float(expected), rel=1e-5)


def test_sampled_positions_agree_across_resolutions():
    places = np.stack(np.indices((3, 8, 6)), axis=-1)
    layers = Layers(logits=places, coarse=places[:, ::2, ::2], pooled=places[:, 0, 0])
    rows = by_position(layers, 0)
    np.testing.assert_array_equal(rows["coarse"][:, 1:], rows["logits"][:, 1:] // 2 * 2)
    np.testing.assert_array_equal(rows["pooled"][:, 0], rows["logits"][:, 0])
    assert len(np.unique(rows["logits"], axis=0)) > 100
    assert np.any(by_position(layers, 1)["logits"] != rows["logits"])


GRADIENT = [name for name, kind in METHODS.items() if issubclass(kind, Method)]


@pytest.mark.slow
@pytest.mark.parametrize("name", [x for x in GRADIENT if x not in ("adabn", "mean_teacher")])
def test_every_method_trains_pixel_by_pixel(name):
    method = METHODS[name]().for_network(Segmenter())
    trainer = Trainer(
        Segmenter(), method.replace(layers=("coarse", *method.layers)), optax.sgd(0.1)
    )
    start, end, history = trained(trainer, PIXELS, random_variables(Segmenter(), PIXELS.source))
    assert changed(start.model, end.model)
    chex.assert_tree_all_finite((end, history))


def test_mean_teacher_refuses_to_compare_pixels_that_it_has_moved():
    with pytest.raises(InputError, match="can't compare their pixels"):
        jax.eval_shape(Trainer(Segmenter(), MeanTeacher()).init, KEY, PIXELS, 10)


def test_an_ignored_label_is_never_resampled():
    labels = jnp.array([0, 255, 1, -1, 0, 255, 1, 0])
    drawn = labels[jax.jit(resample)(labels, jnp.array([0.25, 0.75]), KEY)]
    assert np.bincount(drawn).tolist() == [2, 6]


@pytest.mark.slow
def test_grains_batches_feed_the_step():
    grain = pytest.importorskip("grain")
    rows = [{"x": x, "y": int(y)} for x, y in zip(BATCH.source, BATCH.labels, strict=True)]
    source = grain.MapDataset.source(rows).repeat(3).batch(12)
    target = grain.MapDataset.source(list(BATCH.target)).repeat(3).batch(12)
    trainer = Trainer(NET, DDC(), optax.sgd(0.1))
    state, expected, _ = trained(trainer)
    for labelled, unlabelled in zip(source, target, strict=True):
        state, _ = run(trainer, state, Batch(labelled["x"], labelled["y"], unlabelled), 1)
    chex.assert_trees_all_equal(state, expected)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Optimizer(name="lion"), "Optimizer.name = 'lion'"),
        (lambda: Optimizer(name="AdamW"), "must be 'adam' or 'adamw'"),
        (lambda: Optimizer(schedule="linear"), "Optimizer.schedule = 'linear'"),
        (lambda: Optimizer(-0.1), "learning_rate = -0.1: it must be at least 0"),
        (lambda: Optimizer(clip=-1), "it must be above 0"),
        (lambda: LDC(distance="Wasserstein"), "must be 'mmd' or 'wasserstein'"),
        (lambda: WDGRL(weight=float("nan")), "it must be finite"),
        (lambda: WDGRL(weight="high"), "it must be a number"),
        (lambda: WDGRL().replace(critic_steps=2.5), "it must be a whole number"),
        (lambda: WDGRL(layers=()), "at least 1 item"),
        (lambda: WDGRL(adabn="no"), "True or False"),
        (lambda: MCC(temperature=0), "it must be above 0"),
        (lambda: MMD(bandwidths=(1.0, -1.0)), "it must be above 0"),
        (lambda: MMD(bandwidths="mean"), "must be 'median'"),
        (lambda: TCA(dimensions=0), "it must be above 0"),
        (lambda: Trainer(NET, "wdgrl"), "takes a gradient method"),
        (lambda: Trainer(NET, TCA()), "takes a gradient method"),
        (lambda: Trainer(NET, WDGRL(), optax.adam), "or an optax transformation"),
        (lambda: Trainer(NET, WDGRL(), precision="bf16"), "Trainer.precision = 'bf16'"),
        (lambda: Trainer(NET, WDGRL(), loss="mse"), "loss is a function"),
    ],
)
def test_a_mistake_in_an_object_is_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_layers_may_be_a_list_or_one_name():
    assert WDGRL(layers=["body"]) == WDGRL(layers="body") == WDGRL(layers=("body",))


def test_jax_may_rebuild_an_object_with_any_leaves():
    axes = jax.tree.map(lambda _: 0, Trainer(NET, MCC()))
    assert axes.method.temperature == 0


@pytest.mark.slow
def test_the_core_imports_nothing_but_the_jax_stack():
    program = """
import sys, chex, flax.linen, jax, numpy, optax
before = set(sys.modules)
import jaxda
jaxda.losses, jaxda.methods, jaxda.Trainer, jaxda.Optimizer, jaxda.corrected
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    imported = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert set(imported) - {"jax", "flax", "optax", "chex", "numpy"} == {"jaxda"}
