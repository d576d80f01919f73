"""The losses that compare two samples with no critic: MMD's estimators, and CORAL."""

import functools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from jaxda import losses
from jaxda.losses.samples import order_statistics, squared_distances
from jaxda.methods.mmd import PAPER_BANDWIDTHS
from tests.losses import reference

pytestmark = pytest.mark.usefixtures("optimized")

BANDWIDTHS = (2.0, 15.0)
# Class 2 is absent from the target, class 3 from the source, and class 4 from both.
LABELS = np.array([0, 1, 2, 0, 1]), np.array([1, 0, 3, 0, 0, 3, 1])

LOSSES = {
    "mmd2": lambda by, s, t: by.mmd2(s, t, BANDWIDTHS),
    "unbiased": lambda by, s, t: by.unbiased_mmd2(s, t, BANDWIDTHS),
    "linear": lambda by, s, t: by.linear_mmd2(s, t, BANDWIDTHS),
    "median": lambda by, s, t: by.mmd2(s, t, by.median_bandwidth(s, t)),
    "conditional": lambda by, s, t: by.class_conditional_mmd2(
        s, t, *LABELS, BANDWIDTHS, *[5] * (by is losses)
    ),
    "joint": lambda by, s, t: by.joint_mmd2(
        [s, s[:, 0] - s[:, 1]], [t, t[:, 0] - t[:, 1]], [BANDWIDTHS, (1.0, 4.0, 9.0)]
    ),
    "means": lambda by, s, t: by.mean_discrepancy(s, t),
    "coral": lambda by, s, t: by.coral(s, t),
}
each_loss = pytest.mark.parametrize("name", LOSSES)
seeded = settings(derandomize=True, deadline=None, max_examples=20)


def samples(n=5, m=7, shape=(2, 2), seed=0):
    random = np.random.default_rng(seed)
    return random.normal(0, 1, (n, *shape)), random.normal(0.5, 1.5, (m, *shape))


def eighths(rows):
    """Values that float32 holds exactly, even after a shift by 1,000."""
    return arrays(float, (rows, 2, 2), elements=st.integers(-24, 24).map(lambda k: k / 8))


@functools.cache
def compiled(name):
    return jax.jit(jax.value_and_grad(functools.partial(LOSSES[name], losses), (0, 1)))


def assert_matches_reference(name, source, target):
    expected = functools.partial(LOSSES[name], reference)
    value, gradients = compiled(name)(source, target)
    np.testing.assert_allclose(value, expected(source, target), rtol=1e-5, atol=1e-6)
    wanted = (
        reference.gradient(lambda x: expected(x, target), source),
        reference.gradient(lambda x: expected(source, x), target),
    )
    np.testing.assert_allclose(np.concatenate(gradients), np.concatenate(wanted), 1e-4, 1e-6)


@each_loss
def test_value_and_gradients(name):
    assert_matches_reference(name, *samples())


def test_coral_with_more_features_than_rows():
    assert_matches_reference("coral", *samples(3, 4, (12,)))


@each_loss
def test_vmap(name):
    pairs = [samples(seed=seed) for seed in range(2)]
    mapped = jax.jit(jax.vmap(functools.partial(LOSSES[name], losses)))
    values = mapped(*map(np.stack, zip(*pairs, strict=True)))
    np.testing.assert_allclose(values, [LOSSES[name](reference, *p) for p in pairs], 1e-5, 1e-6)


@pytest.mark.parametrize("name", ["mmd2", "linear", "coral"])
def test_64_rows_against_128_far_from_the_origin(name):
    source, target = samples(64, 128, (3,))
    loss = jax.jit(functools.partial(LOSSES[name], losses))
    expected = LOSSES[name](reference, source, target)
    np.testing.assert_allclose(loss(source, target), expected, rtol=1e-4)
    np.testing.assert_allclose(loss(source + 1000, target + 1000), expected, rtol=1e-3)


@each_loss
def test_identical_rows_give_zero_with_zero_gradients(name):
    value, gradients = compiled(name)(np.full((5, 2, 2), 0.5), np.full((7, 2, 2), 0.5))
    np.testing.assert_allclose(value, 0, atol=1e-6)
    np.testing.assert_allclose(np.concatenate(gradients), 0, atol=1e-6)


@each_loss
def test_nan_is_not_hidden(name):
    source, target = samples()
    source[0, 0, 0] = np.nan
    assert np.isnan(compiled(name)(source, target)[0])


@each_loss
@seeded
@given(source=eighths(5), target=eighths(7), shift=st.sampled_from([0, -3, 1000]))
def test_rigid_motion_changes_nothing(name, source, target, shift):
    moved = (shift - x[:, ::-1] for x in (source, target))
    before, after = compiled(name)(source, target)[0], compiled(name)(*moved)[0]
    np.testing.assert_allclose(after, before, rtol=1e-3, atol=2e-4)


@pytest.mark.parametrize("name", ["mmd2", "unbiased", "median", "means", "coral"])
@seeded
@given(source=eighths(5), target=eighths(7), order=st.permutations(range(7)))
def test_the_order_of_rows_changes_nothing(name, source, target, order):
    before, after = compiled(name)(source, target)[0], compiled(name)(source, target[order])[0]
    np.testing.assert_allclose(after, before, rtol=1e-4, atol=1e-5)


@jax.jit
def distances(source, target):
    return losses.mmd2(source, target, PAPER_BANDWIDTHS), losses.coral(source, target)


@seeded
@given(seed=st.integers(0, 1000), scale=st.sampled_from([0.01, 1, 30]))
def test_symmetric_and_zero_only_between_a_sample_and_itself(seed, scale):
    source, target = (scale * x for x in samples(6, 6, (500,), seed))
    apart = np.array(distances(source, target))
    np.testing.assert_allclose(distances(target, source), apart, rtol=1e-4)
    same = np.array(distances(source, source[::-1]))
    assert (same >= 0).all() and (same < 1e-4 * apart).all()


def test_equal_rows_are_exactly_no_distance_apart():
    rows, _ = samples(21, 1, (500,))
    squared = np.asarray(jax.jit(squared_distances)(np.concatenate([rows, rows])))
    np.testing.assert_array_equal(squared == 0, np.tile(np.eye(21, dtype=bool), (2, 2)))


def test_linear_estimate_is_unbiased_on_aligned_samples():
    source, _ = samples(20_000, 1, (1,))
    # Between N(0, 1) and N(δ, 1), E k = √(b / (b + 4)) exp(−δ² / (b + 4)).
    exact = 2 * np.sqrt(2 / 6) * (1 - np.exp(-1 / 6))
    assert jax.jit(losses.linear_mmd2)(source, source + 1, 2.0) == pytest.approx(exact, abs=0.01)


def test_class_conditional_is_zero_when_no_class_is_shared():
    loss = jax.jit(jax.value_and_grad(losses.class_conditional_mmd2), static_argnums=5)
    value, gradient = loss(*samples(), np.zeros(5, int), np.ones(7, int), 1.0, 2)
    assert value == 0 and not np.any(gradient)


@pytest.mark.parametrize("rows", [3, 4], ids=["15 pairs", "28 pairs"])
def test_median_bandwidth(rows):
    source, target = samples(rows, rows)
    median = jax.jit(losses.median_bandwidth)
    assert median(source, target) == pytest.approx(reference.median_bandwidth(source, target), 1e-5)
    assert median(0 * source, 0 * target) == pytest.approx(1e-6)


@seeded
@given(arrays(np.float32, 9, elements=st.floats(0, width=32, allow_subnormal=False)))
def test_order_statistics_equal_sorting(values):
    np.testing.assert_array_equal(jax.jit(order_statistics)(values, np.arange(9)), np.sort(values))


def test_float64_stays_float64():
    with jax.enable_x64(True):
        value = float(jax.jit(functools.partial(LOSSES["median"], losses))(*samples()))
    assert value == pytest.approx(LOSSES["median"](reference, *samples()), rel=1e-12)


def test_bytes_do_not_wrap_around():
    source, target = np.uint8([[0], [200]]), np.uint8([[255], [10]])
    expected = reference.linear_mmd2(np.float64(source), np.float64(target), 1e4)
    assert jax.jit(losses.linear_mmd2)(source, target, 1e4) == pytest.approx(expected, 1e-5)


@each_loss
def test_samples_of_different_shapes_are_refused(name):
    with pytest.raises(AssertionError):
        compiled(name)(np.zeros((5, 2, 2)), np.zeros((7, 4)))


def test_joint_mmd2_sees_a_dependence_that_no_layer_shows():
    bits = np.float32([[0], [1]])
    # With k = exp(−1) between 0 and 1, the means of the product are (1 + k²) / 2 and k.
    value = losses.joint_mmd2([bits, bits], [bits, 1 - bits], [1.0, 1.0])
    assert value == pytest.approx((1 - np.exp(-1)) ** 2, rel=1e-5)


def test_joint_mmd2_needs_a_list_with_an_entry_for_each_layer():
    source, target = samples(2, 2)
    with pytest.raises(TypeError, match="list of layers"):
        losses.joint_mmd2(source, target, BANDWIDTHS)
    with pytest.raises(ValueError, match="2, 2 and 1"):
        losses.joint_mmd2([source, source], [target, target], [1.0])


@pytest.mark.parametrize("name", ["unbiased", "linear", "coral"])
def test_one_row_is_refused_where_it_would_give_nan(name):
    with pytest.raises(AssertionError):
        compiled(name)(*samples(1, 7))
