"""Jobs that are stopped, killed or starved of disk."""

import os
import signal
import sys
from pathlib import Path

import pytest

from benchmarks import soak
from tests.cluster.support import ENDLESS, TWO_PROCESSES, ended, running, wait_until_written

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses /proc and ulimit"),
]


def test_a_killed_run_ends_like_an_undisturbed_one(tmp_path):
    assert soak.kill_and_resume(tmp_path, kills=3).total() == 3
    calm, killed = soak.outputs(tmp_path / "calm"), soak.outputs(tmp_path / "killed")
    assert killed == calm
    assert [record["step"] for record in killed["metrics.jsonl"]] == list(range(1, 121))


def test_a_failed_write_is_named_and_keeps_the_last_checkpoint(project):
    wide = ["method.name=source_only", "model.hidden=[4000]"]
    run = project.train("run", *wide, "train.steps=20")
    no_room = ["bash", "-c", 'ulimit -f 16 && exec "$@"', "-", *project.command("run", *wide)]
    with running(no_room, JAX_ENABLE_COMPILATION_CACHE="false") as job:
        status, output = ended(job)
    assert status == 1 and "Traceback" not in output
    assert "File too large. The checkpoint of step 20 is kept" in output
    assert [path.name for path in (run / "checkpoints").iterdir()] == ["20"]
    project.train("run", *wide)
    assert "Resuming from step 20" in project.errors


def test_ctrl_c_stops_two_processes_at_one_checkpoint(project):
    with running([*TWO_PROCESSES, *project.command("run", *ENDLESS)]) as job:
        wait_until_written(project.folder / "run" / "metrics.jsonl", job)
        os.killpg(job.pid, signal.SIGINT)  # as a terminal does
        status, output = ended(job)
    (checkpoint,) = (project.folder / "run" / "checkpoints").iterdir()
    assert status == 75 and output.count(f"stopped at step {checkpoint.name};") == 1
    steps = [record["step"] for record in project.log("run")]
    assert steps == list(range(10, int(checkpoint.name) + 1, 10))


@pytest.mark.parametrize("victim", [0, 1])
def test_when_one_process_dies_the_other_exits(project, victim):
    with running([*TWO_PROCESSES, *project.command("run", *ENDLESS)]) as job:
        wait_until_written(project.folder / "run" / "metrics.jsonl", job)
        children = Path(f"/proc/{job.pid}/task/{job.pid}/children").read_text().split()
        os.kill(int(children[victim]), signal.SIGKILL)
        status, output = ended(job)
    assert status not in (0, 75), output
    assert not any(Path("/proc", child).exists() for child in children)


def test_a_mistake_ends_two_processes_with_one_message(project):
    (project.folder / "run").mkdir()
    (project.folder / "run" / "results.json").write_text("mine")  # only the first process looks
    with running([*TWO_PROCESSES, *project.command("run")]) as job:
        status, output = ended(job)
    assert status == 2 and output.count("is not a run folder") == 1


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        ({"JAXDA_PROCESSES": "two"}, "must be a positive number or auto"),
        ({"JAXDA_PROCESSES": "2", "JAXDA_PROCESS_ID": "2"}, "must be from 0 to 1"),
        ({"JAXDA_PROCESSES": "2", "JAXDA_PROCESS_ID": "0"}, "JAX_COORDINATOR_ADDRESS must be"),
    ],
)
def test_a_wrong_cluster_setting_is_named(project, monkeypatch, environment, message):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    status, _, errors = project.attempt("run")
    assert status == 2 and message in errors


@pytest.mark.parametrize("side_by_side", [False, True])
def test_adapt_stops_on_sigterm_and_goes_on_to_the_same_model(project, monkeypatch, side_by_side):
    from jaxda.store.folder import RunFolder

    def adapt(name):
        files = project.folder / "source.npz", project.folder / "target.npz"
        settings = ["--set=train.steps=20", "--set=train.log_every=10", "--set=model.hidden=[]"]
        settings += [] if side_by_side else ["--set=train.checkpoint_every=500"]
        return project.cli("adapt", *files, "--workdir", project.folder / name, *settings)

    def log_and_signal(folder, record):
        log(folder, record)
        if record["step"] == 30:  # within the second candidate
            signal.raise_signal(signal.SIGTERM)

    def keep_and_signal(folder, name, content):
        write_json(folder, name, content)
        if side_by_side and name == "candidates/source_only/effort.json":
            signal.raise_signal(signal.SIGTERM)

    log, write_json = RunFolder.log, RunFolder.write_json
    assert adapt("calm")[0] == 0
    monkeypatch.setattr(RunFolder, "log", log_and_signal)
    monkeypatch.setattr(RunFolder, "write_json", keep_and_signal)
    status, _, errors = adapt("stopped")
    assert status == 75 and (side_by_side or "stopped at step 30" in errors)
    first = project.folder / "stopped/candidates/source_only/effort.json"
    trained = first.stat().st_mtime_ns
    status, _, errors = adapt("stopped")
    assert status == 0 and (side_by_side or "Resuming from step 30" in errors)
    assert first.stat().st_mtime_ns == trained
    assert soak.outputs(project.folder / "stopped") == soak.outputs(project.folder / "calm")
