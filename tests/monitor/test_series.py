"""Periods, their order, and what the labels of one do for the next."""

import html
import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from scipy import special

import jaxda
from jaxda.monitor import distributions
from jaxda.monitor.summary import LEVELS
from tests.monitor.conftest import MONTHS, amounts, customers, logits, outcomes
from tests.report.browser import on_a_phone

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
DAYS = pd.date_range("2023-12-01", periods=90)


def names(report):
    return [period["name"] for period in report["periods"]]


def page(report, tmp_path):
    report.save(tmp_path / "page.html")
    return (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([10, 2, 1, 2, 10], ["1", "2", "10"]),
        ([2024, 2023], ["2023", "2024"]),
        ([11, 12, 1, 2], ["11", "12", "1", "2"]),
        (["Apr", "Feb", "Jan", "Mar"], MONTHS[:4]),
        (["Nov", "Dec", "Jan"], ["Nov", "Dec", "Jan"]),
        (["Q1 2024", "Q4 2023", "Q2 2024"], ["Q4 2023", "Q1 2024", "Q2 2024"]),
        (["w10", "w9", "w10"], ["w9", "w10"]),
        (["pilot", "launch"], ["pilot", "launch"]),
        (DAYS[::-1], ["2023-12", "2024-01", "2024-02"]),
        (DAYS[3:20].strftime("%d/%m/%Y"), ["2023-12-04", "2023-12-11", "2023-12-18"]),
        (DAYS[:2], ["2023-12-01", "2023-12-02"]),
    ],
)
def test_periods_come_in_their_order(regressor, values, expected):
    later = customers(3, len(values)).assign(when=values)
    report = regressor.check(later, by="when")
    assert names(report) == expected and report["warnings"] == []
    assert sum(period["rows"] for period in report["periods"]) == len(values)


def test_what_cannot_be_cut_is_refused(regressor):
    later = customers(3, 500)
    with pytest.raises(jaxda.InputError, match="'month'"):
        regressor.check(later, by="mnth")
    with pytest.raises(jaxda.InputError, match="too many"):
        regressor.check(later, by="income")
    with pytest.raises(jaxda.InputError, match="empty in 499 rows"):
        regressor.check(later.assign(when=["a"] + [None] * 499), by="when")
    with pytest.raises(jaxda.InputError, match="same form"):
        regressor.check([later, later], amounts(later, 0))


def test_a_file_is_cut_by_the_column_that_weighed_the_source(cli, tmp_path):
    for seed, name in enumerate(("old", "new")):
        table = customers(seed, 200)
        table = table.assign(y=outcomes(table, seed), wave=1 + np.arange(200) % 2)
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    files, keys = [tmp_path / "old.csv", tmp_path / "new.csv"], ["--set=data.weight=wave"]
    keys += ["--set=method.name=linear", "--label", "y", "--workdir", tmp_path / "run"]
    assert cli("adapt", *files, *keys)[0] == 0
    assert names(jaxda.load(tmp_path / "run").check(files[1], by="wave")) == ["1", "2"]


def test_each_way_of_giving_a_series_finds_the_same(classifier, cli, tmp_path):
    classifier.save(tmp_path / "model")
    parts = {"a.csv": customers(3, 200), "b.csv": customers(4, 200).assign(tenure=0.0)}
    for name, part in parts.items():
        part.to_csv(tmp_path / name, index=False)
    whole = pd.concat(part.assign(plan_of=name[0]) for name, part in parts.items())
    whole.to_csv(tmp_path / "whole.csv", index=False)

    def by_command(*arguments):
        assert cli("check", tmp_path / "model", *arguments, "--workdir", tmp_path / "out")[0] == 0
        return json.loads((tmp_path / "out/results.json").read_bytes())

    files = [tmp_path / name for name in parts]
    found = by_command(*files)
    assert names(found) == [*parts] and [x["adapt_again"] for x in found["periods"]] == [0, 1]
    last = found["periods"][-1]
    assert found | {"name": "b.csv"} == last | {"periods": found["periods"]}
    alone = by_command(files[1])
    cut = by_command(tmp_path / "whole.csv", "--by", "plan_of")
    assert pd.read_csv(tmp_path / "out/unfamiliar.csv")["id"].min() == 200
    in_python = (
        jaxda.load(tmp_path / "model").check(files),
        classifier.check(parts),
        classifier.check(whole.drop(columns="plan_of"), by=whole["plan_of"]),
    )
    for other in (alone, cut, *in_python):
        assert other["reasons"] == last["reasons"]
        assert other["estimated_range"] == pytest.approx(last["estimated_range"], abs=1e-3)


def test_late_labels_correct_every_later_estimate_and_never_their_own(classifier):
    periods = [customers(seed) for seed in (3, 4, 5)]
    labels = [outcomes(x, 7, slope=0.25) for x in periods[:2]]
    blind = classifier.check(periods)["periods"]
    first, _, last = classifier.check(periods, [*labels, None])["periods"]
    assert first["estimated_range"] == blind[0]["estimated_range"]

    chances = special.expit(0.25 * logits(periods[2]))
    given = classifier.predict(periods[2]) == 1
    truth = {
        "accuracy": np.where(given, chances, 1 - chances).mean(),
        "precision": chances[given].mean(),
    }
    for metric, value in truth.items():
        assert blind[2][f"estimated_target_{metric}"] > value + 0.1
        assert last[f"estimated_target_{metric}"] == pytest.approx(value, abs=0.04)
    low, high = last["estimated_range"]
    assert low < truth["accuracy"] < high < low + 0.25
    assert last["earlier_labelled_rows"] == 2000 and "earlier periods" in last["reasons"][0]
    assert not blind[2]["adapt_again"]


def test_they_correct_a_regressors_too(regressor):
    periods = [customers(3), customers(4)]
    report = regressor.check(periods, [amounts(periods[0], 7, noise=4), None])
    assert report["estimated_target_mae"] == pytest.approx(4 * np.sqrt(2 / np.pi), rel=0.1)
    assert report["adapt_again"] and report["run_estimated_mae"] < 1.2


def test_a_model_with_no_estimate_gains_one_from_them(of_a_rare_class):
    periods = [customers(3, 2000), customers(4, 2000)]
    labels = [outcomes(x, 7, bias=-6.5) for x in periods]
    first, last = of_a_rare_class.check(periods, labels)["periods"]
    assert first["estimated_target_auroc"] is None
    measured = {name: last[f"target_{name}"] for name in ("auroc", "f1", "cost")}
    measured |= {name: last[f"target_{name}"]["1"] for name in ("recall", "precision")}
    for metric, value in measured.items():
        low, high = last[f"estimated_{metric}_range"]
        assert low < value < high, metric


def test_a_broken_periods_labels_say_nothing_of_a_mended_one(classifier):
    broken, mended = customers(3), customers(4)
    report = classifier.check([broken.assign(tenure=0.0), mended], [outcomes(broken, 7), None])
    assert report["estimated_range"] == classifier.check(mended)["estimated_range"]


def test_a_steady_series_earns_narrower_ranges(regressor):
    periods = [customers(seed, 300) for seed in range(3, 11)]
    report = regressor.check(periods, [amounts(x, seed) for seed, x in enumerate(periods)])
    widths = [np.ptp(period["estimated_range"]) for period in report["periods"]]
    assert widths[-1] < 0.75 * widths[1]


def test_the_chart_has_each_estimate_measurement_and_alarm(classifier, tmp_path):
    periods = {"<b>": customers(3), "two": customers(4).assign(tenure=0.0), "three": customers(5)}
    report = classifier.check(periods, {x: outcomes(periods[x], 7) for x in ("<b>", "two")})
    text = page(report, tmp_path)
    assert text.count('<rect class="range"') == 3 and text.count('<rect class="alarm"') == 1
    assert "<bdi>&lt;b&gt;</bdi>" in text and "<bdi><b>" not in text
    ticks = re.findall(r'class="tick" x="-6" y="([\d.]+)%" dy="4">(\d+)%', text)
    places, values = np.array(ticks[::-1], float).T
    drawn = np.array(re.findall(r'class="measurement" cx="[\d.]+%" cy="([\d.]+)%', text), float)
    expected = [100 * period["target_accuracy"] for period in report["periods"][:2]]
    np.testing.assert_allclose(np.interp(drawn, places, values), expected, atol=0.01)


def test_a_change_is_drawn_and_told_by_its_direction_and_size(classifier, tmp_path):
    later = customers(3)
    later["plan"] = np.where(later["income"].rank() > 200, "plus", "basic")
    later = later.assign(income=0.8 * later["income"], spend=0.8 * later["spend"])
    text = page(classifier.check(later), tmp_path)
    by, old, new = map(
        float,
        re.search(r"(\d+)% lower: its median fell from ([\d.]+) to ([\d.]*\d)", text).groups(),
    )
    assert by == pytest.approx(20, abs=2) and new / old == pytest.approx(0.8, abs=0.02)
    assert text.count('<svg class="histograms"') == 2
    assert 'aria-label="X: 80%"' in html.unescape(text)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_browser_shows_a_series_on_a_narrow_phone(classifier, tmp_path):
    periods = {"w" * 90 + str(seed): customers(seed, 200, month=0) for seed in range(14)}
    periods["last"] = customers(3).assign(tenure=0.0, plan="x" * 90)
    seen = on_a_phone(page(classifier.check(periods), tmp_path), tmp_path)
    assert seen["overflow"] == 0 and "Period by period" in seen["text"]


def test_a_histogram_has_the_distributions_own_shares():
    drawn = distributions.of_numbers(special.ndtri(LEVELS), special.ndtri(LEVELS) + 1)
    edges = np.r_[-np.inf, np.linspace(*drawn.span, len(drawn.before) + 1)[1:-1], np.inf]
    np.testing.assert_allclose(drawn.before, np.diff(special.ndtr(edges)), atol=0.006)
    np.testing.assert_allclose(drawn.after, np.diff(special.ndtr(edges - 1)), atol=0.006)
    whole = distributions.of_numbers(np.repeat(np.arange(25.0), 4), np.repeat(np.arange(25.0), 4))
    assert set(whole.before[:-1]) == {0.08}, "no bin has more whole numbers than another"
