"""A run goes on with the defaults that it began with, whatever they have become."""

import functools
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
    del functools.reduce(dict.get, table.split("."), config)[key]
    (run / "config.toml").write_text(tomli_w.dumps(config))


def test_a_better_default_leaves_a_begun_run_as_it_was(project, monkeypatch):
    run = project.train("run")
    monkeypatch.setitem(defaults._AMAZON, "batch_size", 16)
    for steps in (50, 60):
        project.train("run", f"train.steps={steps}")
        assert stored(run)["train"]["batch_size"] == 32 and "Resuming" in project.errors
    assert stored(project.train("new"))["train"]["batch_size"] == 16


@pytest.mark.parametrize(
    ("table", "key", "meant"), [("data", "robust", False), ("method", "class_weighted", False)]
)
def test_a_key_that_a_run_lacks_means_what_it_did_then(project, table, key, meant):
    forget(run := project.train("run"), table, key)
    project.train("run", "train.steps=50")
    assert stored(run)[table][key] == meant and "Resuming" in project.errors


@pytest.mark.parametrize("plus", ['["coral", "mcc"]', "{coral = {}, mcc = {}}"])
def test_an_extra_method_keeps_its_defaults_too(project, plus):
    forget(run := project.train("run", f"method.plus={plus}"), "method.plus.coral", "relative")
    project.train("run", f"method.plus={plus}", "train.steps=50")
    assert stored(run)["method"]["plus"]["coral"]["relative"] is False
    status, _, errors = project.attempt("run", "method.plus=mcc", "train.steps=50")
    assert status == 2 and "method.plus.coral.weight was 0.3 and is now unset" in errors


def test_a_subclass_of_a_method_is_migrated_as_that_method_is(project):
    code = project.folder / "own.py"
    code.write_text("from jaxda.methods import WDGRL\nclass Own(WDGRL): ...\n")
    forget(run := project.train("run", f"method.name={code}:Own"), "method", "class_weighted")
    project.train("run", f"method.name={code}:Own", "train.steps=50")
    assert stored(run)["method"]["class_weighted"] is False


def test_a_key_that_the_user_has_taken_away_is_a_change(project):
    project.train("run", "method.weight=0.5")
    status, _, errors = project.attempt("run")
    assert status == 2 and "method.weight was 0.5 and is now 0.1" in errors


def test_a_sweep_that_grows_reads_its_data_as_it_did(project):
    def sweep(seeds):
        assert project.cli("sweep", *project.arguments("out", f"sweep.seed={seeds}"))[0] == 0

    sweep([0])
    forget(project.folder / "out/members/seed=0", "data", "robust")
    sweep([0, 1])
    assert stored(project.folder / "out/members/seed=1")["data"]["robust"] is False
    (row,) = json.loads((project.folder / "out/sweep.json").read_text())["rows"]
    assert row["seeds"] == 2


def test_a_sweeps_new_weight_gets_the_method_that_the_others_had(project):
    def sweep(weights):
        arguments = project.arguments("out", f"sweep.method.weight={weights}")
        assert project.cli("sweep", *arguments)[0] == 0

    members = project.folder / "out/members"
    sweep([0.5])
    forget(members / "method.weight=0.5", "method", "class_weighted")
    sweep([0.5, 2.0])
    old, new = (stored(members / f"method.weight={x}")["method"] for x in (0.5, 2.0))
    assert new == old | {"weight": 2.0, "class_weighted": False}
