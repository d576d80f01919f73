"""What every loss does with real batches: weights, masks, bfloat16, and rows on several devices."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxda import losses
from tests.losses import reference
from tests.losses.catalogue import BANDWIDTHS, KEY, NAMES, loss, samples, with_gradients

# Both leave 5 rows of 8, and 7 of 10, so that two programs serve most of these tests.
MASKS = np.float32([0, 1, 1, 0, 1, 1, 0, 1]), np.float32([1, 1, 0, 1, 0, 0, 1, 1, 1, 1])
COUNTS = np.float32([0, 3, 0, 0, 1, 0, 1, 0]), np.float32([2, 0, 0, 1, 0, 0, 0, 3, 1, 0])
# These pair rows by their place, or draw a random number for each.
BY_PLACE = "linear_mmd2", "mmd_test", "gradient_penalty", "critic_loss", "relu_critic_loss"

each_loss = pytest.mark.parametrize("name", NAMES)
close = functools.partial(np.testing.assert_allclose, rtol=2e-4, atol=2e-5, equal_nan=False)


def test_the_catalogue_has_every_loss():
    assert set(losses.__all__) - set(NAMES) == {"reverse_gradient"}


def assert_equals_repeated_rows(name, rows, counts):
    value, gradients = with_gradients(name)(*rows, *counts)
    copied = [np.repeat(np.arange(len(x)), np.int32(x)) for x in counts]
    expected, by_copy = with_gradients(name)(rows[0][copied[0]], rows[1][copied[1]])
    close(value, expected)
    for gradient, indices, parts in zip(gradients, copied, by_copy, strict=True):
        total = np.zeros_like(gradient)
        np.add.at(total, indices, parts)
        close(gradient, total)


@each_loss
def test_a_masked_row_is_as_good_as_absent(name):
    rows = samples(8, 10)
    for x, mask in zip(rows, MASKS, strict=True):
        x[mask == 0] = np.float32([[np.nan], [np.inf], [1e30]])
    assert_equals_repeated_rows(name, rows, MASKS)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in BY_PLACE])
def test_whole_weights_equal_repeated_rows(name):
    assert_equals_repeated_rows(name, samples(8, 10), COUNTS)


@each_loss
def test_the_scale_of_weights_below_1_changes_nothing(name):
    weights = np.linspace(0, 1, 8, dtype=np.float32), np.linspace(1, 0.1, 10, dtype=np.float32)
    scaled = 1e-25 * weights[0], weights[1] / weights[1].sum()
    results = (with_gradients(name)(*samples(8, 10), *w) for w in (weights, scaled))
    chex.assert_trees_all_close(*results, rtol=2e-4, atol=2e-5)


@each_loss
def test_a_sample_that_is_all_masked_gives_no_loss_and_no_gradient(name):
    source, target = samples(8, 10)
    value, gradients = with_gradients(name)(source * np.nan, target, 0 * MASKS[0], MASKS[1])
    assert value == np.float32({"median_bandwidth": 1e-6, "mmd_test": 1}.get(name, 0))
    np.testing.assert_array_equal(np.concatenate(gradients), 0)


@pytest.mark.parametrize("name", ["unbiased_mmd2", "linear_mmd2", "coral"])
def test_one_row_left_gives_no_loss_where_two_are_needed(name):
    weights = np.float32(0.3 * np.eye(8)[2])
    value, gradients = with_gradients(name)(*samples(8, 10), weights, MASKS[1])
    assert value == 0 and not np.concatenate(gradients).any()


@pytest.mark.parametrize("name", [name for name in NAMES if name != "median_bandwidth"])
def test_nan_in_a_row_that_counts_or_a_traced_negative_weight_is_not_hidden(name):
    source, target = samples(8, 10)
    assert np.isnan(with_gradients(name)(source, target, MASKS[0] - 0.5, MASKS[1])[0])
    source[2] = np.nan
    if name != "gradient_penalty":  # it takes a slope of NaN for a flat one
        assert np.isnan(with_gradients(name)(source, target, *MASKS)[0])


@pytest.mark.parametrize("name", ["linear_mmd2", "mmd_test", "critic_loss", "sliced_wasserstein"])
def test_one_sample_alone_may_have_a_mask_and_it_may_be_boolean(name):
    source, target = samples(8, 7)
    masked = jax.jit(functools.partial(loss, name))(source, target, MASKS[0] == 1)
    close(masked, with_gradients(name)(source[MASKS[0] == 1], target)[0])


def test_importance_weights_leave_out_each_rows_pair_with_itself():
    rows = samples(8, 10)
    a, b = np.linspace(0.1, 1, 8, dtype=np.float32), np.linspace(0.5, 0, 10, dtype=np.float32)

    def mean_kernel(x, y, pair_weights):
        kernel = [[reference.kernel(p, q, BANDWIDTHS) for q in y] for p in x]
        return np.average(kernel, weights=pair_weights)

    pairs = list(zip(rows, (a, b), strict=True))
    within = sum(mean_kernel(x, x, np.outer(w, w) - np.diag(w**2)) for x, w in pairs)
    expected = within - 2 * mean_kernel(*rows, np.outer(a, b))
    close(with_gradients("unbiased_mmd2")(*rows, a, b)[0], expected)
    source, target = (np.cov(x.T, aweights=w) for x, w in pairs)
    close(with_gradients("coral")(*rows, a, b)[0], np.sum((source - target) ** 2) / 36)


def test_the_linear_estimate_sees_the_weighted_distribution():
    source, target = np.random.default_rng(0).normal(size=(2, 40_000, 1))
    weights = np.exp(source[:, 0] / 2)  # turns N(0, 1) into N(1 / 2, 1)
    # Between N(0, 1) and N(δ, 1), E k = √(b / (b + 4)) exp(−δ² / (b + 4)).
    exact = 2 * np.sqrt(2 / 6) * (1 - np.exp(-1 / 6))
    value = jax.jit(losses.linear_mmd2)(source, target - 0.5, 2.0, source_weights=weights)
    assert value == pytest.approx(exact, abs=0.02)


def test_the_penalty_weighs_a_point_between_two_rows_by_both():
    # The slope of f(x) = x² / 2 is x.
    source, target = np.float32([[2], [5]]), np.float32([[3], [-1]])
    fractions = np.asarray(jax.random.uniform(KEY, (2, 1)))
    points = np.concatenate([source, target, target + fractions * (source - target)])[:, 0]
    expected = np.average((abs(points) - 1) ** 2, weights=[0.5, 1.5, 1.6, 0.4, 0.8, 0.6])
    weights = {"source_weights": np.array([1, 3]), "target_weights": np.array([0.4, 0.1])}
    penalty = functools.partial(losses.gradient_penalty, lambda x: x[:, 0] ** 2 / 2)
    close(jax.jit(penalty)(source, target, KEY, **weights), expected)


@pytest.mark.parametrize(
    "name", ["mmd2", "coral", "sinkhorn", "sliced_wasserstein", "nuclear_norm"]
)
def test_weights_can_be_learned(name):
    rows, random = samples(5, 7), np.random.default_rng(2)
    weights, change = random.uniform(0.1, 2, 5), random.normal(size=5)
    with jax.enable_x64(True):
        f = jax.jit(jax.value_and_grad(lambda w: loss(name, *map(np.float64, rows), w)))
        difference = f(weights + 1e-4 * change)[0] - f(weights - 1e-4 * change)[0]
        close(f(weights)[1] @ change, difference / 2e-4, rtol=1e-3)


@each_loss
def test_bfloat16_gives_a_float32_value_and_bfloat16_gradients(name):
    rows = [jax.ShapeDtypeStruct(x.shape, jnp.bfloat16) for x in samples(8, 10)]
    value, gradients = jax.eval_shape(with_gradients(name), *rows, *MASKS)
    assert value.dtype == np.float32 and gradients[0].dtype == jnp.bfloat16


@pytest.mark.parametrize("name", ["mmd2", "coral", "sinkhorn", "entropy", "nuclear_norm"])
def test_bfloat16_is_computed_in_float32(name):
    rows = [x.astype(jnp.bfloat16) for x in samples(5, 7)]
    expected, _ = with_gradients(name)(*map(np.float32, rows))
    close(jax.jit(functools.partial(loss, name))(*rows), expected, rtol=1e-5, atol=0)


@pytest.mark.parametrize("weights", [[1, -1, 1], [1, np.nan, 1], [1, np.inf, 1]])
def test_known_weights_that_make_no_sense_are_refused(weights):
    with pytest.raises(ValueError, match="Weights must be finite and at least 0"):
        jax.eval_shape(lambda s, t: losses.coral(s, t, source_weights=weights), *samples(3, 3))


@each_loss
def test_a_weight_is_needed_for_each_row(name):
    with pytest.raises(AssertionError):
        jax.eval_shape(functools.partial(loss, name), *samples(5, 7), np.ones(1))


@pytest.mark.parametrize("bad", [-1.0, (2.0, 0.0), np.array([np.nan]), jnp.array([1.0, -2.0])])
@pytest.mark.parametrize(
    "call",
    [
        losses.mmd2,
        losses.unbiased_mmd2,
        losses.linear_mmd2,
        losses.sinkhorn,
        lambda s, t, b: losses.joint_mmd2([s, s], [t, t], [1.0, b]),
        lambda s, t, b: losses.mmd_test(s, t, KEY, b),
        lambda s, t, b: losses.class_conditional_mmd2(s, t, np.arange(3), np.arange(3), b, 3),
        lambda s, t, b: losses.class_confusion(s, b),
    ],
)
def test_a_scale_that_is_not_positive_is_refused_under_tracing(call, bad):
    with pytest.raises(ValueError, match="must be positive"):
        jax.eval_shape(lambda s, t: call(s, t, bad), *samples(3, 3))


def test_a_traced_negative_bandwidth_gives_nan():
    assert np.isnan(jax.jit(losses.mmd2)(*samples(3, 3), -1.0))


@pytest.mark.slow
def test_rows_on_two_devices():
    two_devices = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    command = [sys.executable, "-m", "tests.losses.sharded"]
    subprocess.run(command, env=two_devices, cwd=Path(__file__).parents[2], check=True)


@pytest.mark.slow
def test_the_losses_import_no_other_library():
    others = "flax", "optax", "pydantic", "pandas", "sklearn"
    program = f"import sys, jaxda.losses; assert not set({others}) & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)
