import numpy as np
import pytest

from jaxda.auto.geometry import consistency, measure, remoteness

RANDOM = np.random.default_rng(0)
LABELS = np.arange(300) % 3


def clusters(labels, gap=10):
    return RANDOM.normal(size=(len(labels), 3)) + gap * np.eye(3)[labels]


def test_consistency_is_one_along_clusters_and_nil_at_random_or_after_a_collapse():
    neighbours = measure(clusters(LABELS), LABELS, clusters(LABELS), 3, False).neighbours
    assert consistency(LABELS, neighbours) == 1
    assert abs(consistency(RANDOM.permutation(LABELS), neighbours)) < 0.15
    assert consistency(0 * LABELS, neighbours) == 0


def test_remoteness():
    grid = np.arange(10.0)[:, None] * [2, 0]
    assert remoteness(grid, grid + np.array([0, 6])) == pytest.approx(3)


def test_other_class_shares_explain_a_thinned_target_but_not_one_that_has_moved():
    source, thinned = clusters(LABELS, 3), clusters(np.repeat([0, 1, 2], [240, 60, 0]), 3)
    found = measure(source, LABELS, thinned, 3, True)
    np.testing.assert_allclose(found.mixture, [0.8, 0.2, 0], atol=0.05)
    assert found.distance > 20 * found.noise and found.residual < 3 * found.noise
    moved = measure(source, LABELS, clusters(LABELS, 3) + 1, 3, True)
    assert moved.residual > 0.8 * moved.distance > 20 * moved.noise
    assert moved.rescaled < 3


def test_the_noise_is_the_spread_of_the_distance_between_samples_of_one_domain():
    source, target = RANDOM.normal(size=(2, 60, 100, 3))
    found = [
        measure(s, np.arange(100) % 2, t, 2, False) for s, t in zip(source, target, strict=True)
    ]
    distances = [each.distance / each.noise for each in found]
    assert abs(np.mean(distances)) < 0.4 and 0.6 < np.std(distances) < 1.5
