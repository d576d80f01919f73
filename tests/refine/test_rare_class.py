"""A rare class, costs and a threshold, from the first run to the refined model's export."""

import itertools
import json
import pickle
import tomllib

import numpy as np
import pandas as pd
import pytest
import tomli_w
from scipy import special, stats
from sklearn import metrics

import jaxda
from jaxda.problem.classes import Classes
from jaxda.problem.decisions import Aim, Model
from jaxda.problem.metrics import jackknife_margin
from jaxda.result import ESTIMATED

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def claims(seed, rows=1500, level=-3.1):
    """6% are fraud, and hardly any row is likelier to be than not."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=[*"abc"])
    chance = special.expit(0.9 * frame["a"] + level)
    return frame, np.where(random.random(rows) < chance, "fraud", "ok")


(X, Y), (TARGET, TRUTH) = claims(0), claims(1)


def fitted(x=X, y=Y, target=TARGET, **keys):
    config = {f"method.{key}": value for key, value in keys.items()}
    return jaxda.DomainAdaptiveClassifier("linear", config=config).fit(x, y, X_target=target)


def test_by_default_a_rare_class_is_found_and_under_accuracy_it_is_not():
    model = fitted()
    chances, found = model.predict_proba(TARGET)[:, 0], model.predict(TARGET) == "fraud"
    assert chances.mean() == pytest.approx(np.mean(Y == "fraud"), abs=0.01)
    # The best threshold for F1 is half of the best F1 (Lipton et al., 2014).
    expected_f1 = 2 * chances[found].sum() / (found.sum() + chances.sum())
    assert model.report()["threshold"] == pytest.approx(expected_f1 / 2, rel=0.1)
    assert np.mean(found[TRUTH == "fraud"]) > 0.25
    assert np.mean(fitted(metric="accuracy").predict(TARGET) == "fraud") < 0.005


def test_a_rare_class_among_three_is_found():
    y, truth = (
        np.where((y == "ok") & (x["b"] > 0), "other", y) for x, y in [(X, Y), (TARGET, TRUTH)]
    )
    model = fitted(y=y)
    assert model.report()["rare_classes"] == ("fraud",)
    assert np.mean(model.predict(TARGET)[truth == "fraud"] == "fraud") > 0.2


def test_without_a_rare_class_a_row_gets_the_likeliest():
    model = fitted(*claims(0, level=-1))
    assert (model.report()["metric"], model.report()["threshold"]) == ("accuracy", 0.5)


@pytest.mark.parametrize(
    ("keys", "threshold"),
    [
        ({"threshold": 0.2}, 0.2),
        ({"threshold.ok": 0.9}, 0.1),
        ({"costs.fraud": 15}, 1 / 16),
        ({"costs.fraud": 15, "threshold": 0.2}, 0.2),
    ],
)
def test_the_users_rule_outlasts_a_pickle_and_labels(keys, threshold):
    model = pickle.loads(pickle.dumps(fitted(**keys)))
    rows = model.to_label_
    model.refine(TARGET.iloc[rows], TRUTH[rows], X_target=TARGET)
    chances = model.predict_proba(TARGET)[:, 0]
    np.testing.assert_array_equal(model.predict(TARGET) == "fraud", chances >= threshold)
    report = model.report()
    assert report["threshold"] == pytest.approx(threshold) and report["positive_class"] == "fraud"
    assert ("estimated_cost_range" in report) == ("costs.fraud" in keys)


def test_a_threshold_is_for_the_users_own_score_and_a_tie_reaches_it():
    """Their score is of the common class."""
    x, target = (x.assign(safe=special.expit(3 - x["a"]).round(2)) for x in (X, TARGET))
    config = {"data.scores": "safe", "method.threshold": 0.8}
    model = jaxda.DomainAdaptiveClassifier("linear", config=config).fit(x, Y, X_target=target)
    scores = np.float32([[0.19, 0.81], [0.2, 0.8], [0.21, 0.79]])
    assert model.predictor_.output.decide(scores).tolist() == [1, 0, 0]


@pytest.mark.parametrize(
    ("y", "threshold", "message"),
    [
        (Y, 30, "method.threshold = 30: input should be less than 1"),
        (Y, {"fraud": 2}, "method.threshold.fraud = 2: input should be less than 1"),
        (Y, {"frod": 0.2}, "unknown class in method.threshold: 'frod'"),
        (Y, {"fraud": 0.2, "ok": 0.3}, "takes one class"),
        (np.arange(len(Y)) % 3, 0.2, "is for two classes"),
    ],
)
def test_a_wrong_threshold_is_refused(y, threshold, message):
    with pytest.raises(jaxda.InputError, match=message):
        fitted(y=y, threshold=threshold)


def test_the_jackknife_gives_a_means_textbook_margin():
    values = np.random.default_rng(0).normal(size=30)
    margin = jackknife_margin(lambda rows: values[rows].mean(), 30)
    assert margin == pytest.approx(stats.t.ppf(0.975, 29) * stats.sem(values), rel=1e-3)


@pytest.mark.parametrize("keys", [{}, {"costs": {"1": 15}}])
def test_models_are_compared_by_what_leads_and_not_by_accuracy(keys):
    random = np.random.default_rng(0)
    logit = 1.5 * random.normal(size=3000) - 3.5
    truth = np.int64(random.random(3000) < special.expit(logit))
    classes = Classes((0, 1), positive=1, rare=(1,))
    aim = Aim.from_method(keys, classes)

    def model(logit):
        outputs = special.expit(np.c_[-logit, logit])
        return Model(aim.with_decisions(classes, outputs), outputs)

    good = model(logit)
    blind = Model(
        Classes((0, 1), positive=1, costs=good.output.costs), np.tile([0.9, 0.1], (3000, 1))
    )
    assert good.output.metric("accuracy", good.outputs, truth) < np.mean(truth == 0)
    assert (aim.compare(good, blind, truth), aim.compare(blind, good, truth)) == ("better", "worse")
    twins = [model(logit + 0.3 * random.normal(size=3000)) for _ in range(21)]
    outcomes = [aim.compare(one, other, truth) for one, other in itertools.pairwise(twins)]
    assert outcomes.count("unclear") >= 17


@pytest.fixture
def adapt(tmp_path, cli):
    X.assign(y=Y).to_csv(tmp_path / "s.csv", index=False)
    TARGET.assign(y=TRUTH).to_csv(tmp_path / "t.csv", index=False)

    def run(*settings):
        flags = [
            x
            for setting in ("method.name=linear", "data.label=y", *settings)
            for x in ("--set", setting)
        ]
        files = tmp_path / "s.csv", tmp_path / "t.csv"
        status, said, errors = cli("adapt", *files, "--workdir", tmp_path / "run", *flags)
        assert status == 0, errors
        return json.loads((tmp_path / "run/results.json").read_bytes()), said

    return run


@pytest.mark.slow
def test_the_loop_leads_with_the_cost_and_the_rare_class(adapt, cli, tmp_path):
    adapt("method.threshold=0.3")
    results, said = adapt("method.costs.fraud=15")  # on the finished run
    given = pd.read_csv(tmp_path / "run/predictions.csv")["prediction"]
    cost = np.mean((given != TRUTH) * np.where(TRUTH == "fraud", 15, 1))
    assert results["target_cost"] == pytest.approx(cost)
    assert said.index("Cost per row") < said.index("Recall") < said.index("Accuracy")
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    recall = metrics.recall_score(TRUTH, given, pos_label="fraud")
    assert f"Measured recall<b>{recall:.1%}" in page and "Measured accuracy" not in page

    sheet = pd.read_csv(tmp_path / "run/to_label.csv")
    sheet.assign(y=TRUTH[sheet["id"]]).to_csv(tmp_path / "filled.csv", index=False)
    refined = tmp_path / "refined"
    assert cli("refine", tmp_path / "run", tmp_path / "filled.csv", "--workdir", refined)[0] == 0
    results = json.loads((refined / "results.json").read_bytes())
    assert all(results[f"estimated_target_{metric}"] > 0 for metric in ESTIMATED)
    assert results["verdict"]["accuracy"].startswith("The cost per row on the other rows is")
    assert json.loads((refined / "figures.json").read_bytes())["recalibration"]
    assert cli("export", refined, "--output", tmp_path / "m.jax")[0] == 0
    about = json.loads((tmp_path / "m.jax.json").read_bytes())
    assert (about["positive_class"], about["costs"]) == ("fraud", [15, 1])


@pytest.mark.slow
def test_a_run_from_before_there_was_a_metric_keeps_to_accuracy(adapt, tmp_path):
    adapt()
    path = tmp_path / "run/config.toml"
    stored = tomllib.loads(path.read_text())
    del stored["method"]["metric"], stored["method"]["costs"]
    path.write_text(tomli_w.dumps(stored))
    results, _ = adapt()
    assert (results["metric"], results["threshold"]) == ("accuracy", 0.5)
    assert adapt("method.metric=auto")[0]["metric"] == "auroc"
