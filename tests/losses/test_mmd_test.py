"""The permutation test: its exact p-values, its level and its power."""

import itertools

import jax
import numpy as np
import pytest
from scipy import stats

from jaxda import losses
from tests.losses import reference
from tests.losses.catalogue import KEY, samples

pytestmark = pytest.mark.usefixtures("optimized")

TRIALS = 600


@jax.jit
@jax.vmap
def _p_values(source, target, key, weights):
    return losses.mmd_test(source, target, key, permutations=99, source_weights=weights)


def rejected(source, target, weights=None, level=0.05):
    """The share of the trials in which the test rejects."""
    p = _p_values(source, target, jax.random.split(KEY, TRIALS), weights)
    return np.mean(p <= level + 1e-6)


def normal(rows, seed):
    return np.random.default_rng(seed).normal(size=(TRIALS, rows, 2))


def assert_has_level(share, level):
    low, high = stats.binom.interval(0.999, TRIALS, level)
    assert low <= share * TRIALS <= high


@pytest.mark.parametrize("tied", [False, True])
def test_against_every_possible_deal(tied):
    source, target = samples(3, 5)
    if tied:
        source, target = np.sign(source[:, :1]), np.sign(target[:, :1])
    pooled = np.float64(np.concatenate([source, target]))
    deals = [np.isin(np.arange(8), deal) for deal in itertools.combinations(range(8), 3)]
    values = np.array([reference.mmd2(pooled[deal], pooled[~deal], 4.0) for deal in deals])
    test = jax.jit(losses.mmd_test, static_argnames="permutations")
    for deal, value in list(zip(deals, values, strict=True))[::5]:
        p = test(pooled[deal], pooled[~deal], KEY, 4.0, permutations=50_000)
        assert p == pytest.approx(np.mean(values >= value - 1e-12), abs=0.008)


@pytest.mark.parametrize("level", [0.05, 0.5])
def test_level(level):
    assert_has_level(rejected(normal(20, 0), normal(30, 1), level=level), level)


def test_power_against_a_shift_and_against_a_change_of_spread():
    assert rejected(normal(20, 0), normal(30, 1) + 1) > 0.9
    assert rejected(normal(20, 0), 3 * normal(30, 1)) > 0.9


def test_weights_that_explain_a_shift_keep_the_level():
    source, target = normal(40, 0), normal(60, 1)
    # Nine in ten of the target's rows are on the right, and half of the source's.
    right = np.random.default_rng(2).uniform(size=(TRIALS, 60)) < 0.9
    target[:, :, 0] = np.abs(target[:, :, 0]) * np.where(right, 1, -1)
    weights = np.where(source[:, :, 0] > 0, 9.0, 1.0)
    assert_has_level(rejected(source, target, weights), 0.05)
    assert rejected(source, target, np.ones_like(weights)) > 0.7


def test_the_ends_of_the_range():
    source, target = samples(200, 150)
    test = jax.jit(losses.mmd_test)
    assert test(source, target + 5, KEY) == pytest.approx(1 / 1000)
    assert test(0 * source, 0 * target, KEY) == 1
