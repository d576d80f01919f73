"""Choosing rows, learning from their labels, and measuring by them."""

import numpy as np
import pytest
from scipy import special
from sklearn.kernel_ridge import KernelRidge

from jaxda.ensemble.ensemble import Outputs
from jaxda.problem.classes import Classes
from jaxda.refine import classification, graph, kernels, sampling, solvers

TWO = Classes((0, 1))


def outputs(place, logit):
    blended = special.expit(np.c_[-logit, logit])
    return Outputs(place, blended[:, None], blended)


def test_leaving_a_fold_out_is_what_refitting_gives():
    random, folds = np.random.default_rng(0), np.arange(12) % 5
    x, wanted = random.normal(size=(12, 20)), random.normal(size=(12, 2))
    solution = solvers.kernel_ridge(x @ x.T, np.arange(12), wanted, folds)
    for fold, coefficients in enumerate(solution.without):
        ridge = KernelRidge(alpha=0.1).fit(x[folds != fold], wanted[folds != fold])
        np.testing.assert_allclose(x @ x.T @ coefficients, ridge.predict(x), atol=1e-6)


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
        posterior = classification.prior_for(others).updated(seen.blended[rows], labels[rows])
        found = classification.measure(posterior, others, TWO, [metric])[metric]
        score = TWO.metric(metric, others, truth)
        held.append(found.low <= score <= found.high)
        errors.append(found.value - score)
        assert found.high - found.low < 0.35
    assert np.mean(held) >= 0.8 and abs(np.mean(errors)) < 0.04


def test_the_sheet_seeks_a_rare_class_and_the_estimates_stay_unbiased():
    """The model ranks well, but its logits are too steep and too high."""
    random, output = np.random.default_rng(0), Classes((0, 1), (1, 3), positive=1, rare=(1,))
    positives, errors = [], []
    for seed in range(30):
        logit = 2 * random.normal(size=1000) - 4.5
        labels = np.int64(random.random(1000) < special.expit(logit))  # 4% of them
        seen = outputs(logit[:, None], 1.2 * logit + 1)
        chances = sampling._of_rare_classes(seen.blended, output)
        rows = sampling.stratified_draw(seen, output, 50, seed, chances)
        others, truth = np.delete(seen.blended, rows, 0), np.delete(labels, rows)
        posterior = classification.prior_for(others).updated(seen.blended[rows], labels[rows])
        names = "auroc", "recall", "precision"
        found = classification.measure(posterior, others, output, names)
        errors.append([found[x].value - output.metric(x, others, truth) for x in names])
        positives.append(labels[rows].sum())
    assert np.mean(positives) > 10  # where a random sheet has 2
    np.testing.assert_allclose(np.mean(errors, axis=0), 0, atol=0.06)


def blobs(random):
    """Eight normal classes in 30 dimensions, whose means five labels each place poorly."""
    labels = np.arange(1600) % 8
    return 0.65 * random.normal(size=(8, 30))[labels] + random.normal(size=(1600, 30)), labels


def spirals(random):
    labels, angle = np.arange(1200) % 2, 3 * np.pi * np.sqrt(random.uniform(0.02, 1, 1200))
    points = (angle * np.array([np.cos(angle), np.sin(angle)]) * (2 * labels - 1)).T
    return points + 0.15 * random.normal(size=points.shape), labels


@pytest.mark.parametrize("shape", [blobs, spirals])
def test_unlabelled_rows_show_where_a_class_goes_on(shape, monkeypatch):
    """The frozen model knows nothing, and half of the rows are new to the refinement."""
    place, labels = shape(np.random.default_rng(0))
    half, classes = len(labels) // 2, labels.max() + 1
    even = np.full((len(labels), classes), 1 / classes)
    seen = Outputs(place, even[:, None], even)

    def errors():
        refinement, _ = kernels.KernelRefinement.fit(
            seen.take(slice(40)), labels[:40], seen.take(slice(half)), classes=classes, layer="rows"
        )
        stored = kernels.KernelRefinement.from_state("rows", refinement.state())
        return np.mean(stored(seen).argmax(axis=1)[half:] != labels[half:])

    with_them = errors()
    monkeypatch.setattr(graph, "FEWEST_ROWS", np.inf)
    assert with_them < 0.7 * errors()
