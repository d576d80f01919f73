import json
import shutil
import signal

import numpy as np
import pandas as pd
import pytest

import jaxda
from jaxda.cli import main
from jaxda.config.request import Request
from jaxda.errors import InputError, Stopped
from jaxda.run.run import Run
from jaxda.store.folder import RunFolder
from jaxda.store.sweep_folder import SweepFolder
from jaxda.sweep import groups as sweep_groups
from jaxda.sweep.grid import load_grid
from jaxda.sweep.run import sweep

CONFIG = """
[data]
source = "source.npz"
target = "target.npz"
preprocess = "standardize"
holdout = 0.25

[model]
hidden = [6]
dropout = 0.1

[method]
name = "coral"

[train]
steps = 12
batch_size = 8
optimizer = "sgd"
learning_rate = 0.05
log_every = 4
checkpoint_every = 0

[sweep]
seed = [0, 1]
method.weight = [0.1, 0.5]
"""
PROBE = np.random.default_rng(9).normal(size=(20, 4)).astype(np.float32)
TWO_PHASES = ("method.name=shot", "pretrain.steps=8", "pretrain.log_every=4")
PAPERS_CORAL = ("method.relative=false",)  # it takes a weight that diverges
# Adam turns rounding into steps as large as its rate.
SLOW_CRITIC = ("method.name=wdgrl", "method.critic_learning_rate=1e-4")


@pytest.fixture
def config(tmp_path):
    random = np.random.default_rng(0)
    for name, rows, shift in (("source", 60, 0), ("target", 45, 0.7), ("checked", 30, 0.7)):
        labels = np.arange(rows) % 3
        points = random.normal(shift, 1, (rows, 4)) + 2 * np.eye(3, 4)[labels]
        np.savez(tmp_path / f"{name}.npz", X=points.astype(np.float32), y=labels)
    (tmp_path / "grid.toml").write_text(CONFIG)
    return tmp_path / "grid.toml"


def swept(config, *overrides, into="out"):
    """The members' folders."""
    grid, folder = load_grid(config, overrides), SweepFolder(config.parent / into)
    sweep(grid, folder)
    return [folder.member(point.name).path for point in grid.points]


def results(member):
    return json.loads((member / "results.json").read_text())


def assert_same_run(one, other):
    ours, theirs = (jaxda.load(x).predict_proba(PROBE) for x in (one, other))
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
    logs = ((x / "metrics.jsonl").read_text().splitlines() for x in (one, other))
    for lines in zip(*logs, strict=True):
        ours, theirs = (json.loads(line) | {"seconds": 0} for line in lines)
        assert ours.pop("phase") == theirs.pop("phase")
        assert ours == pytest.approx(theirs, rel=1e-3, abs=1e-5)
    for key in ("steps", "selected_by", "source_accuracy", "target_accuracy"):
        assert results(one)[key] == results(other)[key]


def assert_matches_solo(member):
    solo = member.with_name(f"solo-{member.name}")
    Run.fit(Request.from_file(member / "config.toml"), RunFolder(solo))
    assert_same_run(member, solo)


def on_logging(monkeypatch, step, action):
    """Returns the steps that are logged from now on."""
    log, steps = RunFolder.log, []

    def spy(self, record):
        log(self, record)
        steps.append(record["step"])
        if record["step"] == step and steps.count(step) == 1:
            action(self)

    monkeypatch.setattr(RunFolder, "log", spy)
    return steps


@pytest.mark.parametrize(
    "overrides",
    [
        (*SLOW_CRITIC, "method.critic_steps=2", "train.class_weight=balanced"),
        (*TWO_PHASES, "method.name=ldc", 'method.layers=["features"]'),
        (*TWO_PHASES, "method.weight=1", "sweep.pretrain.learning_rate=[0.01, 0.1]"),
    ],
    ids=["wdgrl", "ldc", "shot"],
)
@pytest.mark.slow
def test_members_train_together_and_match_their_solo_runs(config, overrides):
    members = swept(config, *overrides)
    assert [results(member)["group_size"] for member in members] == [4] * 4
    for member in members:
        assert_matches_solo(member)


@pytest.mark.slow
def test_members_take_the_data_as_a_single_run_would(config, tmp_path):
    random = np.random.default_rng(0)
    labels, amounts = np.arange(60) % 2, random.normal(size=60).round(4)
    remarks = [" ".join(random.choice([*"abcdefgh"], 8)) for _ in labels]
    np.savez(tmp_path / "signals.npz", X=random.normal(size=(60, 20, 3)), y=labels)
    pd.DataFrame({"remark": remarks, "y": labels}).to_csv(tmp_path / "prose.csv")
    pd.DataFrame({"x": labels, "y": amounts}).to_csv(tmp_path / "amounts.csv")
    files = "signals.npz", "prose.csv", "amounts.csv"
    settings = "data.label=y", "model.text_encoder=counts", "method.name=source_only"
    entries = ", ".join(f'{{source = "{tmp_path / x}", target = "{tmp_path / x}"}}' for x in files)

    members = swept(config, *settings, "seed=0", f"sweep.data=[{entries}]")
    signals, prose, quantity = map(jaxda.load, members)
    assert signals.inputs.encoder.window == (20, 3)
    assert [column.name for column in prose.inputs.texts.columns] == ["remark"]
    assert quantity.predict_interval(tmp_path / "amounts.csv").shape == (60, 2)


def test_members_can_start_from_a_finished_run(config):
    source = swept(config, into="source")[0]
    members = swept(config, "method.name=shot", f"model.from={source}")
    assert (results(members[3])["group_size"], results(members[3])["steps"]) == (4, 12)
    assert_matches_solo(members[3])


def test_a_member_that_diverges_stops_no_other(config):
    members = swept(
        config, "sweep.method.weight=[1e30, 0.5]", *PAPERS_CORAL, "train.checkpoint_every=4"
    )
    for member in members[::2]:
        assert "coral: training diverged at step 2" in results(member)["diverged"]
        assert not (member / "model").exists()
    assert_matches_solo(members[3])
    rows = json.loads((config.parent / "out/sweep.json").read_text())["rows"]
    assert [(row["diverged"], row["mean"] is None) for row in rows] == [(2, True), (0, False)]


def test_groups_are_bounded_and_a_grid_can_grow(config, monkeypatch):
    first = swept(config, *PAPERS_CORAL)
    written = [(member / "results.json").stat().st_mtime_ns for member in first]
    monkeypatch.setattr(sweep_groups, "GROUP_BYTES", 1)
    members = swept(
        config, "sweep.seed=[0, 1, 2]", "sweep.method.weight=[0.1, 0.5, 1e30]", *PAPERS_CORAL
    )
    assert [results(member).get("group_size") for member in members[3:]] == [4, 4, None, 1, 1, None]
    assert "diverged at step 2" in results(members[-1])["diverged"]
    assert [(member / "results.json").stat().st_mtime_ns for member in first] == written


@pytest.mark.parametrize("step", [4, 8, 12])
def test_a_stopped_group_resumes_in_either_phase(config, monkeypatch, step):
    overrides = (*TWO_PHASES, f"data.validation={config.parent / 'checked.npz'}")
    expected = swept(config, *overrides, into="unbroken")
    steps = on_logging(monkeypatch, step, lambda folder: folder.stop.set())
    with pytest.raises(Stopped):
        swept(config, *overrides)
    steps.clear()
    members = swept(config, *overrides)
    assert min(steps) > step
    for member, other in zip(members, expected, strict=True):
        assert_same_run(member, other)
    assert not (config.parent / "out/checkpoints").exists()
    with np.load(config.parent / "checked.npz") as checked:
        right = jaxda.load(members[0]).predict(checked["X"]) == checked["y"]
    assert results(members[0])["validation_accuracy"] == right.mean()


def test_a_killed_group_goes_back_to_its_checkpoint(config, monkeypatch):
    steps = on_logging(monkeypatch, 12, lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        swept(config, "train.checkpoint_every=8")
    with pytest.raises(InputError, match=r"train\.momentum was 0\.9"):
        swept(config, "train.momentum=0.5")
    members = swept(config, "train.checkpoint_every=8")
    assert steps[9:] == [12] * 4
    assert_matches_solo(members[0])


def test_other_settings_and_other_data_are_refused(config):
    swept(config)
    with pytest.raises(InputError, match=r"train\.steps was 12 and is now 13"):
        swept(config, "train.steps=13")
    with pytest.raises(InputError, match="the scored data has changed"):
        swept(config, f"data.test={config.parent / 'checked.npz'}")
    shutil.copy(config.parent / "checked.npz", config.parent / "source.npz")
    with pytest.raises(InputError, match="the source data has changed"):
        swept(config)


def test_a_second_job_and_a_foreign_folder_are_refused(config):
    with SweepFolder(config.parent / "out").claim(), pytest.raises(InputError, match="another job"):
        swept(config)
    (config.parent / "mine/checkpoints").mkdir(parents=True)
    with pytest.raises(InputError, match="holds checkpoints, but no sweep"):
        swept(config, into="mine")


def test_the_command_stops_on_sigterm_and_ends_with_a_table(config, monkeypatch, capsys):
    def status(*overrides):
        workdir = str(config.parent / "out")
        with pytest.raises(SystemExit) as stop:
            main(["sweep", "--config", str(config), "--workdir", workdir, *overrides])
        return stop.value.code

    monkeypatch.setattr("jaxda.cli.process.set_up", lambda: None)
    on_logging(monkeypatch, 4, lambda _: signal.raise_signal(signal.SIGTERM))
    methods = ("--set", 'sweep.method.name=["coral", "tca"]', "--set", "method.dimensions=2")
    assert [status(*methods), status(*methods)] == [75, 0]
    printed = capsys.readouterr().out
    assert "target labels" in printed
    assert (printed.count("baseline"), printed.count("on #1")) == (1, 2)
    assert status("--set", "sweep.method.weight=[1e30, 1e31]", "--set", *PAPERS_CORAL) == 1
