import itertools

import jax
import numpy as np
import pytest
from scipy import sparse, stats

from jaxda.report import diagnostics
from jaxda.report.curves import phases
from jaxda.report.verdict import Effect, headline
from jaxda.result import Result


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_sparse_rows_are_as_far_apart_as_pythagoras_says():
    rows = sparse.csr_array(([3.0, 4.0], ([0, 1], [0, 999_999])), shape=(2, 1_000_000))
    np.testing.assert_allclose(diagnostics.distances(rows), [[0, 5], [5, 0]])


@pytest.mark.parametrize("gap", [0, 1, 2, 20])
def test_proxy_a_distance_of_two_gaussians_follows_their_bayes_error(random, gap):
    # The sizes differ, which must not let the larger domain win by default.
    rows = np.r_[random.normal(0, 1, 900), random.normal(gap, 1, 400)][:, None]
    expected = 2 * (1 - 2 * stats.norm.cdf(-gap / 2))
    found = diagnostics.proxy_a_distance(diagnostics.distances(rows), 900)
    assert found == pytest.approx(expected, abs=0.15)


def test_proxy_a_distance_sees_domains_that_share_a_mean(random):
    rows = np.r_[random.normal(0, 1, (100, 10)), random.normal(0, 4, (100, 10))]
    assert diagnostics.proxy_a_distance(diagnostics.distances(rows), 100) > 1.8


def test_collapsed_features_are_one_point():
    assert diagnostics.proxy_a_distance(np.zeros((40, 40)), 20) == 0
    assert not diagnostics.tsne(np.zeros((40, 40))).any()


def test_wasserstein_on_a_line_pairs_the_sorted_samples(random):
    a, b = random.normal(size=50), random.exponential(size=50)
    found = diagnostics.wasserstein(np.abs(a[:, None] - b[None]))
    assert found == pytest.approx(np.abs(np.sort(a) - np.sort(b)).mean())


@pytest.mark.parametrize("classes", [2, 5])
def test_lipschitz_is_the_steepest_slope_of_any_probability(random, classes):
    kernel = random.normal(size=(8, classes)).astype(np.float32)
    # The steepest places are where two classes tie and the others have no chance.
    ties = [np.isin(range(classes), pair) for pair in itertools.combinations(range(classes), 2)]
    logits = np.r_[30.0 * np.array(ties), random.normal(size=(100, classes))]
    gradients = jax.vmap(jax.jacobian(lambda z: jax.nn.softmax(z @ kernel)))(
        logits @ np.linalg.pinv(kernel)
    )
    steepest = np.linalg.norm(gradients, axis=-1).max()
    assert diagnostics.lipschitz(kernel) == pytest.approx(steepest, rel=1e-3)


def test_tsne_keeps_neighbours_together(random):
    clusters = np.arange(60) % 3
    rows = 10 * np.eye(20)[clusters] + random.normal(size=(60, 20))
    on_map = diagnostics.distances(diagnostics.tsne(diagnostics.distances(rows)))
    assert (clusters[on_map.argsort(axis=1)[:, :10]] == clusters[:, None]).all()


def test_each_candidate_counts_from_its_own_start():
    seconds = [("source_only", 2), ("source_only", 4), ("shot", 1), ("shot", 2), ("mcc", 3)]
    log = [{"phase": n, "step": 100 * i, "seconds": s} for i, (n, s) in enumerate(seconds, 1)]

    def starts(restart):
        return {n: (own[0]["step"], own[0]["seconds"]) for n, own in phases(log, restart).items()}

    assert list(starts(True).values()) == [(100, 2), (100, 1), (100, 3)]
    assert starts(False)["mcc"] == (500, 3)


@pytest.mark.parametrize(
    ("mended", "broken", "words"),
    [(30, 10, "helped"), (10, 30, "did harm"), (12, 8, "no clear"), (0, 0, "no clear")],
)
def test_a_measured_verdict_allows_for_chance(mended, broken, words):
    before = np.repeat([False, True, True], [mended, broken, 50])
    after = np.repeat([True, False, True], [mended, broken, 50])
    found = headline(Result(), Effect(0.1, before, after))
    assert words in found.outcome and found.measured
