import numpy as np

from jaxda.auto.rehearsal import planted
from jaxda.problem.classes import class_priors
from jaxda.problem.problem import Labelled


def test_planted_rows_have_the_targets_priors_and_moments_and_keep_their_flags():
    random = np.random.default_rng(0)
    labels = np.arange(6000) % 3
    rows = np.c_[labels + random.normal(size=6000), labels == 0]
    target = np.c_[5 + 3 * random.normal(size=500), random.random(500) < 0.9]
    found = planted(Labelled(rows, labels), target, np.array([0.6, 0.3, 0.1]))
    np.testing.assert_allclose(class_priors(found.labels, 3), [0.6, 0.3, 0.1], atol=0.02)
    for moment in np.mean, np.std:
        np.testing.assert_allclose(moment(found.rows[:, 0]), moment(target[:, 0]), rtol=1e-4)
    np.testing.assert_array_equal(found.rows[:, 1], found.labels == 0)
    assert found.rows[found.labels == 2, 0].mean() > found.rows[found.labels == 0, 0].mean() + 4
