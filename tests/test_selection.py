import jax
import numpy as np
import pytest
from scipy import sparse, special, stats
from scipy.spatial import distance

from jaxda import selection
from jaxda.sweep.select import density_ratios

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("risk", [selection.importance_weighted_risk, selection.deep_embedded_risk])
def test_a_risk_is_the_targets_under_covariate_shift(risk):
    x = np.random.default_rng(0).normal(size=200_000)
    weights = stats.norm(0.5).pdf(x) / stats.norm().pdf(x)
    assert jax.jit(risk)(x > 1, weights) == pytest.approx(stats.norm(0.5).sf(1), abs=0.004)


def test_dev_reads_the_regression_line_at_a_weight_of_one():
    errors, weights = RANDOM.random(50), RANDOM.lognormal(size=50)
    line = stats.linregress(weights, weights * errors)
    assert selection.deep_embedded_risk(errors, weights) == pytest.approx(
        line.intercept + line.slope, rel=1e-4
    )
    assert selection.deep_embedded_risk(errors, np.ones(50)) == pytest.approx(errors.mean())


def test_snd_equals_a_loop_over_the_rows():
    logits = RANDOM.normal(size=(12, 4))
    likeness = 1 - distance.squareform(distance.pdist(special.softmax(logits, axis=1), "cosine"))
    rows = [special.softmax(np.delete(row, at) / 0.05) for at, row in enumerate(likeness)]
    found = jax.jit(selection.soft_neighborhood_density)(logits)
    assert found == pytest.approx(np.mean([stats.entropy(row) for row in rows]), rel=1e-4)


def test_agreement_is_with_the_mean_prediction():
    chances = np.array([[0.9, 0.6, 0.1, 0.4], [0.8, 0.6, 0.2, 0.9], [0.4, 0.1, 0.3, 0.4]])
    logits = np.log(np.stack([1 - chances, chances], axis=2))  # the means give 1, 0, 0, 1
    np.testing.assert_allclose(jax.jit(selection.agreement)(logits), [0.5, 0.75, 0.5])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_density_ratios_are_those_of_two_gaussians(form):
    random = np.random.default_rng(1)
    source, target = random.normal(0, 1, (20_000, 1)), random.normal(1, 1, (5000, 1))
    at = np.array([[-1.0], [0.5], [2.0]])
    found = density_ratios(form(source), form(target), form(at))
    np.testing.assert_allclose(found, np.exp(at[:, 0] - 0.5), rtol=0.06)
