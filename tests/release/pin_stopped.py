"""Stores `auto` and a sweep twice each: finished, and stopped on the way."""

import shutil

from tests.release.pin_data import write_table
from tests.release.pinning import command, new_folder, stopped, write_toml

CONFIG = {
    "data": {"source": "source.csv", "target": "target.csv", "label": "kind"},
    "model": {"hidden": [4]},
    # Checkpoints this frequent make `auto`'s networks take turns.
    "train": {"steps": 60, "learning_rate": 0.05, "log_every": 30, "checkpoint_every": 500},
}


def auto():
    """It stops halfway through the second network."""
    settings = {"method": {"name": "auto"}}
    _twice("auto", "train", settings, lambda record: record["step"] == 90)


def sweep():
    """It stops at the step that is logged after the signal, two thirds into the second group."""
    settings = {"sweep": {"method": {"name": ["source_only", "coral"]}, "seed": [0, 1]}}
    settings["train"] = CONFIG["train"] | {
        "steps": 90,
        "optimizer": "sgd",
    }  # which magnifies no rounding
    _twice("sweep", "sweep", settings, lambda record: record["phase"] == "coral")


def _twice(name, verb, settings, when):
    with new_folder(f"-{name}"):
        write_table("source", [30, 30, 30], 0)
        write_table("target", [40, 30, 20], 0.5)
        write_toml(name, CONFIG | settings)
        arguments = verb, "--config", f"{name}.toml", "--workdir"
        command(*arguments, "finished")
        stopped(*arguments, "stopped", when=when)
        shutil.rmtree("finished/checkpoints", ignore_errors=True)
