"""The methods that go by the target's predicted classes, against their formulas."""

import chex
import jax
import numpy as np
import pytest
from scipy.special import softmax

from jaxda.methods import CORAL, DANN, DDC, MDD, RTN, ConditionalMMD, MeanTeacher
from jaxda.methods.marginal import resample
from jaxda.models.layers import Layers
from jaxda.models.network import Network
from jaxda.training.optimizer import Optimizer
from jaxda.training.trainer import Trainer
from tests.losses import reference
from tests.methods.support import KEY, blobs, init, run
from tests.methods.test_objectives import LABELS, RAMP, SOURCE, TARGET, context_for


@pytest.mark.parametrize("seed", range(3))
def test_resampling_gives_each_class_that_is_there_its_share(seed):
    labels = np.random.default_rng(seed).permutation(np.repeat([0, 1, 3], [30, 6, 4]))
    rows = resample(labels, np.float32([0.1, 0.3, 0.2, 0.4]), jax.random.key(seed))
    np.testing.assert_allclose(np.bincount(labels[rows]), [5, 15, 0, 20], atol=1)


def test_weighted_by_class_a_shift_in_the_shares_alone_is_no_distance():
    source, target = (
        Layers(features=np.eye(3)[y], logits=50 * np.eye(3)[y]) for y in (LABELS, [0] * 5 + [1])
    )
    context = context_for(DDC(), source=source, target=target, labels=jax.numpy.array(LABELS))
    whole = DDC(class_weighted=False).adaptation_loss(context)
    assert whole == pytest.approx((3**2 + 1 + 2**2) / 36)
    assert DDC(class_weighted=True).adaptation_loss(context) == pytest.approx(0, abs=1e-6)
    assert DDC(class_weighted="even").adaptation_loss(context) == pytest.approx(whole)


def test_relative_coral():
    ours, theirs = (np.cov(x["features"].T) for x in (SOURCE, TARGET))
    expected = np.sum((ours - theirs) ** 2) / (np.sum(ours**2) + np.sum(theirs**2))
    gap = SOURCE["features"].mean(axis=0) - TARGET["features"].mean(axis=0)
    expected += 3 * gap @ gap / np.trace(ours + theirs)
    method = CORAL(relative=True, mean_weight=3.0, class_weighted=False)
    assert method.adaptation_loss(context_for(method)) == pytest.approx(expected, rel=1e-4)


def test_a_discriminator_with_steps_of_its_own_learns_while_the_network_stands_still():
    module = Network(name="mlp", hidden=(4,)).build(3)
    trainer = Trainer(module, DANN(discriminator_steps=5), Optimizer(0.0))
    _, history = run(trainer, init(trainer, KEY, blobs(), 40), blobs(), 40)
    assert history[-1]["adaptation_loss"] < history[0]["adaptation_loss"] - 0.02


def test_diverse_rtn_rewards_the_entropy_of_the_mean_prediction():
    method = RTN(entropy_weight=0.1)
    plain, diverse = (method.replace(diverse=x).loss(context_for(method))[0] for x in (False, True))
    mean = softmax(TARGET["logits"], axis=1).mean(axis=0)
    assert plain - diverse == pytest.approx(0.1 * RAMP * -(mean @ np.log(mean)), rel=1e-3)


def test_conditional_mmd():
    source, target, predicted = SOURCE["features"], TARGET["features"], TARGET["logits"].argmax(1)
    points = np.vstack([source, target])
    squares = ((points[:, None] - points) ** 2).sum(axis=2)
    kernel, terms = np.exp(-squares / np.median(squares[np.triu_indices(12, 1)])), []
    for label in set(predicted):
        ours, theirs = label == LABELS, predicted == label
        weights = np.r_[ours / ours.sum(), theirs / -theirs.sum()]
        terms.append(weights @ kernel @ weights)
    found = ConditionalMMD().adaptation_loss(context_for(ConditionalMMD()))
    assert found == pytest.approx(RAMP * np.mean(terms), rel=1e-4)


def test_mdd_and_its_reversed_gradient():
    method = MDD(weight=0.5, rival_width=4)
    context = context_for(method)
    rival = context.adversary["features"]["params"]

    def belief(layers):
        hidden = reference.relu(reference.affine(rival["hidden"]["linear"], layers["features"]))
        p = softmax(reference.affine(rival["logits"], hidden), axis=1)
        return p[np.arange(6), layers["logits"].argmax(axis=1)]

    def expected(target):
        return -4 * np.log(belief(SOURCE)).mean() - np.log(1 - belief(target)).mean()

    value, gradient = jax.value_and_grad(
        lambda target: method.adaptation_loss(context._replace(target=target))
    )(Layers(TARGET))
    slope = (expected(TARGET | {"features": TARGET["features"] + 1e-6}) - expected(TARGET)) / 1e-6
    assert value == pytest.approx(expected(TARGET), rel=1e-4)
    assert gradient["features"].sum() == pytest.approx(-0.5 * RAMP * slope, rel=1e-2)


def test_the_mean_teachers_loss():
    method = MeanTeacher(threshold=0.55, balance=0.2)
    target = Layers({"teacher/logits": SOURCE["logits"], "perturbed/logits": TARGET["logits"]})
    teacher, student = (softmax(x, axis=1) for x in target.values())
    sure = teacher.max(axis=1) >= 0.55
    expected = ((student - teacher)[sure] ** 2).sum() / 6
    expected -= 0.2 * sure.mean() * np.log(student.mean(axis=0)).mean()
    found = method.adaptation_loss(context_for(method, target=target))
    assert 0 < sure.sum() < 6 and found == pytest.approx(RAMP * expected, rel=1e-4)


def test_the_teacher_is_the_average_of_the_students_weights():
    module = Network(name="mlp", hidden=(4,)).build(3)
    trainer = Trainer(module, MeanTeacher(decay=0.75), Optimizer(0.1))
    start = init(trainer, KEY, blobs(), 10)
    one, two = (run(trainer, start, blobs(), steps)[0].model for steps in (40, 41))
    students = one.method["teacher"], one.network["params"]
    expected = jax.tree.map(lambda old, new: 0.75 * old + 0.25 * new, *students)
    chex.assert_trees_all_close(two.method["teacher"], expected, atol=1e-6)
