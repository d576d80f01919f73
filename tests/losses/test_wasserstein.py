import functools

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import stats

from jaxda import losses
from jaxda.losses.adversarial import relu_critic_loss
from jaxda.models.mlp import Scorer
from tests.losses import reference

KEY = jax.random.key(0)
RANDOM = np.random.default_rng(0)


def smooth(weights, x, xp=jnp):
    return xp.tanh(x @ weights).sum(axis=1)


def smooth_terms(weights, source, target, fractions):
    """The estimate and the penalty of the `smooth` critic, from its analytic slope."""
    ends = [(source[i % len(source)], target[i % len(target)]) for i in range(len(fractions))]
    between = [u * s + (1 - u) * t for u, (s, t) in zip(fractions, ends, strict=True)]
    slopes = [weights @ (1 - np.tanh(x @ weights) ** 2) for x in [*source, *target, *between]]
    estimate = smooth(weights, source, np).mean() - smooth(weights, target, np).mean()
    return estimate, np.mean([(np.sqrt(slope @ slope) - 1) ** 2 for slope in slopes])


@pytest.mark.parametrize(("n", "m"), [(64, 128), (5, 3)])
def test_values_and_gradients_for_each_of_several_critics(n, m):
    critics, source, target = (RANDOM.normal(size=shape) for shape in [(2, 3, 4), (n, 3), (m, 3)])
    fractions = np.float64(jax.random.uniform(KEY, (max(n, m), 1)))

    def loss(weights, source):
        critic = functools.partial(smooth, weights)
        estimate = losses.wasserstein_estimate(critic, source, target)
        penalty = losses.gradient_penalty(critic, source, target, KEY)
        return losses.critic_loss(critic, source, target, KEY, 7.0), (estimate, penalty)

    def expected(weights, source):
        estimate, penalty = smooth_terms(weights, source, target, fractions)
        return 7 * penalty - estimate

    mapped = jax.jit(jax.vmap(jax.value_and_grad(loss, (0, 1), has_aux=True), (0, None)))
    (values, terms), (by_weights, by_source) = jax.device_get(mapped(critics, source))
    close = functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-5)
    close(values, [expected(weights, source) for weights in critics])
    close(np.transpose(terms), [smooth_terms(w, source, target, fractions) for w in critics])
    close(by_weights[1], reference.gradient(lambda w: expected(w, source), critics[1]))
    close(by_source[1], reference.gradient(lambda x: expected(critics[1], x), source))


@pytest.mark.parametrize("shapes", [[(8, 5), (8, 5)], [(3, 2, 4), (7, 2, 4)], [(8, 20)] * 2])
@pytest.mark.parametrize("offset", [0, -100], ids=["some active", "none active"])
def test_the_relu_critics_closed_form_equals_the_general_loss(shapes, offset):
    source, target = (np.float32(RANDOM.normal(size=shape)) for shape in shapes)
    variables = Scorer(6).init(KEY, source)
    variables["params"]["hidden"]["linear"]["bias"] += offset

    def plain(variables):
        critic = functools.partial(Scorer(6).apply, variables)
        return losses.critic_loss(critic, source, target, KEY, 7.0)

    def tuned(variables):
        return relu_critic_loss(Scorer.weights(variables), source, target, KEY, 7.0)

    results = (jax.jit(jax.value_and_grad(loss))(variables) for loss in (plain, tuned))
    chex.assert_trees_all_close(*results, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("norm", [0, 1, 3])
def test_a_linear_critic_on_feature_maps_is_penalised_by_its_whole_norm(norm):
    direction, source, target = (RANDOM.normal(size=(n, 2, 3, 2)) for n in (1, 4, 4))
    direction /= np.sqrt(np.sum(direction**2))
    value, gradient = linear_penalty(norm * direction, source, target)
    assert value == pytest.approx((norm - 1) ** 2, abs=1e-5)
    np.testing.assert_allclose(gradient, 2 * (norm - 1) * direction * (norm > 0), atol=1e-5)


@jax.jit
@jax.value_and_grad
def linear_penalty(weights, source, target):
    return losses.gradient_penalty(lambda x: (weights * x).sum((1, 2, 3)), source, target, KEY)


def test_a_critic_that_returns_a_column_is_refused():
    rows = np.zeros((3, 1))
    with pytest.raises(AssertionError):
        jax.eval_shape(lambda: losses.wasserstein_estimate(lambda x: x, rows, rows))


def test_a_trained_critic_approaches_the_exact_distance():
    # U(−1, 1) and U(−3, 3) have one mean, so no linear critic tells them apart. W₁ is 1.
    source = (np.arange(64)[:, None] + 0.5) / 32 - 1
    target = 3 * source
    assert stats.wasserstein_distance(source[:, 0], target[:, 0]) == pytest.approx(1)
    # In one dimension a steep penalty traps the slope at its first sign, so γ starts low.
    gammas = np.geomspace(0.05, 100, 1500)
    scorer, adam = Scorer(16), optax.adam(optax.cosine_decay_schedule(0.02, len(gammas)))

    def critic(params):
        return functools.partial(scorer.apply, params)

    def update(carry, inputs):
        params, state = carry
        gradients = jax.grad(lambda p: losses.critic_loss(critic(p), source, target, *inputs))
        updates, state = adam.update(gradients(params), state)
        return (optax.apply_updates(params, updates), state), None

    @jax.jit
    def train(params):
        inputs = jax.random.split(KEY, len(gammas)), gammas
        (params, _), _ = jax.lax.scan(update, (params, adam.init(params)), inputs)
        return losses.wasserstein_estimate(critic(params), source, target)

    shapes, random = jax.eval_shape(scorer.init, KEY, source), np.random.default_rng(0)
    start = jax.tree.map(lambda x: random.normal(0, 0.1, x.shape), shapes)
    assert train(start) == pytest.approx(1, abs=0.05)
