"""Choosing rows, learning from their labels, and measuring by them."""

import numpy as np
import pytest
from scipy import special
from sklearn.kernel_ridge import KernelRidge

from jaxda.ensemble.ensemble import Outputs
from jaxda.problem.classes import Classes
from jaxda.refine import classification, kernels, sampling

TWO = Classes((0, 1))


def outputs(place, logit):
    blended = special.expit(np.c_[-logit, logit])
    return Outputs(place, blended[:, None], blended)


@pytest.mark.parametrize("different", [12, 7])
def test_leaving_one_out_with_its_copies_is_what_refitting_gives(different):
    random, groups = np.random.default_rng(0), np.arange(12) % different
    x, wanted = random.normal(size=(12, 20))[groups], random.normal(size=(12, 2))
    _, unseen = kernels._kernel_ridge(x @ x.T, np.arange(12), wanted, groups)
    for row in range(12):
        others = groups != groups[row]
        ridge = KernelRidge(alpha=0.1).fit(x[others], wanted[others])
        np.testing.assert_allclose(unseen[row], ridge.predict(x[[row]])[0], atol=1e-6)


def test_a_rows_copies_dont_give_its_label_away():
    random, which = np.random.default_rng(0), np.arange(240) % 80
    seen = outputs(random.normal(size=(80, 30))[which], np.zeros(240))
    labels = random.integers(2, size=80)[which]
    _, cross_fitted = kernels.KernelRefinement.fit(seen, labels, seen, classes=2, layer="rows")
    assert np.mean(cross_fitted.argmax(axis=1) == labels) < 0.67  # chance, and three errors


@pytest.mark.parametrize("anchors", [1000, 120])
def test_random_labels_are_not_predicted_when_cross_fitted(anchors, monkeypatch):
    monkeypatch.setattr(kernels, "MOST_ANCHORS", anchors)
    random = np.random.default_rng(0)
    seen, labels = (
        outputs(random.normal(size=(200, 30)), np.zeros(200)),
        random.integers(2, size=200),
    )
    refinement, cross_fitted = kernels.KernelRefinement.fit(
        seen, labels, seen, classes=2, layer="rows"
    )
    assert np.mean(refinement(seen).argmax(axis=1) == labels) > 0.65
    assert np.mean(cross_fitted.argmax(axis=1) == labels) < 0.6


def test_every_cluster_is_asked_about_and_doubt_gets_more():
    clusters = np.arange(1000) % 10
    place = 20 * np.eye(10)[clusters] + np.random.default_rng(0).normal(size=(1000, 10))
    even = sampling.stratified_draw(outputs(place, np.ones(1000)), TWO, 20, 0)
    assert len({*even}) == 20 and np.bincount(clusters[even]).min() >= 1
    rows = sampling.stratified_draw(outputs(place, np.where(clusters < 5, 0.0, 9)), TWO, 100, 0)
    assert np.mean(clusters[rows] < 5) == pytest.approx(0.85, abs=0.03)  # 0.7 + 0.3 / 2


def test_only_a_sample_that_leaves_much_out_is_lopsided():
    random = np.random.default_rng(0)
    seen = outputs(random.normal(size=(2000, 3)), 4 * random.normal(size=2000))
    every, by_confidence = seen.blended, np.argsort(seen.blended.max(axis=1))
    fair = [sampling.stratified_draw(seen, TWO, 50, seed) for seed in range(10)]
    fair += [random.choice(2000, 50) for _ in range(50)]
    assert not any(sampling.is_lopsided(every[rows], every) for rows in fair)
    for rows in (by_confidence[:50], by_confidence[-50:], np.flatnonzero(every[:, 0] > 0.5)[:50]):
        assert sampling.is_lopsided(every[rows], every)


@pytest.mark.parametrize(("metric", "boast"), [("accuracy", 1), ("accuracy", 2), ("f1", 1)])
def test_the_range_holds_though_unsure_rows_were_favoured(metric, boast):
    """The model's logits are `boast` times the true ones."""
    random, held, errors = np.random.default_rng(0), [], []
    for seed in range(30):
        logit = 2.5 * random.normal(size=600) - 1
        labels = np.int64(random.random(600) < special.expit(logit))
        seen = outputs(logit[:, None], boast * logit)
        rows = sampling.stratified_draw(seen, TWO, 60, seed)
        others, truth = np.delete(seen.blended, rows, 0), np.delete(labels, rows)
        found = classification.measure(seen.blended[rows], labels[rows], others, TWO, metric)[
            metric
        ]
        score = TWO.metric(metric, others, truth)
        held.append(found.low <= score <= found.high)
        errors.append(found.value - score)
        assert found.high - found.low < 0.35
    assert np.mean(held) >= 0.8 and abs(np.mean(errors)) < 0.04
