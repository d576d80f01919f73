"""Stores a finished and a stopped run of `auto`, with their candidates, for later versions' tests.

    python -m tests.release.pin_auto

It makes the folder `VERSION-auto`. Once that version is released, never edit the folder.
"""

import contextlib
import shutil
import signal
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import tomli_w

import jaxda
from jaxda import cli
from jaxda.store.folder import RunFolder
from tests.release.pin import forget_this_machine

CONFIG = {
    "data": {"source": "source.csv", "target": "target.csv", "label": "kind"},
    "model": {"hidden": [4]},
    "method": {"name": "auto"},
    "train": {"steps": 60, "learning_rate": 0.05, "log_every": 30, "checkpoint_every": 0},
}
STOP_AT = 90  # halfway through the second network


def write_table(name, counts, turn):
    """Clusters, beside a counter, a date and a heavy tail, whose best encoding may change."""
    random = np.random.default_rng(0)
    classes = random.permutation(np.repeat(np.arange(3), counts))
    angles = 2 * np.pi * classes / 3 + turn
    points = random.normal(3 * np.c_[np.cos(angles), np.sin(angles)], 0.6)
    table = pd.DataFrame(points.round(2), columns=["x", "y"]).assign(
        number=np.arange(len(classes)) + 1,
        day=np.datetime64("2024-01-01") + random.integers(99, size=len(classes)),
        price=random.lognormal(3, 2, len(classes)).round(2),
        kind=np.array(["ant", "bee", "cat"])[classes],
    )
    table.to_csv(f"{name}.csv", index=False)


def train(name):
    with contextlib.suppress(SystemExit):
        cli.main(["train", "--config", "auto.toml", "--workdir", name])


def train_and_stop(name):
    log = RunFolder.log

    def log_and_signal(folder, record):
        log(folder, record)
        if record["step"] == STOP_AT:
            signal.raise_signal(signal.SIGTERM)

    with mock.patch.object(RunFolder, "log", log_and_signal):
        train(name)


def main():
    folder = Path(__file__).resolve().parent / f"{jaxda.__version__}-auto"
    folder.mkdir()
    with contextlib.chdir(folder):
        write_table("source", [30, 30, 30], 0)
        write_table("target", [40, 30, 20], 0.5)
        Path("auto.toml").write_text(tomli_w.dumps(CONFIG), encoding="utf-8")
        train("finished")
        train_and_stop("stopped")
        shutil.rmtree("finished/checkpoints", ignore_errors=True)
        forget_this_machine()


if __name__ == "__main__":
    main()
