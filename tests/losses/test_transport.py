"""The Sinkhorn divergence and the sliced Wasserstein distance, against SciPy and closed forms."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import optimize, special, stats
from scipy.spatial.distance import cdist

from jaxda import losses
from tests.losses.catalogue import KEY, samples

pytestmark = pytest.mark.usefixtures("optimized")

A, B = np.float32([3, 0.2, 1, 0, 2, 0.7]), np.float32([1, 1, 0.1, 4, 2, 0.5, 0.5, 1, 3])
sinkhorn = jax.jit(jax.value_and_grad(losses.sinkhorn, (0, 1)))


def slope(f, x, change):
    return (f(x + 1e-5 * change) - f(x - 1e-5 * change)) / 2e-5


def entropic_cost(x, y, a, b, epsilon):
    """The primal objective, at the plan that plain log-domain iterations reach."""
    costs, g = cdist(x, y, "sqeuclidean") / epsilon, np.zeros(len(y))
    product = np.outer(a, b)
    for _ in range(300):
        f = -np.log(np.exp(g - costs) @ b)
        g = -np.log(a @ np.exp(f[:, None] - costs))
    plan = product * np.exp(f[:, None] + g - costs)
    return epsilon * np.sum(plan * costs + special.rel_entr(plan, product))


def divergence(x, y, a, b, epsilon):
    a, b = np.float64(a) / np.float64(a).sum(), np.float64(b) / np.float64(b).sum()
    if epsilon is None:
        epsilon = 0.05 * sum(np.cov(z.T, aweights=w, ddof=0).trace() for z, w in [(x, a), (y, b)])
    within = entropic_cost(x, x, a, a, epsilon) + entropic_cost(y, y, b, b, epsilon)
    return entropic_cost(x, y, a, b, epsilon) - within / 2


@pytest.mark.parametrize("epsilon", [None, 1.0, 30.0])
def test_sinkhorn_value_and_gradients(epsilon):
    source, target = map(np.float64, samples(6, 9))
    value, gradients = sinkhorn(source, target, epsilon, source_weights=A, target_weights=B)

    def expected(points):
        return divergence(points[:6], points[6:], A, B, epsilon)

    points = np.concatenate([source, target])
    assert value == pytest.approx(expected(points), rel=1e-4)
    for change in np.random.default_rng(0).normal(size=(4, 15, 3)):
        ours = np.sum(np.concatenate(gradients) * change)
        assert ours == pytest.approx(slope(expected, points, change), abs=2e-3)


def test_sinkhorn_has_a_derivative_by_epsilon():
    source, target = samples(6, 9)
    ours = jax.jit(jax.grad(losses.sinkhorn, 2))(source, target, 2.0)
    expected = functools.partial(divergence, source, target, np.ones(6), np.ones(9))
    assert ours == pytest.approx(slope(expected, 2.0, 1), abs=1e-3)


@pytest.mark.parametrize("epsilon", [1e-2, 1e-3, 1e-5])
@pytest.mark.parametrize("offset", [0, 1000])
def test_a_small_epsilon_gives_the_best_matching(epsilon, offset):
    source, target = samples(20, 20)
    costs = cdist(source, target, "sqeuclidean")
    rows, matches = optimize.linear_sum_assignment(costs)
    value, (gradient, _) = sinkhorn(source + offset, target + offset, epsilon)
    assert value == pytest.approx(costs[rows, matches].mean(), rel=2e-3)
    if epsilon < 1e-2:
        np.testing.assert_allclose(gradient, (source - target[matches]) / 10, atol=0.02)


def test_a_large_epsilon_compares_the_means():
    source, target = samples(20, 20)
    expected = np.sum((source.mean(axis=0) - target.mean(axis=0)) ** 2)
    for epsilon in 1e4, 1e8:
        assert sinkhorn(source, target, epsilon)[0] == pytest.approx(expected, rel=1e-2)


@pytest.mark.parametrize("shift", [0, 0.01, 100])
def test_a_shifted_copy_is_its_squared_shift_away(shift):
    source, _ = samples(20, 20)
    value, (gradient, _) = sinkhorn(source, source[::-1] + np.float32(shift), 0.5)
    assert value == pytest.approx(3 * shift**2, rel=1e-5, abs=1e-5)
    np.testing.assert_allclose(gradient, -shift / 10, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("scale", [0, 1e-6, 1e6])
def test_the_default_epsilon_follows_the_rows_scale(scale):
    source, target = samples(20, 20)
    value, gradients = sinkhorn(source, target)
    scaled, by_scaled = sinkhorn(scale * source, scale * target)
    assert float(scaled) == pytest.approx(scale**2 * float(value), rel=1e-4, abs=1e-30)
    np.testing.assert_allclose(by_scaled, scale * np.array(gradients), atol=1e-3 * scale)


@pytest.mark.parametrize("weight", [1e-3, 1e-12, 1e-37])
def test_far_rows_of_little_weight(weight):
    source, target = np.float32([[0], [1], [300]]), np.float32([[0], [2], [310]])
    weights = np.float32([1, 1, weight])
    value, gradients = sinkhorn(
        source, target, 0.01, source_weights=weights, target_weights=weights
    )
    assert value == pytest.approx((1 + 100 * weight) / (2 + weight), abs=0.01)
    assert np.isfinite(gradients).all()


def test_sinkhorn_under_vmap_lets_each_problem_converge():
    source, target = samples(20, 20)
    epsilons = np.float32([0.01, 5])
    mapped = jax.jit(jax.vmap(losses.sinkhorn, (None, None, 0)))(source, target, epsilons)
    np.testing.assert_allclose(mapped, [sinkhorn(source, target, e)[0] for e in epsilons], 1e-4)


def directions(count, width):
    normal = np.float64(jax.random.normal(KEY, (count, width)))
    return normal / np.linalg.norm(normal, axis=1, keepdims=True)


def sliced(**options):
    loss = functools.partial(losses.sliced_wasserstein, key=KEY, **options)
    return jax.jit(jax.value_and_grad(loss, (0, 1)))


def assert_matches(ours, expected, source, target):
    value, gradients = ours(source, target)
    points, n = np.float64(np.concatenate([source, target])), len(source)
    assert value == pytest.approx(expected(points[:n], points[n:]), rel=1e-5)
    wanted = optimize.approx_fprime(
        points.ravel(), lambda p: expected(*np.split(p.reshape(-1, 3), [n]))
    )
    np.testing.assert_allclose(np.concatenate(gradients).ravel(), wanted, atol=1e-5)


@pytest.mark.parametrize(("m", "a", "b"), [(6, None, None), (9, None, None), (9, A, B)])
def test_sliced_distance_of_power_1_against_scipy(m, a, b):
    def expected(x, y):
        return np.mean([stats.wasserstein_distance(x @ d, y @ d, a, b) for d in directions(5, 3)])

    ours = sliced(projections=5, power=1, source_weights=a, target_weights=b)
    assert_matches(ours, expected, *samples(6, m))


def test_sliced_distance_of_power_2_against_samples_repeated_to_one_size():
    def expected(x, y):
        x, y = np.repeat(x, 3, axis=0), np.repeat(y, 2, axis=0)
        return np.mean([(np.sort(x @ d) - np.sort(y @ d)) ** 2 for d in directions(5, 3)])

    assert_matches(sliced(projections=5), expected, *samples(6, 9))


def test_sliced_distance_of_a_shift_far_from_the_origin():
    source = np.round(8 * samples(30, 1)[0]) / 8 + 1e5
    value, _ = sliced(projections=4000)(source, source[::-1] + np.float32([0.125, 0, 0]))
    assert value == pytest.approx(0.125**2 / 3, rel=0.05)


@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_sliced_distance_to_itself_is_flat(power):
    source, _ = samples(6, 1)
    value, gradients = sliced(projections=5, power=power)(source, source)
    assert value == 0 and not np.any(gradients)


def test_sliced_distance_inside_vmap_and_scan():
    loss = sliced(projections=5)
    sources, targets = (np.stack([x, -2 * x]) for x in samples(6, 6))
    expected = np.array([loss(*pair)[0] for pair in zip(sources, targets, strict=True)])
    np.testing.assert_allclose(jax.vmap(loss)(sources, targets)[0], expected, rtol=1e-5)
    scanned = jax.vmap(lambda s, t: jax.lax.map(lambda p: loss(*p)[0], (s[None], t[None])))
    np.testing.assert_allclose(jax.jit(scanned)(sources, targets)[:, 0], expected, rtol=1e-5)


@pytest.mark.parametrize("options", [{"projections": 0}, {"power": 0.5}])
def test_sliced_distance_refuses_options_that_give_no_distance(options):
    with pytest.raises(ValueError, match="at least 1"):
        losses.sliced_wasserstein(jnp.ones((2, 2)), jnp.ones((2, 2)), KEY, **options)


def test_sinkhorns_second_derivative_in_forward_mode():
    source, target = map(np.float64, samples(6, 9))
    change = np.random.default_rng(0).normal(size=source.shape)
    with jax.enable_x64(True):
        gradient = jax.grad(lambda x: losses.sinkhorn(x, target, 2.0, tolerance=1e-11))
        with_change = jax.jit(lambda x: jax.jvp(gradient, (x,), (change,)))
        expected = slope(lambda x: with_change(x)[0], source, change)
        np.testing.assert_allclose(with_change(source)[1], expected, atol=1e-4)
