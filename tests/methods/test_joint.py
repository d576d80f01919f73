"""The methods that align features and predictions jointly: their formulas, and their gain."""

import jax
import numpy as np
import pytest
from scipy import ndimage, optimize
from scipy.spatial.distance import pdist
from sklearn.datasets import load_digits

from jaxda.methods import JAN, DeepJDOT, SourceOnly
from jaxda.methods.base import Batch
from jaxda.models.layers import Layers
from jaxda.models.network import Network
from jaxda.training.optimizer import Optimizer
from jaxda.training.trainer import Trainer
from tests.losses import reference
from tests.methods.support import KEY
from tests.methods.test_objectives import (
    CLASSIFICATION,
    LABELS,
    RAMP,
    SOURCE,
    TARGET,
    assert_gradients,
    context_for,
    evaluate,
)


def assert_objective(method, adaptation):
    def loss(target):
        return CLASSIFICATION + method.weight * RAMP * adaptation(target)

    value, (gradients, _) = evaluate(method, context_for(method))
    assert value == pytest.approx(loss(TARGET), rel=1e-4)
    assert_gradients(gradients, loss)


def test_jan():
    def joint(layers):
        return [layers["features"], np.exp(reference.log_softmax(layers["logits"]))]

    pooled = map(np.vstack, zip(joint(SOURCE), joint(TARGET), strict=True))
    hidden, last = (pdist(x, "sqeuclidean").mean() for x in pooled)
    bandwidths = hidden * 2.0 ** np.arange(-2, 3), [last]
    method = JAN(weight=0.7, class_weighted=False)
    assert_objective(method, lambda t: reference.joint_mmd2(joint(SOURCE), joint(t), bandwidths))


def test_deepjdot_with_a_small_epsilon_is_the_cost_of_the_best_matching():
    def costs(target):
        distances = np.sum((SOURCE["features"][:, None] - target["features"]) ** 2, axis=2)
        cross_entropies = -np.eye(3)[LABELS] @ reference.log_softmax(target["logits"]).T
        return distances / distances.mean() + 0.4 * cross_entropies

    matching = optimize.linear_sum_assignment(costs(TARGET))
    method = DeepJDOT(weight=0.7, label_weight=0.4, epsilon=1e-4, class_weighted=False)
    assert_objective(method, lambda target: costs(target)[matching].mean())


def test_weighted_by_class_deepjdot_sees_no_cost_in_other_priors():
    source, target = (
        Layers(features=np.eye(3)[y], logits=50 * np.eye(3)[y]) for y in (LABELS, [0] * 5 + [1])
    )
    context = context_for(DeepJDOT(), source=source, target=target)
    loss = jax.jit(DeepJDOT.adaptation_loss)
    assert loss(DeepJDOT(), context) < 0.01 * loss(DeepJDOT(class_weighted=False), context)


def target_accuracy(method):
    """On scikit-learn's digits, of which the target's half are rotated by 30°."""
    images, labels = load_digits(return_X_y=True)
    images = np.float32(images / 16).reshape(-1, 8, 8)
    source = images[:900].reshape(-1, 64)
    target = ndimage.rotate(images[900:], 30, (1, 2), reshape=False, order=1).reshape(-1, 64)
    rows = np.random.default_rng(0).integers(len(target), size=(600, 64))
    batches = Batch(source[rows], np.int32(labels)[rows], target[rows])
    trainer = Trainer(Network(name="mlp", hidden=(64,)).build(10), method, Optimizer(3e-3))

    @jax.jit
    def train(batches):
        state = trainer.init(KEY, jax.tree.map(lambda x: x[0], batches), len(rows))
        state, _ = jax.lax.scan(lambda s, batch: trainer.step(s, batch, KEY), state, batches)
        return trainer.predict(state, target)

    return np.mean(np.argmax(train(batches), axis=1) == labels[900:])


def test_the_defaults_gain_over_source_only():
    control = target_accuracy(SourceOnly())
    assert target_accuracy(JAN()) > control + 0.05
    assert target_accuracy(DeepJDOT()) > control + 0.05
