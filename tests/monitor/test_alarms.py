"""An alarm means a broken column or a probable loss, and never a season or the calendar."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import jaxda
from jaxda.monitor.alarms import Measurement, of_rows
from jaxda.monitor.calendars import calendar_columns
from jaxda.monitor.relations import Correlations
from jaxda.monitor.standing import Standing
from jaxda.monitor.summary import LEVELS, Summary
from jaxda.problem.classes import Classes
from jaxda.result import Estimate
from tests.monitor.conftest import MONTHS, amounts, customers, outcomes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def kinds(report):
    return {shift["column"]: shift["kind"] for shift in report["shifts"]}


def shuffled(x, *columns):
    order = np.random.default_rng(0).permutation(len(x))
    return x.assign(**{name: x[name].to_numpy()[order] for name in columns})


@pytest.mark.parametrize("model", ["classifier", "regressor"])
def test_no_month_of_the_year_raises_an_alarm(request, model):
    year = {name: customers(10 + at, month=at) for at, name in enumerate(MONTHS)}
    periods = request.getfixturevalue(model).check(year)["periods"]
    assert [period["reasons"] for period in periods] == [[]] * 12
    assert {"cold", "heating", "snow"} == kinds(periods[0]).keys(), "the season is still shown"


def test_what_the_source_had_is_no_fault_though_the_target_lacked_it():
    x = customers(0)
    model = jaxda.DomainAdaptiveRegressor("linear").fit(
        x, amounts(x, 0), X_target=customers(1, month=0)
    )
    july = customers(2, month=6)
    report = model.check(july)
    assert kinds(report)["snow"] == "recurring" and report["reasons"] == report["warnings"] == []
    assert "'cold' seems to be broken" in model.check(july.assign(cold=0.0))["reasons"][0]


def summary(name, values):
    if isinstance(values[0], str):
        shares = pd.Series(values).value_counts(normalize=True).to_dict()
        return Summary(500, np.zeros(0), np.zeros((0, 100)), categories={name: shares})
    quantiles = np.quantile(values, LEVELS, method="inverted_cdf")
    return Summary(500, np.zeros(1), quantiles[None].astype(float), [name])


@pytest.mark.parametrize(
    ("name", "known", "later", "expected"),
    [
        ("when", MONTHS[:6], ["Jul"], True),
        ("when", ["Monday", "Tuesday"], ["Sunday"], True),
        ("when", ["2023Q4", "2024Q1"], ["2024Q2"], True),
        ("when", range(1, 13), [3], True),
        ("claim_month", range(7, 13), [1], True),
        ("DayOfWeek", range(7), [0], True),
        ("fiscal year", [2021, 2022], [2023], True),
        ("yearmonth", [202311, 202312], [202401], True),
        ("period", ["P1", "P2"], ["P3"], True),
        ("month", range(1, 13), [0], False),
        ("month", range(1, 13), [3000], False),
        ("month", MONTHS, ["unknown"], False),
        ("hours_per_week", range(1, 50), [40], False),
        ("visits_last_month", range(10), [0], False),
        ("months_as_customer", range(1, 11), [1], False),
        ("year_built", range(1920, 2020), [1990], False),
        ("rating", range(1, 6), [3], False),
        ("city", ["Marseille", "Augsburg"], ["Augsburg"], False),
    ],
)
def test_a_column_of_the_calendar_is_told_by_its_name_or_its_values(name, known, later, expected):
    found = calendar_columns([summary(name, [*known])], summary(name, later))
    assert bool(found) == expected


def test_a_column_with_one_value_for_each_file_is_no_fault():
    x = customers(0).assign(batch=np.repeat([*"abcd"], 250))
    model = jaxda.DomainAdaptiveClassifier("linear")
    model.fit(x, outcomes(x, 0), X_target=customers(1).assign(batch="d"))
    assert model.check(customers(2).assign(batch="e"))["reasons"] == []


@pytest.mark.parametrize("rows", [1, 2, 5, 12])
def test_a_few_rows_are_too_few_to_tell(classifier, rows):
    later = customers(3, rows)
    later.loc[0, "tenure"] = 40
    report = classifier.check(later)
    assert report["too_few_rows"] and not (report["adapt_again"] or report["shifts"])
    assert "too few rows to tell" in repr(report)


@pytest.mark.parametrize("column", ["income", "spend", "plan"])
def test_a_column_that_is_out_of_step_is_named(classifier, column):
    later = customers(3)
    report = classifier.check(later.assign(**{column: np.roll(later[column], 1)}))
    assert kinds(report) == {column: "out_of_step"}
    assert f"{column!r} no longer goes with" in report["reasons"][0]


def test_so_are_columns_that_a_join_has_moved_together(classifier):
    report = classifier.check(shuffled(customers(3), "spend", "plan"))
    assert report["adapt_again"] and "out_of_step" in kinds(report).values()


def test_a_runs_own_target_may_be_out_of_step():
    x = customers(0)
    model = jaxda.DomainAdaptiveClassifier("linear")
    model.fit(x, outcomes(x, 0), X_target=shuffled(customers(1), "spend"))
    assert kinds(model.report()) == {"spend": "out_of_step"}


def test_a_new_relation_is_listed_and_is_no_fault(regressor):
    later = customers(3)
    report = regressor.check(later.assign(tenure=(later["income"] - 50) / 10))
    assert "relation" in kinds(report).values() and not report["adapt_again"]


def test_correlations_are_spearmans():
    values = np.random.default_rng(0).poisson(2, (200, 3)).cumsum(axis=1)
    expected = stats.spearmanr(values).statistic
    np.testing.assert_allclose(Correlations.from_values(values).matrix, expected, atol=1e-6)


def test_a_column_that_jumps_alone_is_broken(classifier):
    later = customers(3)
    report = classifier.check(later.assign(spend=later["spend"] + 8))
    assert kinds(report) == {"spend": "jump"} and "'spend'" in report["reasons"][0]
    richer = later.assign(spend=later["spend"] + 12, income=later["income"] + 30)
    (reason,) = classifier.check(richer)["reasons"][:1]
    assert "relies on 'income'" in reason and "never met" in reason


def test_a_rare_class_leads_and_its_collapse_is_an_alarm(of_a_rare_class):
    later = customers(3, 2000)
    truth = outcomes(later, 3, bias=-6.5)
    assert not of_a_rare_class.check(later, truth)["adapt_again"]

    collapsed = np.random.default_rng(0).permutation(truth)
    report = of_a_rare_class.check(later, collapsed)
    auroc = metrics.roc_auc_score(collapsed, of_a_rare_class.predict_proba(later)[:, 1])
    assert f"the AUROC is {auroc:.2f}, where" in report["reasons"][0]
    assert report["target_accuracy"] > 0.8 and "ccuracy" not in repr(report)
    assert all(name in repr(report) for name in ("recall of '1'", "precision of '1'", "cost"))


def test_labels_of_the_flagged_rows_alone_measure_nothing(of_a_rare_class):
    later = customers(3, 2000)
    flagged = of_a_rare_class.predict(later) == 1
    report = of_a_rare_class.check(later, np.where(flagged, outcomes(later, 3, bias=-6.5), np.nan))
    assert report["target_cost"] > 0.5 and not report["adapt_again"]
    assert "not a fair sample" in report["warnings"][0]


def test_labels_that_show_no_loss_outrank_the_signs_of_one(regressor):
    later = customers(3)
    later = later.assign(spend=later["spend"] + 12, income=later["income"] + 30)
    assert regressor.check(later)["adapt_again"]
    truth = regressor.predict(later) + np.random.default_rng(0).normal(0, 0.5, len(later))
    assert not regressor.check(later, truth)["adapt_again"]


def test_a_model_that_remembers_only_what_an_earlier_release_did(of_a_rare_class):
    confidence = of_a_rare_class.output.confidence(of_a_rare_class.predict_proba(customers(1)))
    standing = Standing(confidence, estimate=Estimate(0.9, 0.8, 1), worst=0.8)
    reference = dataclasses.replace(of_a_rare_class.reference, standing=standing, relations=None)
    model = dataclasses.replace(of_a_rare_class, reference=reference)
    later = customers(3, 2000)
    truth = outcomes(later, 3, bias=-6.5)
    report = model.check(later, truth)
    assert report["estimated_target_accuracy"] == pytest.approx(0.9, abs=0.02)
    low, high = report["estimated_auroc_range"]
    assert low < report["target_auroc"] < high and not report["adapt_again"]
    assert model.check(later, truth[::-1])["adapt_again"]


@pytest.mark.parametrize(("row", "alarms"), [((0.9, 0.05, 0.05), 0), ((0.4, 0.3, 0.3), 1)])
def test_three_classes_with_a_rare_one_are_watched_for_lost_confidence(row, alarms):
    output, outputs = Classes((0, 1, 2), rare=(2,)), np.tile(row, (500, 1))
    found = of_rows(
        Standing(0.9), output, outputs=outputs, novelty=None, shifts=[], leading=["recall"]
    )
    assert len([*found]) == alarms


@pytest.mark.parametrize("metric", ["accuracy", "auroc", "recall", "precision", "cost"])
def test_a_standard_error_is_the_spread_between_samples(metric):
    output = Classes((0, 1), weights=(1, 5), positive=1, costs=(1, 5))
    random, found = np.random.default_rng(0), []
    for _ in range(150):
        chances = random.beta(0.5, 4, 800)
        outputs, truth = np.c_[1 - chances, chances], random.binomial(1, chances)
        found.append(Measurement.from_rows(metric, output, outputs, truth))
    values, errors = np.transpose(found)
    assert 0.85 < errors.mean() / values.std() < 1.4
