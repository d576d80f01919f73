"""A release's `results.json` loses nothing on its way to a typed result."""

import json
from pathlib import Path

import pandas as pd
import pytest

import jaxda
from jaxda.report.results import as_json
from jaxda.run import files
from tests.release.test_stored import (
    each,
    holds,
    module_flag,
    own_module,
    read_toml,
    release,  # noqa: F401
    results,
)

HERE = Path(__file__).parent
RUNS = [path.parent for path in sorted(HERE.glob("0*/**/results.json"))]
RUNS = [run for run in RUNS if (run / "run.json").exists()]


@pytest.mark.parametrize("run", RUNS, ids=[run.relative_to(HERE).as_posix() for run in RUNS])
def test_it_is_written_back_as_it_was(run):
    old = results(run)
    new = json.loads(json.dumps(as_json(files.read_result(run))))
    assert sorted(new.pop("warnings")) == sorted(old.pop("warnings"))
    assert [key for key in old if not holds(new, {key: old[key]})] == []


@each("predictions.csv")
@pytest.mark.slow
def test_every_run_is_refined(release, run, cli, tmp_path):  # noqa: F811
    """With the target's own file as its labels, whatever kind of data that is."""
    target = release / run / read_toml(release / run / "config.toml")["data"]["target"]
    flags = ["--workdir", tmp_path / "next", *module_flag(release / run)]
    status, _, errors = cli("refine", release / run, target, *flags)
    assert status == 0, errors
    old, new = results(release / run), results(tmp_path / "next")
    assert new.keys() >= old.keys()
    assert new["labelled_rows"] == len(pd.read_csv(release / run / "predictions.csv"))
    assert jaxda.load(tmp_path / "next", module=own_module(release / run)).holds_training_rows


@pytest.mark.slow
def test_a_run_that_read_a_column_in_another_way_resumes_with_its_own_encoder(project, monkeypatch):
    """As 0.1.0 took "72 kg" for a category."""
    settings = ["data.robust=false", "data.label=y"]
    for role in ("source", "target"):
        table = pd.DataFrame(getattr(project, role), columns=[*"abcd"]).assign(y=project.labels)
        table["mass"] = [f"{60 + row % 20} kg" for row in range(len(table))]
        table.to_csv(project.folder / f"{role}.csv", index=False)
        settings.append(f"data.{role}={project.folder / role}.csv")
    with monkeypatch.context() as patch:
        patch.setattr("jaxda.data.tables.kinds._holds_measures", lambda cells: False)
        run = project.train("run", *settings)
    before = (run / "predictions.csv").read_bytes()
    assert jaxda.load(run).inputs.encoder.columns[-1].kind == "category"
    assert (project.train("run", *settings) / "predictions.csv").read_bytes() == before
