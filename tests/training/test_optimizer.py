import jax
import numpy as np
import optax
import pytest

from jaxda.training.optimizer import SCHEDULES, Optimizer
from tests.methods.support import random_like

GROUPS = {"kernel": "extractor", "bias": "extractor", "old": "pretrained", "fixed": "frozen"}
SHAPES = {name: np.empty(2 if name == "bias" else (2, 2)) for name in GROUPS}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("constant", [1, 1, 1, 1, 1]),
        ("cosine", [1, 0.669369, 0.654508, 0.095492, 0]),
        ("inverse", [1, 4.9**-0.75, 5**-0.75, 9**-0.75, 11**-0.75]),
        ("steps", [1, 1, 0.1, 0.01, 0.01]),
    ],
)
def test_schedules(name, expected):
    factors = jax.jit(SCHEDULES[name])(np.float32([0, 0.39, 0.4, 0.8, 1]))
    np.testing.assert_allclose(factors, expected, atol=1e-6)


def descend(name, weights, gradients, rates, decay, beta=0.7):
    m = v = 0
    for t, (gradient, rate) in enumerate(zip(gradients, rates, strict=True), start=1):
        g = gradient + decay * weights
        m, v = beta * m + g, 0.999 * v + 0.001 * g**2
        adam = (1 - beta) * m / (1 - beta**t) / np.sqrt(v / (1 - 0.999**t))
        weights = weights - rate * {"sgd": m, "nesterov": g + beta * m, "adam": adam}[name]
    return weights


@pytest.mark.parametrize("name", ["adam", "sgd", "nesterov"])
def test_each_group_follows_its_own_rule(name):
    optimizer = Optimizer(0.1, 0.5, momentum=0.7, pretrained_rate=0.2, name=name, schedule="steps")
    start, *gradients = (random_like(SHAPES, seed) for seed in range(4))

    @jax.jit
    def update(optimizer, params, state, gradient, progress):
        updates, state = optimizer.build(GROUPS, progress).update(gradient, state, params)
        return optax.apply_updates(params, updates), state

    params, state = start, jax.jit(lambda: optimizer.build(GROUPS, 0.0).init(start))()
    for gradient, progress in zip(gradients, [0.0, 0.2, 0.5], strict=True):
        params, state = update(optimizer, params, state, gradient, progress)

    rates = np.array([0.1, 0.1, 0.01])
    for leaf, factor, decay in [("kernel", 1, 0.5), ("bias", 1, 0), ("old", 0.2, 0.5)]:
        expected = descend(name, start[leaf], [g[leaf] for g in gradients], factor * rates, decay)
        np.testing.assert_allclose(params[leaf], expected, atol=1e-5)
    np.testing.assert_array_equal(params["fixed"], start["fixed"])
    assert not jax.tree.leaves(state.inner_states["frozen"])
