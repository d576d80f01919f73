"""Each method's loss on given activations, against its formula."""

import jax
import numpy as np
import pytest

from jaxda.methods import CORAL, DAN, DANN, DDC, MMD, RTN, WDGRL, Context, SourceOnly
from jaxda.models.layers import Layers
from tests.losses import reference
from tests.methods.support import KEY, random_like

RANDOM = np.random.default_rng(0)
SHAPES = {"maps": (6, 2, 2, 1), "features": (6, 3), "logits": (6, 3)}
SOURCE, TARGET = ({n: RANDOM.normal(mean, 1, SHAPES[n]) for n in SHAPES} for mean in (0, 0.5))
LABELS = np.array([0, 1, 2, 2, 1, 0])
CLASSIFICATION = reference.cross_entropy(SOURCE["logits"], LABELS)
PROGRESS = 0.2
RAMP = 2 / (1 + np.exp(-10 * PROGRESS)) - 1
TWO = ("maps", "features")
VARIANCES = np.array([1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 1, 5, 10, 15, 20, 25, 30, 35, 100])
VARIANCES = np.append(VARIANCES, [1e3, 1e4, 1e5, 1e6])


def context_for(method, **changes):
    context = Context(
        source=Layers(SOURCE),
        target=Layers(TARGET),
        labels=LABELS,
        weights=None,
        variables=random_like(jax.eval_shape(method.init_variables, KEY, Layers(SOURCE))),
        adversary=None,
        step=0,
        progress=PROGRESS,
        key=KEY,
    )._replace(**changes)
    if not method.adversary_steps:
        return context
    return context._replace(adversary=random_like(jax.eval_shape(method.init_adversary, context)))


def evaluate(method, context):
    """The loss, and its gradients by the target's activations and the method's variables."""

    def loss(target, variables):
        return method.loss(context._replace(target=target, variables=variables))[0]

    return jax.jit(jax.value_and_grad(loss, (0, 1)))(context.target, context.variables)


def assert_gradients(found, loss, sign=1):
    for name, values in TARGET.items():
        expected = reference.gradient(lambda x, name=name: loss(TARGET | {name: x}), values)
        np.testing.assert_allclose(found[name], sign * expected, rtol=1e-3, atol=1e-5)


def median_mmd2(source, target):
    return reference.unbiased_mmd2(source, target, reference.median_bandwidth(source, target))


def dan_mmd2(source, target):
    mean = np.mean(reference.pooled_distances(source, target))
    return reference.linear_mmd2(source, target, mean * 2.0 ** np.arange(-2, 3))


@pytest.mark.parametrize(
    ("method", "distance"),
    [
        (CORAL(3.0, TWO, relative=False, mean_weight=0.0), reference.coral),
        (DDC(0.3, TWO), reference.mean_discrepancy),
        (MMD(0.3, TWO), lambda source, target: reference.mmd2(source, target, 2 * VARIANCES)),
        (MMD(0.3, bandwidths="median", estimator="unbiased"), median_mmd2),
        (DAN(0.3, ("maps", "logits"), estimator="linear"), dan_mmd2),
    ],
    ids=["coral", "ddc", "mmd", "mmd-median", "dan"],
)
def test_a_weighted_distance_is_summed_over_the_layers(method, distance):
    method = method.replace(class_weighted=False)

    def loss(target):
        distances = [distance(SOURCE[name], target[name]) for name in method.layers]
        return CLASSIFICATION + method.weight * sum(distances)

    value, (gradients, _) = evaluate(method, context_for(method))
    assert value == pytest.approx(loss(TARGET), rel=1e-5)
    assert_gradients(gradients, loss)


@pytest.mark.parametrize(
    "method", [WDGRL(0.3, TWO), MMD(0.3, TWO, distance="wasserstein")], ids=["wdgrl", "mmd"]
)
def test_each_layers_critic_gives_its_distance_with_no_penalty(method):
    method = method.replace(class_weighted=False)
    context = context_for(method)

    def loss(target):
        critics = {name: context.adversary[name]["params"] for name in TWO}
        estimates = [reference.wasserstein_estimate(critics[n], SOURCE[n], target[n]) for n in TWO]
        return CLASSIFICATION + 0.3 * sum(estimates)

    value, (gradients, _) = evaluate(method, context)
    assert value == pytest.approx(loss(TARGET), rel=1e-5)
    assert_gradients(gradients, loss)


@pytest.mark.parametrize(("ramp", "factor"), [(False, 1), (True, RAMP)])
def test_dann_reverses_and_scales_only_the_extractors_gradient(ramp, factor):
    method = DANN(0.3, TWO, discriminator_width=4, ramp=ramp, discriminator_steps=0)
    context = context_for(method)
    discriminators = context.variables["params"]

    def loss(target, shift=0):
        wrong = [
            sign * (reference.scorer(discriminators[name], layers[name]) + shift)
            for name in TWO
            for sign, layers in [(-1, SOURCE), (1, target)]
        ]
        return CLASSIFICATION + len(TWO) * np.mean(np.log(1 + np.exp(wrong)))

    value, (gradients, own) = evaluate(method, context)
    assert value == pytest.approx(loss(TARGET), rel=1e-5)
    assert_gradients(gradients, loss, sign=-0.3 * factor)
    by_bias = sum(np.asarray(own["params"][name]["score"]["bias"]) for name in TWO)
    np.testing.assert_allclose(
        by_bias, reference.gradient(lambda b: loss(TARGET, b), 0 * by_bias), 1e-4
    )


def test_rtn():
    method = RTN(0.4, entropy_weight=0.2, estimator="linear", diverse=False, class_weighted=False)
    context = context_for(method)
    first, second = context.variables["params"].values()
    residual = reference.affine(second, reference.relu(reference.affine(first, SOURCE["logits"])))

    def fused(layers):
        predictions = np.exp(reference.log_softmax(layers["logits"]))
        return np.einsum("ni,nj->nij", layers["features"], predictions)

    def loss(target):
        log_p = reference.log_softmax(target["logits"])
        entropy = -np.mean(np.sum(np.exp(log_p) * log_p, axis=1))
        classification = reference.cross_entropy(SOURCE["logits"] + 0.1 * residual, LABELS)
        return classification + 0.4 * dan_mmd2(fused(SOURCE), fused(target)) + 0.2 * RAMP * entropy

    value, (gradients, _) = evaluate(method, context)
    assert value == pytest.approx(loss(TARGET), rel=1e-5)
    assert_gradients(gradients, loss)


def test_row_weights_scale_the_classification_loss():
    context = context_for(SourceOnly(), weights=np.array([3.0, 0, 0, 0, 0, 3]))
    expected = reference.cross_entropy(SOURCE["logits"][[0, 5]], LABELS[[0, 5]])
    assert evaluate(SourceOnly(), context)[0] == pytest.approx(expected, rel=1e-5)
