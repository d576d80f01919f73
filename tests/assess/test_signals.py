import numpy as np
import pytest
from scipy import special
from sklearn.linear_model import Ridge

from jaxda.assess import probe, verdict
from jaxda.assess.decision import Decision, Shift, decide, estimate_accuracy, estimate_shift
from jaxda.assess.signals import Evidence, Predictions, diversity, remoteness

RANDOM = np.random.default_rng(0)
LABELS = np.arange(200) % 2


def clusters(labels, gap=10):
    return RANDOM.normal(size=(len(labels), 2)) + gap * np.eye(2)[labels]


def model(on_target, on_source=LABELS):
    return Predictions(*(0.05 + 0.9 * np.eye(2)[labels] for labels in (on_source, on_target)))


TARGET = clusters(LABELS)
EVIDENCE = Evidence(clusters(LABELS), LABELS, TARGET, LABELS, 2)
NOISY = np.where(np.arange(200) < 40, 1 - LABELS, LABELS)


def test_the_probe_is_ridge_regression_with_an_intercept():
    own, other, y = RANDOM.normal(size=(20, 5)), RANDOM.normal(size=(4, 5)), RANDOM.normal(size=20)
    expected = Ridge(probe._RIDGE * own.var(axis=0).sum()).fit(own, y).predict(other)
    _, across = probe._smoothers(own, other)
    np.testing.assert_allclose(across @ (y - y.mean()) + y.mean(), expected)


def test_a_matching_bias_gives_the_wanted_shares():
    scores, wanted = RANDOM.normal(size=(2000, 3)), np.array([0.7, 0.3, 0])
    labels = (scores + probe.matching_bias(scores, wanted)).argmax(axis=1)
    np.testing.assert_allclose(np.bincount(labels, minlength=3) / 2000, wanted, atol=0.02)


def test_consistency_is_one_along_clusters_and_nil_at_random_or_after_a_collapse():
    assert EVIDENCE.consistency(LABELS) == 1
    assert abs(EVIDENCE.consistency(RANDOM.permutation(LABELS))) < 0.15
    assert EVIDENCE.consistency(0 * LABELS) == 0


def test_reverse_accuracy_sees_swapped_classes():
    assert [EVIDENCE.probe.reverse_accuracy(labels) for labels in (LABELS, 1 - LABELS)] == [1, 0]


def test_diversity_and_remoteness():
    assert diversity(np.array([0.5, 0.5, 0, 0]), np.full(4, 0.25)) == pytest.approx(0.5)
    grid = np.arange(10.0)[:, None] * [2, 0]
    assert remoteness(grid, grid + np.array([0, 6])) == pytest.approx(3)


def test_safe_and_better_models_are_averaged_and_the_others_vetoed():
    models = {
        "source_only": model(NOISY),
        "good": model(LABELS),
        "also good": model(LABELS),
        "no better": model(NOISY),
        "collapsed": model(0 * LABELS),
        "swapped": model(1 - LABELS, 1 - LABELS),
        "swapped on the target": model(1 - LABELS),
    }
    decision = decide(models, EVIDENCE, "source_only")
    assert decision.chosen == ["good", "also good"]
    assert "collapsed" in decision.vetoes["collapsed"]
    assert "on the source" in decision.vetoes["swapped"]
    assert "explain the source" in decision.vetoes["swapped on the target"]
    assert "no better" in decision.vetoes["no better"]


def test_the_control_is_kept_when_nothing_is_better():
    models = {"source_only": model(LABELS), "worse": model(NOISY)}
    assert decide(models, EVIDENCE, "source_only").chosen == ["source_only"]


def test_a_new_order_is_believed_only_where_the_target_has_clusters():
    def chosen(gap):
        random = np.random.default_rng(0)
        target = random.normal(size=(200, 40)) + gap * LABELS[:, None]
        evidence = Evidence(random.normal(size=(200, 40)), LABELS, target, LABELS, 2)
        models = {"source_only": model(NOISY), "reordered": model(LABELS)}
        return decide(models, evidence, "source_only")

    assert chosen(gap=3).chosen == ["reordered"]
    assert "reorders" in chosen(gap=0.35).vetoes["reordered"]


def test_class_shares_are_evened_out_only_where_the_target_has_clusters():
    def decision(gap):
        random, labels = np.random.default_rng(0), np.arange(600) % 3
        source, noise = random.normal(size=(2, 600, 40))
        evidence = Evidence(source, labels, noise + gap * np.eye(3, 40)[labels], labels, 3)
        skewed = np.where(np.arange(600) < 300, 0, labels)
        models = {
            name: Predictions(np.eye(3)[labels], np.eye(3)[predicted])
            for name, predicted in [("source_only", skewed), ("even", labels)]
        }
        return decide(models, evidence, "source_only")

    assert decision(gap=10).chosen == ["even"]
    assert "evens out" in decision(gap=1.5).vetoes["even"]


def test_the_estimate_is_agreement_discounted_by_doubt():
    def estimate(control, delivered):
        models = {"source_only": model(control), "chosen": model(delivered)}
        decision = Decision(["chosen"], {}, Shift(np.full(2, 0.5), 0, None), "")
        return estimate_accuracy(models, decision, EVIDENCE)

    assert estimate(NOISY, LABELS) == pytest.approx((0.8 + 1) / 2 * 0.95**0.5)
    assert estimate(0 * LABELS, 0 * LABELS) == pytest.approx(0.95**0.5 * 0.5**0.25)


@pytest.mark.parametrize("shares", [(0.85, 0.15), (0.7, 0.2, 0.1)])
def test_the_bias_leads_back_from_the_sources_shares_to_the_targets(shares):
    random, classes = np.random.default_rng(0), len(shares)
    labels, truth = np.arange(900) % classes, random.choice(classes, 900, p=shares)
    source, target = (
        2.5 * np.eye(classes)[y] + random.normal(size=(900, classes)) for y in (labels, truth)
    )
    control = Predictions(*(special.softmax(2.5 * x, axis=1) for x in (source, target)))
    evened = special.softmax(2.5 * target - np.log(shares), axis=1)
    adapted = control._replace(target=evened)
    bias = estimate_shift(control, adapted, Evidence(source, labels, target, labels, classes)).bias
    corrected = (np.log(evened) + bias).argmax(axis=1)
    assert np.mean(corrected == truth) > np.mean(adapted.labels == truth) + 0.01


def test_the_range_is_ten_points_each_way():
    decision = Decision(["source_only"], {}, Shift(np.full(2, 0.5), 0, None), "")
    models = {"source_only": model(LABELS)}
    _, estimate = verdict.judge(decision, 0.7, models, EVIDENCE, "accuracy", {}, None)
    assert estimate == pytest.approx((0.7, 0.6, 0.8))
