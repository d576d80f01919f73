"""Kills a run at random moments until it ends, and watches memory over a long one. Linux only."""

import argparse
import collections
import json
import random
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.cache import ROOT
from benchmarks.harness import print_table

# Saving takes longer than 20 steps, so many kills come in a save.
_OFTEN = "model.dropout=0.1", "train.log_every=1", "train.checkpoint_every=20"
_STEPS_PER_KILL = 40


def launch(folder: Path, *settings: str) -> subprocess.Popen[bytes]:
    arguments = ["--config", ROOT / "configs" / "toy.toml", "--workdir", folder]
    command = [sys.executable, "-m", "jaxda.train", *arguments, *(f"--set={x}" for x in settings)]
    with folder.with_suffix(".log").open("a") as log:
        return subprocess.Popen(command, stdout=log, stderr=log)


def wait_for_lines(job: subprocess.Popen[bytes], folder: Path, lines: int) -> None:
    log = folder / "metrics.jsonl"
    while job.poll() is None and not (log.exists() and log.read_bytes().count(b"\n") >= lines):
        time.sleep(0.005)


def finish(job: subprocess.Popen[bytes], folder: Path) -> None:
    if job.wait():
        raise RuntimeError(folder.with_suffix(".log").read_text())


def outputs(folder: Path) -> dict[str, Any]:
    """All that must be the same after an undisturbed run, which is all but the times."""
    files = [folder / "predictions.csv", *sorted((folder / "model").iterdir())]
    records = map(json.loads, (folder / "metrics.jsonl").read_text().splitlines())
    log = [record | {"seconds": None} for record in records]
    return {file.name: file.read_bytes() for file in files} | {"metrics.jsonl": log}


def kill_and_resume(scratch: Path, kills: int, seed: int = 0) -> collections.Counter[str]:
    """Leaves a `calm` and a `killed` run in `scratch`, and counts what the kills interrupted."""
    chance, steps = random.Random(seed), _STEPS_PER_KILL * kills
    settings = *_OFTEN, f"train.steps={steps}"
    calm, killed = scratch / "calm", scratch / "killed"
    started, job = time.perf_counter(), launch(calm, *settings)
    wait_for_lines(job, calm, 1)
    start_up = time.perf_counter() - started
    finish(job, calm)

    moments = collections.Counter[str]()
    for step in [*sorted(chance.sample(range(1, steps), kills - 1)), steps]:
        while True:
            job, early = launch(killed, *settings), chance.random() < 0.2
            wait_for_lines(job, killed, 0 if early else step)
            time.sleep(chance.uniform(0, start_up if early else 0.1))
            job.kill()
            if job.wait() < 0:
                break
            finish(job, killed)  # it ended first, and doesn't count
        saving = any(killed.glob("checkpoints/*.unfinished"))
        moments["in a save" if saving else "elsewhere"] += 1
    finish(launch(killed, *settings), killed)
    return moments


def memory_by_step(folder: Path, steps: int) -> dict[int, float]:
    """Resident megabytes at each tenth of a run that logs, scores and saves as it goes."""
    job = launch(folder, f"train.steps={2 * steps}", "train.evaluate_every=1000")
    resident = {}
    for step in range(steps // 10, steps + 1, steps // 10):
        wait_for_lines(job, folder, step // 100)
        found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{job.pid}/status").read_text())
        assert found
        resident[step] = int(found[1]) * 1024 / 1e6
    job.terminate()
    job.wait()
    return resident


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--steps", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        resident = memory_by_step(scratch / "long", options.steps)
        print_table("Memory", ["Step", *map(str, resident)], [["MB", *resident.values()]])
        moments = kill_and_resume(scratch, options.kills)
        calm, killed = outputs(scratch / "calm"), outputs(scratch / "killed")
    if differing := [name for name in calm | killed if calm.get(name) != killed.get(name)]:
        raise SystemExit(f"After the kills, these differ: {', '.join(differing)}")
    print(f"\nAfter {options.kills} kills ({dict(moments)}), every output is the same.")


if __name__ == "__main__":
    main()
