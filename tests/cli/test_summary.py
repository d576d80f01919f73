"""What the loop's commands print: one progress bar, and one next step."""

import io
import subprocess
import sys

import pytest
from rich.console import Console

from jaxda.runtime import progress
from tests.cli.test_adapt import table


@pytest.fixture
def files(tmp_path):
    for seed, name in enumerate(("old", "new")):
        table(120, seed).to_csv(tmp_path / f"{name}.csv", index=False)
    return tmp_path / "old.csv", tmp_path / "new.csv", "--label", "outcome"


def test_auto_draws_one_bar_and_logs_no_candidate(files, tmp_path, cli, monkeypatch):
    screen, shown = io.StringIO(), []
    monkeypatch.setattr(progress, "console", Console(file=screen, force_terminal=True))
    start = progress.progress.Progress.start
    monkeypatch.setattr(
        progress.progress.Progress, "start", lambda bar: (shown.append(not bar.disable), start(bar))
    )
    # With checkpoints the networks take turns, and each would draw a bar of its own.
    slow = "--set=train.steps=20", "--set=train.checkpoint_every=10"
    status, _, errors = cli("adapt", *files, "--workdir", tmp_path / "run", *slow)
    assert status == 0 and "Training" not in errors
    assert sum(shown) == 1 < len(shown) and "Cross-validating" in screen.getvalue()


def test_only_a_fault_gets_advice_beside_the_next_step(files, tmp_path, cli):
    run = tmp_path / "run"
    cli("adapt", *files, "--workdir", run, "--set=method.name=linear")
    later = table(120, 2).drop(columns="outcome")
    later.assign(ward="north", dose=later["dose"] + 1).to_csv(tmp_path / "stuck.csv", index=False)
    later.assign(dose=later["dose"] + 1).to_csv(tmp_path / "moved.csv", index=False)
    moved, stuck = (
        cli("check", run, tmp_path / f"{name}.csv", "--workdir", tmp_path / name)[1]
        for name in ("moved", "stuck")
    )
    assert "dose: It is" in moved and "correct the file" not in moved
    assert "What to do next: Keep using the model" in moved
    assert "data.ignore" in stuck and "What to do next: Look at column 'ward'" in stuck


@pytest.mark.slow
def test_the_report_is_written_though_nothing_reads_the_summary(files, tmp_path):
    command = "adapt", *files, "--workdir", tmp_path / "run", "--set=method.name=linear"
    with subprocess.Popen([sys.executable, "-m", "jaxda", *command], stdout=subprocess.PIPE) as job:
        job.stdout.readline()
        job.stdout.close()
    assert (tmp_path / "run/report.html").exists()
