"""The user's own model is kept, unless the source shows that another is better."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.metrics import roc_auc_score

from jaxda import DomainAdaptiveClassifier, DomainAdaptiveRegressor
from jaxda.auto import own

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SETTINGS = {"steps": 100, "config": {"data.scores": "risk"}}


def both(scores):
    return np.c_[1 - scores, scores]


def claims(seed, *, knows):
    """The label follows `a`, `b` and a fact in no column. The score `knows` some of them."""
    random = np.random.default_rng(seed)
    parts = dict(zip(("a", "b", "secret"), random.normal(size=(3, 1200)), strict=True))
    labels = random.random(1200) < special.expit(1.5 * sum(parts.values()) - 3.5)
    risk = special.expit(1.5 * sum(parts[name] for name in knows))  # as with balanced classes
    return pd.DataFrame({"a": parts["a"], "b": parts["b"], "risk": risk}), np.int64(labels)


def test_the_error_of_an_auroc_is_its_spread_between_samples():
    random = np.random.default_rng(0)
    labels = np.int64(np.arange(300) < 60)
    samples = special.expit(labels + random.normal(size=(400, 300)))
    found = [own._auroc(both(scores), labels) for scores in samples]
    assert found[0][0] == pytest.approx(roc_auc_score(labels, samples[0]))
    errors = [np.linalg.norm(influence) for _, influence in found]
    assert np.mean(errors) == pytest.approx(np.std([area for area, _ in found]), rel=0.1)


def test_a_model_as_good_as_the_users_seldom_displaces_it():
    random = np.random.default_rng(0)
    labels = np.int64(np.arange(300) < 30)

    def share():
        shared = labels + random.normal(size=300)
        scores = (both(special.expit(shared + 0.1 * random.normal(size=300))) for _ in range(2))
        return own.compare(*scores, labels).share

    assert np.mean([share() > 0 for _ in range(100)]) <= 0.05


@pytest.mark.slow
def test_a_model_that_knows_more_is_delivered_unchanged_and_its_metrics_are_estimated():
    source, (target, truth) = (claims(seed, knows=("a", "b", "secret")) for seed in (0, 1))
    model = DomainAdaptiveClassifier(**SETTINGS).fit(*source, X_target=target)
    np.testing.assert_allclose(model.predict_proba(target)[:, 1], target["risk"], atol=1e-5)
    report = model.report()
    assert report["chosen"] == "your_model" and "unchanged" in report["verdict"]["outcome"]
    low, high = report["estimated_auroc_range"]
    assert low < roc_auc_score(truth, target["risk"]) < high < low + 0.2
    # Its scores are far too high for a class of one in seven, and the threshold allows for that.
    given = model.predict(target) == 1
    assert truth[given].mean() > 0.55 and given[truth == 1].mean() > 0.55
    assert report["estimated_target_precision"] == pytest.approx(truth[given].mean(), abs=0.08)
    if high > low + 0.15:
        pytest.xfail(f"the AUROC's range should be 15 points wide, and is {100 * (high - low):.0f}")


@pytest.mark.slow
def test_a_model_that_misses_a_column_is_blended_and_the_verdict_says_so():
    source, (target, truth) = (claims(seed, knows=("a", "secret")) for seed in (0, 1))
    model = DomainAdaptiveClassifier(**SETTINGS).fit(*source, X_target=target)
    delivered = roc_auc_score(truth, model.predict_proba(target)[:, 1])
    assert delivered > roc_auc_score(truth, target["risk"]) + 0.02
    report = model.report()
    (weight,) = (x["weight"] for x in report["candidates"] if x["name"] == "your_model")
    assert f"your own model has {weight:.0%} of the weight" in report["verdict"]["outcome"]


@pytest.mark.slow
def test_a_gain_that_rests_on_the_sources_own_months_is_no_evidence():
    random = np.random.default_rng(0)
    source, labels = claims(0, knows=("a", "b", "secret"))
    target, _ = claims(1, knows=("a", "b", "secret"))
    months = np.array(["Jan", "Feb", "Mar", "Apr"])
    source["when"], target["when"] = random.choice(months, (2, 1200))
    labels |= (source["when"] == "Jan") & (random.random(1200) < 0.4)
    chosen = [
        DomainAdaptiveClassifier(**SETTINGS)
        .fit(source.replace(names), labels, X_target=target.replace(names))
        .report()["chosen"]
        for names in ({}, dict(zip(months, ["north", "east", "south", "west"], strict=True)))
    ]
    assert chosen[0] == "your_model" != chosen[1]


@pytest.mark.slow
def test_a_regressor_that_is_as_good_as_can_be_is_kept():
    random = np.random.default_rng(0)
    source, target = (pd.DataFrame(x, columns=[*"ab"]) for x in random.normal(size=(2, 400, 2)))
    source, target = (x.assign(risk=x.a + x.b) for x in (source, target))
    labels = source.risk + random.normal(size=400)
    model = DomainAdaptiveRegressor(**SETTINGS).fit(source, labels, X_target=target)
    np.testing.assert_allclose(model.predict(target), target.risk, atol=1e-4)
    assert "unchanged" in model.report()["verdict"]["outcome"]
