"""How long each command of the loop takes, from the shell, on an idle machine."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from benchmarks.harness import print_table
from benchmarks.tasks import Task


def seconds(*arguments: object) -> float:
    started = time.perf_counter()
    command = [sys.executable, "-m", "jaxda", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - started


def once(task: Task) -> list[float]:
    source, target = task.settings["data.source"], task.settings["data.target"]
    with tempfile.TemporaryDirectory() as scratch:
        run, refined, labels = (Path(scratch, x) for x in ("run", "refined", "labels.csv"))
        adapt = seconds("adapt", source, target, "--label", "label", "--workdir", run)
        sheet = pd.read_csv(run / "to_label.csv", dtype=str, keep_default_na=False)
        truth = pd.read_csv(target)["label"].to_numpy()[sheet["id"].astype(int)]
        sheet.assign(label=truth).to_csv(labels, index=False)
        return [
            adapt,
            seconds("refine", run, labels, "--workdir", refined),
            seconds("predict", refined, source, "--output", Path(scratch, "predictions.csv")),
            seconds("check", refined, source, "--workdir", Path(scratch, "check")),
        ]


def show(tasks: Sequence[Task]) -> None:
    """The second of two passes, so that every command finds its compiled programs."""
    rows = []
    for task in tasks:
        adapt, refine, predict, check = [once(task) for _ in range(2)][-1]
        ratios = f"{refine / adapt:.2f}", f"{check / predict:.2f}"
        rows.append([task.family, adapt, refine, ratios[0], predict, check, ratios[1]])
    print_table("Seconds", ["Set", "adapt", "refine", "Ratio", "predict", "check", "Ratio"], rows)
