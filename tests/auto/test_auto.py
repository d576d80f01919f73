import json
import shutil

import numpy as np
import pandas as pd
import pytest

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
        status, _, errors = cli(
            "train", "--config", config, "--workdir", tmp_path / name, *overrides
        )
        assert status == 0, errors
        return json.loads((tmp_path / name / "results.json").read_text())

    return run


def delivered(run):
    return {f.name: f.read_bytes() for f in [run / "predictions.csv", *(run / "model").iterdir()]}


def test_an_offset_is_undone_whatever_the_targets_labels_are(auto, tmp_path):
    honest = auto("honest", (OFFSET, BALANCED))
    assert honest["source_only_target_accuracy"] < 0.7 and honest["target_accuracy"] > 0.95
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
    results = auto("run", target, "train.class_weight=none", source=source)
    assert results["target_accuracy"] == 0.98 and not results["verdict"]["adapted"]
    assert "Trust this little" in results["verdict"]["trust"]
    assert "no better than always" in results["verdict"]["accuracy"]


def test_an_estimate_above_the_accuracy_on_the_source_is_doubted(auto):
    """No label-free signal can see that a quarter of the labels are wrong."""
    noisy = np.where(np.random.default_rng(0).random(400) < 0.25, 1 - BALANCED, BALANCED)
    results = auto("run", (rows(BALANCED, 1), noisy), "data.holdout=0.5", source=(SOURCE[0], noisy))
    assert results["estimated_target_accuracy"] > results["target_accuracy"]
    assert "may be too high" in results["verdict"]["accuracy"]


def test_validation_rows_decide_by_the_named_metric(auto, tmp_path):
    """With swapped labels, the best model by any label-free signal is the worst."""
    np.savez(tmp_path / "checked.npz", OFFSET[:40], 1 - BALANCED[:40])
    settings = f"data.validation={tmp_path / 'checked.npz'}", "method.metric=balanced_accuracy"
    results = auto("run", (OFFSET,), *settings)
    assert results["chosen"] == "source_only"
    assert results["selected_by"] == "data.validation (balanced_accuracy)"
    assert "40 rows its balanced accuracy" in results["verdict"]["outcome"]
    predicted = pd.read_csv(tmp_path / "run" / "predictions.csv")["prediction"][:40]
    assert results["estimated_target_accuracy"] == np.mean(predicted != BALANCED[:40])


def test_a_run_resumes_between_candidates_and_outlives_one_that_diverges(
    auto, tmp_path, monkeypatch
):
    trained, fit = [], Neural.fit

    def spy(learner, problem, session, start):
        trained.append(session.name)
        if session.name == "bnm":
            raise TrainingError("loss is nan")
        return fit(learner, problem, session, start)

    monkeypatch.setattr(Neural, "fit", spy)
    results, run = auto("run", (OFFSET,)), tmp_path / "run"
    vetoes = {candidate["name"]: candidate["veto"] for candidate in results["candidates"]}
    assert vetoes["bnm"] == "its training diverged"

    first, last = delivered(run), trained[-1]
    for part in ("model", "checkpoints", f"candidates/{last}"):
        shutil.rmtree(run / part)
    trained.clear()
    auto("run", (OFFSET,))
    assert trained == [last] and delivered(run) == first
