import chex
import flax.linen as nn
import jax
import numpy as np
import pytest
from scipy import special
from scipy.spatial.distance import cdist

from jaxda.methods import LDC, Context, SourceOnly
from jaxda.models.mlp import mlp
from jaxda.models.stages import Stages, stage
from jaxda.training.optimizer import Optimizer
from jaxda.training.prefix import cache_prefix
from jaxda.training.trainer import Trainer
from tests.losses import reference
from tests.methods import support
from tests.methods.support import KEY, changed, init, random_like, run


class Stem(nn.Module):
    """Has statistics and dropout, and reports each gradient that is taken through it."""

    @nn.compact
    def __call__(self, x, train):
        x = nn.BatchNorm(not train, name="norm")(x)
        return watched(nn.Dropout(0.5, deterministic=not train)(x))


BACKWARD_PASSES = []
watched = jax.custom_vjp(lambda x: x)
watched.defvjp(lambda x: (x, None), lambda _, g: BACKWARD_PASSES.append(1) or (g,))

LAYERS = ("hidden1", "hidden2", "logits")
BATCH = support.blobs(spread=1.0)
MODULE = Stages((stage("stem", Stem), *mlp([6, 5], 3)))
VARIABLES = support.random_variables(MODULE, BATCH.source, seed=3)
TRAINER = Trainer(
    MODULE,
    LDC(0.8, LAYERS, alpha=0.4, beta=1.5, pseudo_label_steps=50, soft_labels=False),
    Optimizer(0.02, weight_decay=0.1, name="sgd"),
)
predict = jax.jit(Trainer.predict, static_argnums=3)


@pytest.fixture(scope="module")
def start():
    return jax.device_get(init(TRAINER, KEY, BATCH, 100, VARIABLES))


@pytest.fixture(scope="module")
def midway(start):
    """A state whose corrections are far from zero."""
    return start._replace(model=start.model._replace(method=random_like(start.model.method)))


def normalise(params, x, statistics=None):
    mean, var = (statistics["mean"], statistics["var"]) if statistics else (x.mean(0), x.var(0))
    return (x - mean) / np.sqrt(var + 1e-5) * params["scale"] + params["bias"]


def correction(params, h, statistics):
    h = normalise(params["norm1"], h @ params["weights1"]["kernel"], statistics.get("norm1"))
    h = reference.relu(h) @ params["weights2"]["kernel"]
    return normalise(params["norm2"], h, statistics.get("norm2"))


def forward(x, corrections=None, statistics=None):
    params, layers, deltas = VARIABLES["params"], {}, {}
    h = normalise(params["stem"]["norm"], np.float64(x), VARIABLES["batch_stats"]["stem"]["norm"])
    for name in LAYERS:
        if name == "logits":
            h = reference.affine(params[name], h)
        else:
            h = reference.relu(reference.affine(params[name]["linear"], h))
        deltas[name] = (
            correction(corrections[name], h, (statistics or {}).get(name, {})) if corrections else 0
        )
        h = layers[name] = h + deltas[name]
    return layers, deltas


def objective(corrections, early):
    """Eq. 11's regulariser, and the sum in Eq. 12."""
    n = len(BATCH.labels)
    source, _ = forward(BATCH.source)
    both, deltas = forward(np.concatenate([BATCH.source, BATCH.target]), corrections)
    regulariser = reference.cross_entropy(both["logits"][:n], BATCH.labels)
    regulariser += sum(np.mean([d @ d / d.size for d in deltas[name][:n]]) for name in LAYERS)
    pseudo = (forward(BATCH.target)[0]["logits"] if early else both["logits"][n:]).argmax(axis=1)
    distance = 0
    for name, alpha, beta in zip(LAYERS, [1, 0.4, 0.4], [0, 1.5, 1.5], strict=True):
        pair = source[name], both[name][n:]
        width = reference.median_bandwidth(*pair)
        distance += alpha * reference.mmd2(*pair, width)
        distance += beta * reference.class_conditional_mmd2(*pair, BATCH.labels, pseudo, width)
    return regulariser, distance


@pytest.mark.parametrize(("step", "early"), [(0, True), (49, True), (50, False)])
def test_the_loss_is_eq_12_and_pseudo_labels_switch_after_50_steps(midway, step, early):
    corrections = midway.model.method["params"]
    regulariser, distance = objective(corrections, early)
    assert abs(distance - objective(corrections, not early)[1]) > 0.01
    _, (metrics,) = run(TRAINER, midway._replace(step=np.int32(step)), BATCH, 1)
    assert metrics["classification_loss"] == pytest.approx(regulariser, rel=1e-4)
    assert metrics["adaptation_loss"] == pytest.approx(distance, rel=1e-4)
    assert metrics["loss"] == pytest.approx(regulariser + 0.8 * distance, rel=1e-4)


def test_soft_labels_weigh_each_row_by_its_probabilities_and_pass_no_gradient():
    random = np.random.default_rng(0)
    source, target = random.normal(size=(2, 9, 4)).astype(np.float32)
    labels, logits = np.arange(9) % 3, np.float32(random.normal(size=(9, 3)) - [0, 0, 3])
    p, width = special.softmax(logits, axis=1), reference.median_bandwidth(source, target)
    terms, presence = [], np.minimum(p.sum(axis=0), 1)
    for label in range(3):
        rows = np.concatenate([source[labels == label], target])
        weights = np.concatenate([np.full(3, 1 / 3), -p[:, label] / p[:, label].sum()])
        terms.append(weights @ np.exp(-cdist(rows, rows, "sqeuclidean") / width) @ weights)
    assert presence.min() < 0.9

    def loss(logits):
        sides = {"h": source, "logits": logits}, {"h": target, "logits": logits}
        context = Context(*sides, labels, None, {}, None, 0, 0.0, KEY)
        return LDC(layers=("h",), alpha=0.0).adaptation_loss(context)

    value, gradient = jax.jit(jax.value_and_grad(loss))(logits)
    assert value == pytest.approx(np.average(terms, weights=presence), rel=1e-4)
    assert not gradient.any()


def test_a_narrow_layer_gets_a_wider_correction():
    trainer = TRAINER.replace(method=LDC(layers=("hidden1", "logits"), min_width=4))
    state, _ = run(trainer, init(trainer, KEY, BATCH, 10, VARIABLES), BATCH, 1)
    kernels = {
        x: own["weights1"]["kernel"].shape for x, own in state.model.method["params"].items()
    }
    assert kernels == {"hidden1": (6, 6), "logits": (3, 4)}


def test_corrections_learn_and_the_network_and_its_statistics_stay(start):
    end, history = run(TRAINER, start, BATCH, 30)
    chex.assert_trees_all_equal(end.model.network, VARIABLES)
    assert len(changed(start.model, end.model)) == len(jax.tree.leaves(start.model.method))
    assert history[-1]["loss"] < history[0]["loss"]


def test_starts_as_the_source_network(start):
    expected = forward(BATCH.target)[0]["logits"]
    np.testing.assert_allclose(predict(TRAINER, start, BATCH.target, "target"), expected, atol=1e-5)


@pytest.mark.parametrize("domain", ["source", "target"])
def test_prediction_corrects_the_target_alone_by_running_statistics(midway, domain):
    own = midway.model.method
    corrections = (own["params"], own["batch_stats"]) if domain == "target" else ()
    expected = forward(BATCH.target, *corrections)[0]["logits"]
    np.testing.assert_allclose(predict(TRAINER, midway, BATCH.target, domain), expected, atol=1e-4)


@pytest.mark.parametrize(("method", "passes"), [(LDC(layers=("hidden1",)), 0), (SourceOnly(), 1)])
def test_no_gradient_is_computed_below_the_first_correction(method, passes):
    trainer = TRAINER.replace(method=method)
    state = jax.eval_shape(trainer.init, KEY, BATCH, 1, VARIABLES)
    BACKWARD_PASSES.clear()
    jax.eval_shape(trainer.step, state, BATCH, KEY)
    assert len(BACKWARD_PASSES) == passes


def test_a_cached_prefix_changes_nothing(midway):
    trainer, batch = cache_prefix(TRAINER, VARIABLES, BATCH, visits=1000)
    assert trainer.module.names == LAYERS and batch.source.shape == (12, 6)
    cached, whole = run(trainer, midway, batch, 3), run(TRAINER, midway, BATCH, 3)
    chex.assert_trees_all_close(cached, whole, rtol=1e-4, atol=1e-5)
