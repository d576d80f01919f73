import numpy as np
import pytest
from scipy import special
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import jaxda
from jaxda.methods import Clusters


def blobs(seed, sizes=(100, 100, 100, 100), moved=0.0):
    """Each class moves on its own, so no rescaling of the columns undoes it."""
    random = np.random.default_rng(seed)
    centres = 9 * np.eye(4, 6) + moved * np.random.default_rng(3).normal(size=(4, 6))
    labels = np.repeat(np.arange(4), sizes)
    return np.float32(centres[labels] + random.normal(size=(len(labels), 6))), labels


def test_one_round_without_its_extras_is_linear_discriminant_analysis():
    """With the target's labels as the start, both domains count equally."""
    (source, labels), (target, truth) = blobs(0), blobs(1, moved=1)
    method = Clusters(balance=0.0, shrinkage=1e-6, smoothing=0.0, temperature=1.0, rounds=1)
    kernel, bias = method.fit(source, labels, target, np.eye(4)[truth])
    library = LinearDiscriminantAnalysis(solver="lsqr")
    library.fit(np.r_[source, target], np.r_[labels, truth])
    np.testing.assert_allclose(kernel, library.coef_.T, atol=2e-3)
    np.testing.assert_allclose(bias, library.intercept_, atol=2e-2)


def test_balance_gives_the_target_the_sources_priors():
    source, labels = blobs(0)
    source, target = source / 9, blobs(1, sizes=(250, 50, 50, 50))[0] / 9
    source += np.random.default_rng(0).normal(size=source.shape).astype(np.float32)
    start = np.full((len(target), 4), 0.25)
    kernel, bias = Clusters(rounds=1).fit(source, labels, target, start)
    found = special.softmax(target @ kernel + bias, axis=1).mean(axis=0)
    np.testing.assert_allclose(found, 0.25, atol=0.01)


def test_it_follows_clusters_that_a_linear_model_cuts_and_predicts_new_rows(tmp_path):
    source, (target, _), (later, truth) = blobs(0), blobs(1, moved=3.5), blobs(2, moved=3.5)
    plain, clusters = (
        jaxda.DomainAdaptiveClassifier(method).fit(*source, X_target=target)
        for method in ("linear", "clusters")
    )
    assert plain.score(later, truth) < 0.9 and clusters.score(later, truth) > 0.99


def test_regression_is_refused():
    source, labels = blobs(0)
    with pytest.raises(jaxda.InputError, match="for classes"):
        jaxda.DomainAdaptiveRegressor("clusters").fit(source, labels + 0.5, X_target=source + 1)
