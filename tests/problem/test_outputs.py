import numpy as np
import pytest
from sklearn import metrics

from jaxda.problem.classes import Classes


def score(probabilities, truth, names):
    width = probabilities.shape[1]
    return vars(Classes(tuple(names[:width])).score(probabilities, truth, names[width:]))


def test_two_classes_are_ranked_by_the_rarer_one():
    rare = np.array([0.9, 0.3, 0.6, 0.2, 0.1])
    scores = score(np.stack([rare, 1 - rare], axis=1), np.array([0, 0, 1, 1, 1]), ["ill", "well"])
    assert scores.pop("recall") == pytest.approx({"ill": 1 / 2, "well": 2 / 3})
    assert scores == pytest.approx(
        {
            "accuracy": 3 / 5,
            "balanced_accuracy": 7 / 12,
            "f1": 1 / 2,
            "auroc": 5 / 6,
            "average_precision": (1 + 2 / 3) / 2,
            "majority_baseline": 3 / 5,
        }
    )


def test_a_class_that_the_model_lacks_is_scored_as_wrong():
    scores = score(np.eye(2)[[0, 1, 1]], np.array([0, 1, 2]), "abc")
    assert scores["recall"] == {"a": 1, "b": 1, "c": 0}


def test_one_class_cannot_be_ranked():
    assert score(np.eye(2)[[0, 1]], np.array([0, 0]), "ab")["auroc"] is None


def test_rankings_with_ties_are_scikit_learns():
    random = np.random.default_rng(0)
    claims, truth = random.dirichlet([1, 1, 1], 200).round(1), random.integers(3, size=200)
    scores, indicators = score(claims, truth, "abc"), np.eye(3)[truth]
    assert scores["auroc"] == pytest.approx(metrics.roc_auc_score(indicators, claims))
    precision = metrics.average_precision_score(indicators, claims)
    assert scores["average_precision"] == pytest.approx(precision)
    f1 = metrics.f1_score(truth, np.float32(claims).argmax(axis=1), average="macro")
    assert scores["f1"] == pytest.approx(f1)
