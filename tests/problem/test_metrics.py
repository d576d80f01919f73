import numpy as np
import pytest
from scipy import special
from sklearn import metrics

from jaxda.ensemble.recalibration import Recalibration
from jaxda.problem.classes import Classes

BY_THE_LIBRARY = {
    "recall": lambda truth, given, _: metrics.recall_score(truth, given),
    "precision": lambda truth, given, _: metrics.precision_score(truth, given),
    "f1": lambda truth, given, _: metrics.f1_score(truth, given),
    "auroc": lambda truth, _, claims: metrics.roc_auc_score(truth, claims),
    "average_precision": lambda truth, _, claims: metrics.average_precision_score(truth, claims),
    "cost": lambda truth, given, _: np.mean(7 * (truth & ~given) + 2 * (~truth & given)),
}
OUTPUT = Classes(("ok", "fraud"), weights=(2, 7), positive=1, costs=(2, 7))


@pytest.mark.parametrize("name", BY_THE_LIBRARY)
def test_each_set_of_labels_gets_the_librarys_score(name):
    random = np.random.default_rng(0)
    claims = random.random(200).round(1)  # with ties
    truths = random.random((4, 200)) < claims  # in which the positive class may be the commoner
    found = OUTPUT.metric_of_each(name, np.c_[1 - claims, claims], truths.astype(int))
    given = 7 * claims > 2 * (1 - claims)
    np.testing.assert_allclose(found, [BY_THE_LIBRARY[name](x, given, claims) for x in truths])


def test_labels_correct_the_estimates_of_an_overconfident_model():
    random = np.random.default_rng(0)
    logits = random.normal(-2, 3, 12_000)
    outputs = special.softmax(np.c_[0 * logits, logits], axis=1)
    truth = (random.random(len(logits)) < special.expit(logits / 2 - 1)).astype(int)
    prior = Recalibration.independent(2, likeliest=(0, 0.3), slope=(1, 0.3), bias=(0, 0.5))
    posterior = prior.updated(outputs[:2000], truth[:2000])
    before, after = (x.estimates(outputs, OUTPUT, BY_THE_LIBRARY) for x in (prior, posterior))
    for name in "auroc", "precision", "f1", "cost":
        true = OUTPUT.metric(name, outputs, truth)
        assert abs(after[name].value - true) < 0.03 < abs(before[name].value - true), name
        assert after[name].high - after[name].low < 0.12
