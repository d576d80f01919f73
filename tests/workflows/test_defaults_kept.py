"""A run goes on with the defaults that it began with, whatever they have become."""

import json
import tomllib

import pytest
import tomli_w

from jaxda.config import defaults


def stored(run):
    return tomllib.loads((run / "config.toml").read_text())


def forget(run, table, key):
    """As if the key had been added since."""
    config = stored(run)
    del config[table][key]
    (run / "config.toml").write_text(tomli_w.dumps(config))


def test_a_better_default_leaves_a_begun_run_as_it_was(project, monkeypatch):
    run = project.train("run")
    monkeypatch.setitem(defaults._AMAZON, "batch_size", 16)
    for steps in (50, 60):
        project.train("run", f"train.steps={steps}")
        assert stored(run)["train"]["batch_size"] == 32 and "Resuming" in project.errors
    assert stored(project.train("new"))["train"]["batch_size"] == 16


@pytest.mark.parametrize(
    ("table", "key", "meant"), [("data", "robust", False), ("method", "gamma", 10)]
)
def test_a_key_that_a_run_lacks_means_what_it_did_then(project, table, key, meant):
    forget(run := project.train("run"), table, key)
    project.train("run", "train.steps=50")
    assert stored(run)[table][key] == meant and "Resuming" in project.errors


def test_a_key_that_the_user_has_taken_away_is_a_change(project):
    project.train("run", "method.weight=0.5")
    status, _, errors = project.attempt("run")
    assert status == 2 and "method.weight was 0.5 and is now 1.0" in errors


def test_a_sweep_that_grows_reads_its_data_as_it_did(project):
    def sweep(seeds):
        assert project.cli("sweep", *project.arguments("out", f"sweep.seed={seeds}"))[0] == 0

    sweep([0])
    forget(project.folder / "out/members/seed=0", "data", "robust")
    sweep([0, 1])
    assert stored(project.folder / "out/members/seed=1")["data"]["robust"] is False
    (row,) = json.loads((project.folder / "out/sweep.json").read_text())["rows"]
    assert row["seeds"] == 2
