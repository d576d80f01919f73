"""A release's runs of `auto` go on in this version, with the candidates that they had trained."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jaxda

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent


@pytest.fixture(params=sorted(path.name for path in HERE.glob("*-auto")))
def release(request, tmp_path):
    return shutil.copytree(HERE / request.param, tmp_path / request.param)


def go_on(release, run, cli):
    status, _, errors = cli("train", "--config", release / "auto.toml", "--workdir", release / run)
    assert status == 0, errors
    return json.loads((release / run / "results.json").read_bytes()), errors


def candidates(run):
    return {path: path.read_bytes() for path in (run / "candidates").glob("*/*")}


def test_the_finished_model_predicts(release):
    stored = pd.read_csv(release / "finished/predictions.csv").filter(regex="^p_")
    found = jaxda.load(release / "finished").predict_proba(release / "target.csv")
    np.testing.assert_allclose(found, stored, atol=1e-4)


def test_the_finished_run_gets_its_report(release, cli):
    status, _, errors = cli("report", release / "finished")
    assert status == 0, errors
    page = (release / "finished/report.html").read_text(encoding="utf-8")
    assert "Method by method" in page and "Missing:" not in page


def test_the_finished_run_keeps_its_candidates_when_run_again(release, cli):
    before = candidates(release / "finished")
    old_results = json.loads((release / "finished/results.json").read_bytes())
    results, _ = go_on(release, "finished", cli)
    assert before.items() <= candidates(release / "finished").items()
    assert results.keys() >= old_results.keys()


def test_the_stopped_run_goes_on_to_the_networks_that_the_finished_one_has(release, cli):
    before = candidates(release / "stopped")
    _, errors = go_on(release, "stopped", cli)
    assert "Resuming from step 90" in errors
    assert before.items() <= candidates(release / "stopped").items()
    resumed, whole = (
        jaxda.load(release / run / "candidates/per_domain").predict_proba(release / "target.csv")
        for run in ("stopped", "finished")
    )
    np.testing.assert_allclose(resumed, whole, atol=1e-3)
