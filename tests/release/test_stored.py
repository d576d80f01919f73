"""What a release wrote opens in this version, and predicts what it predicted then."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxda
from jaxda.config.request import Request
from jaxda.config.settings import flatten

HERE = Path(__file__).parent
RUNS = ["wdgrl", "ldc", "auto", "tca", "images"]


@pytest.fixture(params=sorted(p.parent.name for p in HERE.glob("*/interface.toml")))
def release(request, tmp_path):
    shutil.copy(HERE / "tiny.py", tmp_path)
    return shutil.copytree(HERE / request.param, tmp_path / request.param)


def read_toml(path):
    return tomllib.loads(path.read_text(encoding="utf-8"))


def assert_same_predictions(new, old):
    new, old = (pd.read_csv(path, dtype={"prediction": str}) for path in (new, old))
    assert old["prediction"].nunique() > 1
    pd.testing.assert_frame_equal(new, old, atol=1e-4)


@pytest.mark.parametrize("run", RUNS)
def test_a_model_predicts(release, run, cli, tmp_path):
    target = release / read_toml(release / f"{run}.toml")["data"]["target"]
    arguments = ["--output", tmp_path / "new.csv", "--module", f"{tmp_path / 'tiny.py'}:Tiny"]
    assert cli("predict", release / run / "model", target, *arguments)[0] == 0
    assert_same_predictions(tmp_path / "new.csv", release / run / "predictions.csv")


def test_a_correction_applies(release):
    model = jaxda.load(release / "ldc", correction=release / "other.safetensors")
    found = model.predict_proba(release / "target.csv")
    other, own = (
        pd.read_csv(release / name).filter(regex="^p_")
        for name in ("other.csv", "ldc/predictions.csv")
    )
    np.testing.assert_allclose(found, other, atol=1e-4)
    assert np.abs(found - own).max(axis=None) > 0.01


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("written", ["{}.toml", "{}/config.toml"], ids=["by a user", "by jaxda"])
def test_a_config_means_the_same(release, run, written):
    if (run, written) == ("auto", "{}.toml"):
        written = "{}/config.toml"  # the rest of its keys are chosen from the data
    now = dict(flatten(Request.from_file(release / written.format(run)).resolve().to_toml()))
    then = dict(flatten(read_toml(release / run / "config.toml")))
    settings = {key: value for key, value in then.items() if "../" not in str(value)}
    assert {key: now.get(key) for key in settings} == settings


@pytest.mark.parametrize("run", ["wdgrl", "ldc"])
def test_a_checkpoint_resumes(release, run, cli):
    folder = release / run
    command = ["train", "--config", release / f"{run}.toml", "--workdir", folder]
    old_results = json.loads((folder / "results.json").read_bytes())
    old_log = (folder / "metrics.jsonl").read_text().splitlines()
    old_predictions = (folder / "predictions.csv").rename(release / "old.csv")
    shutil.rmtree(folder / "model")

    assert cli(*command)[0] == 0
    assert_same_predictions(folder / "predictions.csv", old_predictions)
    assert json.loads((folder / "results.json").read_bytes()).keys() >= old_results.keys()

    assert cli(*command, "--set", "train.steps=40")[0] == 0
    *kept, added = (folder / "metrics.jsonl").read_text().splitlines()
    assert kept == old_log  # with their times, so these steps were not taken again
    assert json.loads(added)["step"] == old_results["steps"] + 10


def test_a_run_gets_its_report(release, cli):
    status, _, errors = cli("report", release / "ldc")
    assert (status, errors) == (0, "")
    assert "data:image/png" in (release / "ldc/report.html").read_text(encoding="utf-8")
