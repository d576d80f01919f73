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
RELEASES = sorted(path.parent.name for path in HERE.glob("*/interface.toml"))


def each(pattern):
    """Runs a test on the runs of each release that hold such a file."""
    runs = [
        (release, path.relative_to(HERE / release).parts[0])
        for release in RELEASES
        for path in sorted((HERE / release).glob(f"*/{pattern}"))
    ]
    return pytest.mark.parametrize(("release", "run"), runs, indirect=["release"])


@pytest.fixture(params=RELEASES)
def release(request, tmp_path):
    for module in HERE.glob("tiny*.py"):
        shutil.copy(module, tmp_path)
    return shutil.copytree(HERE / request.param, tmp_path / request.param)


def results(folder):
    return json.loads((folder / "results.json").read_bytes())


def read_toml(path):
    return tomllib.loads(path.read_text(encoding="utf-8"))


def own_module(run):
    """The import path of the run's module, if that is not built in."""
    name = read_toml(run / "config.toml")["model"]["name"]
    return str(run / name) if ":" in name else None


def module_flag(run):
    return ["--module", module] if (module := own_module(run)) else []


def holds(new, old):
    """Whether `new` has all that `old` has, and perhaps more keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list) and old and isinstance(old[0], dict):
        return all(holds(*pair) for pair in zip(new, old, strict=True))
    return new == old


def assert_same_predictions(new, old):
    new, old = map(pd.read_csv, (new, old))
    assert old["prediction"].nunique() > 1
    pd.testing.assert_frame_equal(new, old, atol=1e-4)


@each("model")
def test_a_model_predicts(release, run, cli, tmp_path):
    target = release / run / read_toml(release / run / "config.toml")["data"]["target"]
    arguments = ["--output", tmp_path / "new.csv", *module_flag(release / run)]
    assert cli("predict", release / run / "model", target, *arguments)[0] == 0
    assert_same_predictions(tmp_path / "new.csv", release / run / "predictions.csv")


@each("export")
def test_an_export_is_called_as_it_was(release, run, cli, tmp_path):
    flags = ["--output", tmp_path / "model.onnx", *module_flag(release / run)]
    assert cli("export", release / run, *flags)[0] == 0
    for old in (release / run / "export").iterdir():
        assert holds(*(json.loads(path.read_bytes()) for path in (tmp_path / old.name, old)))


def test_a_correction_applies(release):
    model = jaxda.load(release / "ldc", correction=release / "other.safetensors")
    found = model.predict_proba(release / "target.csv")
    other, own = (
        pd.read_csv(release / name).filter(regex="^p_")
        for name in ("other.csv", "ldc/predictions.csv")
    )
    np.testing.assert_allclose(found, other, atol=1e-4)
    assert np.abs(found - own).max(axis=None) > 0.01


@each("config.toml")
def test_a_stored_config_can_be_trained_from(release, run):
    now = dict(flatten(Request.from_file(release / run / "config.toml").resolve().to_toml()))
    then = dict(flatten(read_toml(release / run / "config.toml")))
    settings = {key: value for key, value in then.items() if "../" not in str(value)}
    assert {key: now.get(key) for key in settings} == settings


@each("checkpoints")
@pytest.mark.slow
def test_a_checkpoint_resumes(release, run, cli):
    folder = release / run
    command = ["train", "--config", release / f"{run}.toml", "--workdir", folder]
    old_results = results(folder)
    old_log = (folder / "metrics.jsonl").read_text().splitlines()
    old_predictions = (folder / "predictions.csv").rename(release / "old.csv")
    shutil.rmtree(folder / "model")

    assert cli(*command)[0] == 0
    assert_same_predictions(folder / "predictions.csv", old_predictions)
    assert results(folder).keys() >= old_results.keys()

    assert cli(*command, "--set", "train.steps=40")[0] == 0
    *kept, added = (folder / "metrics.jsonl").read_text().splitlines()
    assert kept == old_log  # with their times, so these steps were not taken again
    assert json.loads(added)["step"] == old_results["steps"] + 10


@each("labels.csv")
def test_refining_goes_on_from_the_stored_labels(release, run, cli, tmp_path):
    data = read_toml(release / run / "config.toml")["data"]
    sheet = pd.read_csv(release / run / "to_label.csv").head(10)
    truth = pd.read_csv(release / run / data["target"])[data["label"]]
    sheet[data["label"]] = truth[sheet["id"]].to_numpy()
    sheet.to_csv(filled := tmp_path / "filled.csv", index=False)

    status, _, errors = cli("refine", release / run, filled, "--workdir", tmp_path / "next")
    assert status == 0, errors
    old, new = results(release / run), results(tmp_path / "next")
    assert new["labelled_rows"] == old["labelled_rows"] + 10
    assert new.keys() >= old.keys()
    assert jaxda.load(tmp_path / "next").labels == jaxda.load(release / run).labels


@each("check")
def test_a_model_alone_still_checks_a_file(release, run, cli, tmp_path):
    model = shutil.move(release / run / "model", tmp_path / "alone")
    assert cli("check", model, release / "august.csv", "--workdir", tmp_path / "check")[0] == 0
    old, new = results(release / run / "check"), results(tmp_path / "check")
    assert new.keys() >= old.keys()
    assert new["adapt_again"] and new["shifts"][0] == pytest.approx(old["shifts"][0])


def test_a_run_gets_its_report(release, cli):
    status, _, errors = cli("report", release / "ldc")
    assert (status, errors) == (0, "")
    assert "data:image/png" in (release / "ldc/report.html").read_text(encoding="utf-8")
