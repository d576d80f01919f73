import json
import shutil

import jax
import numpy as np
import pandas as pd
import pytest

import jaxda
from jaxda.auto.background import Background
from jaxda.errors import TrainingError
from jaxda.learners.neural import Neural

BALANCED, SKEWED = np.arange(400) % 2, np.int64(np.arange(400) % 10 == 0)


def rows(labels, seed, gap=4):
    noise = np.random.default_rng(seed).normal(size=(len(labels), 4))
    return np.float32(gap * np.eye(4)[labels] + noise)


SOURCE = rows(BALANCED, 0), BALANCED
OFFSET = rows(BALANCED, 1) + np.float32([10, 0, 10, 0])


@pytest.fixture
def auto(tmp_path, cli):
    def run(name, target, *settings, source=SOURCE):
        np.savez(tmp_path / "source.npz", *source)
        np.savez(tmp_path / "target.npz", *target)
        config = tmp_path / "auto.toml"
        config.write_text(
            'data = { source = "source.npz", target = "target.npz" }\n'
            'method.name = "auto"\n'
            "model.hidden = [16]\n"
            "train = { steps = 200, learning_rate = 0.01 }"
        )
        overrides = [word for setting in settings for word in ("--set", setting)]
        status, output, errors = cli(
            "train", "--config", config, "--workdir", tmp_path / name, *overrides
        )
        assert status == 0, errors
        run.output = output
        return json.loads((tmp_path / name / "results.json").read_text())

    return run


def delivered(run):
    return {f.name: f.read_bytes() for f in [run / "predictions.csv", *(run / "model").iterdir()]}


@pytest.mark.slow
def test_an_offset_is_undone_whatever_the_targets_labels_are(auto, tmp_path):
    honest = auto("honest", (OFFSET, BALANCED))
    assert honest["source_only_target_accuracy"] < 0.7 and honest["target_accuracy"] > 0.95
    assert honest["baseline_target_accuracy"] < 0.8
    assert honest["verdict"]["adapted"] and honest["selected_by"] == "label-free signals"
    low, high = honest["estimated_range"]
    assert low <= honest["target_accuracy"] <= high

    shuffled = auto("shuffled", (OFFSET, np.random.default_rng(0).permutation(BALANCED)))
    absent = auto("absent", (OFFSET,))
    assert shuffled["target_accuracy"] < 0.6 and absent["target_accuracy"] is None
    for name, results in [("shuffled", shuffled), ("absent", absent)]:
        assert delivered(tmp_path / name) == delivered(tmp_path / "honest")
        for key in ("chosen", "estimated_target_accuracy", "verdict", "label_shift"):
            assert results[key] == honest[key]


def test_a_skewed_target_is_warned_of_and_not_forced_to_the_sources_shares(auto):
    results = auto("run", (rows(SKEWED, 1), SKEWED))
    assert any("label shift" in warning for warning in results["warnings"])
    assert results["predicted_shares"]["1"] == pytest.approx(0.1, abs=0.04)
    assert results["target_accuracy"] >= results["source_only_target_accuracy"] - 0.01


def test_rare_positives_that_cannot_be_learnt_get_no_good_verdict(auto):
    labels = np.int64(np.arange(2000) % 50 == 0)
    source, target = ((rows(labels, seed, gap=0), labels) for seed in (0, 1))
    results = auto("run", target, "method.metric=accuracy", source=source)
    assert results["target_accuracy"] == 0.98 and not results["verdict"]["adapted"]
    assert "This estimate is rough" in results["verdict"]["trust"]
    assert "no better than always" in results["verdict"]["accuracy"]
    assert "whose share is estimated at 98%" in results["verdict"]["accuracy"]
    assert results["estimated_target_auroc"] < 0.6 and results["source_recall"]["1"] == 0


def test_noisy_labels_lower_the_estimate(auto):
    noisy = np.where(np.random.default_rng(0).random(400) < 0.25, 1 - BALANCED, BALANCED)
    results = auto("run", (rows(BALANCED, 1), noisy), source=(SOURCE[0], noisy))
    low, high = results["estimated_range"]
    assert low < results["target_accuracy"] < high and not results["verdict"]["adapted"]
    # Three quarters can be got right, and the trees would get all of their own training rows.
    assert results["source_scored_on"] == "cross-validation, unadapted"
    low, high = results["source_accuracy_range"]
    assert low < 0.75 < high < low + 0.08


def test_what_the_labels_measured_leads_in_the_terminal_and_the_report(auto, cli, tmp_path):
    results = auto("run", (OFFSET, 1 - BALANCED))
    assert results["verdict"]["outcome"].startswith("Adapting probably helped")
    assert results["measured_outcome"].startswith("Adapting did harm")
    assert auto.output.index("Adapting did harm") < auto.output.index("probably helped")
    assert f"{results['baseline_target_accuracy']:.1%}" in auto.output
    assert cli("report", tmp_path / "run")[0] == 0
    assert "<strong>Adapting did harm." in (tmp_path / "run/report.html").read_text(
        encoding="utf-8"
    )


def test_the_metric_costs_and_prevalence_change_the_decisions_without_retraining(
    auto, cli, tmp_path
):
    source, target = ((rows(SKEWED, seed, gap=1.2), SKEWED) for seed in (0, 1))
    run = tmp_path / "run"

    def found(*settings):
        results = auto("run", target, *settings, source=source)
        return results, pd.read_csv(run / "predictions.csv")

    plain, _ = found("method.metric=accuracy")
    written = (run / "candidates/linear/model.json").stat().st_mtime_ns
    by_f1, _ = found("method.metric=f1")
    assert by_f1["target_f1"] > plain["target_f1"] + 0.03
    balanced, _ = found("method.metric=balanced_accuracy")
    assert balanced["target_balanced_accuracy"] > plain["target_balanced_accuracy"] + 0.08
    _, known = found("data.prevalence.1=0.4")
    assert known["p_1"].mean() == pytest.approx(0.4, abs=0.001)

    _, costly = found("method.costs.1=4")
    np.testing.assert_array_equal(costly["prediction"], costly["p_1"] > 1 / 5)
    assert (costly["confidence"] < 0.5).any()
    np.testing.assert_array_equal(jaxda.load(run).predict(target[0]), costly["prediction"])
    assert (run / "candidates/linear/model.json").stat().st_mtime_ns == written

    assert cli("export", run, "--output", tmp_path / "m.jax")[0] == 0
    assert json.loads((tmp_path / "m.jax.json").read_bytes())["decision_weights"] == [1, 4]
    call = jax.export.deserialize(bytearray((tmp_path / "m.jax").read_bytes())).call
    np.testing.assert_allclose(call(target[0])[:, 1], costly["p_1"], atol=1e-4)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"method.costs": {"7": 2}}, "unknown class in method.costs: '7'"),
        ({"method.costs": {0: -1}}, "greater than 0"),
        ({"data.prevalence": {0: 0.9, 1: 0.3}}, "add up to 1.2"),
    ],
)
def test_wrong_costs_and_shares_are_refused(config, message):
    with pytest.raises(jaxda.InputError, match=message):
        jaxda.DomainAdaptiveClassifier(config=config).fit(*SOURCE, X_target=OFFSET)


def test_one_target_row_is_named_as_the_cause():
    with pytest.raises(jaxda.InputError, match="the target has only 1 row"):
        jaxda.DomainAdaptiveClassifier().fit(*SOURCE, X_target=OFFSET[:1])


@pytest.mark.slow
def test_a_gradient_method_can_start_from_what_auto_delivers(auto, cli, tmp_path):
    auto("run", (rows(BALANCED, 1),))
    assert jaxda.load(tmp_path / "run").transform(OFFSET).shape[1] % 16 == 0
    settings = "method.name=source_only", f"model.from={tmp_path / 'run'}"
    assert auto("next", (rows(BALANCED, 1), BALANCED), *settings)["target_accuracy"] > 0.95


def test_validation_rows_teach_the_model_and_are_not_scored(auto, tmp_path):
    """With swapped labels, the best model by any label-free signal is the worst."""
    np.savez(tmp_path / "checked.npz", OFFSET[:40], 1 - BALANCED[:40])
    settings = f"data.validation={tmp_path / 'checked.npz'}", "method.metric=balanced_accuracy"
    results = auto("run", (OFFSET, 1 - BALANCED), *settings)
    assert results["label_free_target_accuracy"] < 0.1 and results["target_accuracy"] > 0.9
    assert results["selected_by"] == "data.validation (balanced_accuracy)"
    assert (
        "40 labelled rows. Cross-validated on them, its balanced accuracy"
        in results["verdict"]["outcome"]
    )
    predicted = pd.read_csv(tmp_path / "run" / "predictions.csv")["prediction"]
    assert results["target_accuracy"] == np.mean((predicted != BALANCED)[40:])
    low, high = results["estimated_balanced_accuracy_range"]
    assert low <= results["target_balanced_accuracy"] <= high


def test_a_run_resumes_between_candidates_and_outlives_one_that_diverges(
    auto, tmp_path, monkeypatch
):
    trained, fit = [], Neural.fit

    def spy(learner, problem, session, start=None):
        trained.append(session.name)
        if session.name == "per_domain":
            raise TrainingError("loss is nan")
        return fit(learner, problem, session, start)

    monkeypatch.setattr(Neural, "fit", spy)
    results, run = auto("run", (OFFSET,)), tmp_path / "run"
    vetoes = {candidate["name"]: candidate["veto"] for candidate in results["candidates"]}
    assert vetoes["per_domain"] == "its training diverged"

    first = delivered(run)
    for part in ("model", "candidates/source_only"):
        shutil.rmtree(run / part)
    trained.clear()
    auto("run", (OFFSET,))
    assert trained == ["source_only"] and delivered(run) == first


@pytest.mark.slow
def test_it_starts_from_the_users_model_and_can_be_run_again(auto, tmp_path):
    target = rows(BALANCED, 1), BALANCED
    auto("own", target, "method.name=source_only")
    first, again = (auto("run", target, f"model.from={tmp_path / 'own'}") for _ in range(2))
    assert first["baseline"] == {"source_only": 1} and first["target_accuracy"] > 0.95
    assert again["candidates"] == first["candidates"]


@pytest.mark.slow
def test_training_in_the_background_gives_what_training_in_turn_does(auto, tmp_path, monkeypatch):
    auto("together", (OFFSET, BALANCED))
    start = Background.start

    def start_and_wait(*arguments):
        pending = start(*arguments)
        waited.append(pending.future.result())
        return pending

    waited = []
    monkeypatch.setattr(Background, "start", start_and_wait)
    auto("in turn", (OFFSET, BALANCED))
    assert len(waited) == 2 and delivered(tmp_path / "together") == delivered(tmp_path / "in turn")
