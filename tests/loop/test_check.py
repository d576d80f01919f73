import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxda
from tests.loop.conftest import patients, results

FAULTS = {
    "constant": lambda x: x.assign(weight=0),
    "missing": lambda x: x.assign(weight=x["weight"].where(x.index % 20 == 0)),
    "unit": lambda x: x.assign(weight=x["weight"] * 1000),
    "sentinel": lambda x: x.assign(weight=x["weight"].mask(x.index % 12 == 0, -9999)),
    "respelled": lambda x: x.assign(ward=x["ward"].map({"=north": "N", "süd": "S"})),
}


@pytest.fixture
def check(ward, cli, tmp_path):
    """From a copy of the model's folder alone."""
    model = shutil.copytree(ward.run / "model", tmp_path / "alone")

    def run(table):
        table.to_csv(tmp_path / "new.csv", index=False)
        status, *run.said = cli("check", model, tmp_path / "new.csv", "--workdir", tmp_path / "out")
        assert status == 0, run.said
        return results(tmp_path / "out")

    return run


def test_a_file_like_the_target_raises_no_alarm(ward, check):
    found = check(patients(7).drop(columns="state"))
    assert not (found["adapt_again"] or found["shifts"] or found["warnings"])
    expected = results(ward.run)["estimated_target_accuracy"]
    assert found["estimated_target_accuracy"] == pytest.approx(expected, abs=0.03)
    assert found["target_accuracy"] is None and found["unfamiliar_share"] < 0.03


def test_labels_show_what_no_column_does(ward, check):
    later = patients(7, cut=1.5)
    found = check(later)
    assert found["target_accuracy"] == np.mean(
        jaxda.load(ward.run).predict(later) == later["state"]
    )
    assert found["adapt_again"] and not found["shifts"] and "labelled rows" in found["reasons"][0]


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_comes_before_a_drift_that_matters_more(check, tmp_path, kind):
    later = patients(7).drop(columns="state")
    found = check(FAULTS[kind](later.assign(dose=later["dose"] + 1)))
    fault, drift = found["shifts"]
    assert (fault["kind"], drift["column"], drift["kind"]) == (kind, "dose", "offset")
    assert drift["size"] == pytest.approx(0.383, abs=0.07)  # 2 Φ(1/2) − 1
    assert drift["importance"] > 0.8 and found["adapt_again"]
    assert fault["advice"] in check.said[0]
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "to be broken" in page and f"<bdi>{fault['column']}</bdi>" in page


def test_a_crowd_far_from_every_class_is_unfamiliar_and_lowers_the_estimate(ward, check, tmp_path):
    later = patients(7).drop(columns="state")
    later.loc[:149, "dose"] += 30
    found = check(later)
    assert found["unfamiliar_share"] == pytest.approx(0.25, abs=0.04) and found["adapt_again"]
    assert found["estimated_target_accuracy"] < found["run_estimated_accuracy"] - 0.2
    assert pd.read_csv(tmp_path / "out/unfamiliar.csv")["id"][:150].max() == 149


def test_a_runs_folder_holds_later_labels_to_those_of_its_target(ward, check, cli, tmp_path):
    """The model was never as good as it estimated, and has not got worse."""
    assert check(patients(7, cut=0.8))["adapt_again"]
    assert cli("check", ward.run, tmp_path / "new.csv", "--workdir", tmp_path / "out")[0] == 0
    assert not results(tmp_path / "out")["adapt_again"]


def test_predict_names_a_column_that_is_far_outside(ward, cli, tmp_path):
    FAULTS["unit"](patients(7)).to_csv(tmp_path / "new.csv", index=False)
    errors = cli("predict", ward.run, tmp_path / "new.csv", "--output", tmp_path / "out.csv")[2]
    assert "column 'weight' is far outside" in errors and "dose" not in errors
    with pytest.warns(UserWarning, match="'weight' is far outside"):
        jaxda.load(ward.run).predict(FAULTS["unit"](patients(7))[:1])


def test_a_runs_results_are_never_replaced(ward, cli):
    status, _, errors = cli("check", ward.run, ward.folder / "source.csv", "--workdir", ward.run)
    assert status == 2 and "no check's" in errors


def test_a_check_that_was_killed_goes_on_and_spares_the_users_own_file(ward, check, cli, tmp_path):
    later = patients(7)
    expected = check(later)
    for name in "results.json", "report.html":
        (tmp_path / "out" / name).unlink()
    assert check(later) == expected

    (tmp_path / "out/results.json").unlink()
    (tmp_path / "out/unfamiliar.csv").write_text("id,score,chance,my notes\n")
    status, _, errors = cli("check", ward.run, tmp_path / "new.csv", "--workdir", tmp_path / "out")
    assert status == 2 and "no check's" in errors


def test_every_warning_of_a_run_reaches_the_terminal_the_page_and_the_results(cli, tmp_path):
    patients(0).to_csv(tmp_path / "a.csv", index=False)
    FAULTS["respelled"](FAULTS["constant"](patients(1))).to_csv(tmp_path / "b.csv", index=False)
    flags = "--label", "state", "--workdir", tmp_path / "run", "--set", "method.name=linear"
    _, output, errors = cli("adapt", tmp_path / "a.csv", tmp_path / "b.csv", *flags)
    found = results(tmp_path / "run")
    assert {shift["kind"] for shift in found["shifts"]} == {"constant", "respelled"}
    page = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    for words in ("share no category", "It is 0 in 100% of the rows"):
        assert all(words in x for x in (output + errors, page, " ".join(found["warnings"])))


def test_a_run_of_the_first_release_is_refined_and_checked(cli, tmp_path):
    stored = shutil.copytree(Path(__file__).parents[1] / "release/0.1.0-auto", tmp_path / "old")
    run, source = stored / "finished", stored / "source.csv"
    assert cli("check", run, stored / "target.csv", "--workdir", tmp_path / "same")[0] == 0
    assert results(tmp_path / "same")["shifts"] == []
    assert cli("refine", run, source)[0] == 0
    assert results(stored / "finished-refined")["labelled_rows"] == 90
    alone = shutil.copytree(run / "model", tmp_path / "alone")
    assert "remembers nothing" in cli("check", alone, source, "--workdir", tmp_path / "x")[2]


def test_predict_says_nothing_of_dates_beyond_those_of_training(recwarn):
    """Each is clipped to the source's first or last, which rounding must not put past the limit."""
    table, random = patients(0, rows=100), np.random.default_rng(0)
    dates = {
        f"day{n}": np.datetime64("2024-01-01") + random.integers(300, size=100) for n in range(4)
    }
    x = table[["dose"]].assign(**dates)
    model = jaxda.DomainAdaptiveClassifier("linear").fit(x, table["state"], X_target=x[::2])
    for days in (-2000, 2000):
        model.predict(x.assign(**{name: day + days for name, day in dates.items()}))
    assert [str(x.message) for x in recwarn if "far outside" in str(x.message)] == []


def test_the_advice_after_labels_show_a_loss_learns_from_them(ward, check, cli, tmp_path):
    later = patients(7, cut=0.8)
    assert check(later.assign(state=later["state"].where(later.index % 3 == 0)))["adapt_again"]
    advised = next(line for line in check.said[0].splitlines() if "jaxda adapt" in line)
    advised = advised.replace("[--label COLUMN]", "--label state --set train.steps=100")
    files = {"SOURCE": ward.folder / "source.csv", "NEW_FILE": tmp_path / "new.csv"}
    words = [re.sub("|".join(files), lambda x: str(files[x[0]]), x) for x in advised.split()[1:]]
    assert cli(*words, "--workdir", tmp_path / "again")[0] == 0
    assert np.mean(jaxda.load(tmp_path / "again").predict(later) == later["state"]) > 0.9


def test_a_run_doubts_its_estimate_when_a_tenth_of_the_target_stands_apart():
    random = np.random.default_rng(0)
    centres = np.array([[4, 0, 0], [0, 4, 0], [14, 0, 9]])
    y, y_target = np.arange(600) % 2, np.where(np.arange(600) % 10, np.arange(600) // 10 % 2, 2)
    x, x_target = (random.normal(centres[labels]) for labels in (y, y_target))
    with pytest.warns(UserWarning, match="unfamiliar rows"):
        model = jaxda.DomainAdaptiveClassifier(steps=100).fit(x, y, X_target=x_target)
    report = model.report()
    assert report["unfamiliar_share"] < 0.15
    assert "unlike any source class" in report["verdict"]["trust"]
