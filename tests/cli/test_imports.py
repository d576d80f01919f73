"""Each command imports only what it uses, since on a table imports are most of the wait."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

DRAWING = {"matplotlib", "sklearn.manifold", "orbax"}
TRAINING = DRAWING | {"jax", "flax", "optax", "sklearn", "lightgbm", "scipy.stats"}
COMMANDS = """
import json, sys
from jaxda.cli import main

for arguments in json.loads(sys.argv[1]):
    try:
        main(arguments)
    except SystemExit as stopped:
        assert not stopped.code, arguments
print(json.dumps(list(sys.modules)))
"""


def imported(folder, *commands):
    """The modules of a new process, once it has run these commands."""
    command = [sys.executable, "-c", COMMANDS, json.dumps([x.split() for x in commands])]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(json.loads(done.stdout.splitlines()[-1]))


def write_tables(folder, task):
    random = np.random.default_rng(0)
    for shift, name in enumerate(["source", "target", "later"]):
        size, weight = random.normal(shift / 4, size=(2, 150))
        table = pd.DataFrame({"size": size, "weight": weight})
        table["shop"] = random.choice(["north", "south", "east"], 150)
        amount = size - weight + random.normal(size=150) / 4
        table["y"] = amount if task == "regression" else np.where(amount > 0, "yes", "no")
        table.to_csv(folder / f"{name}.csv", index=False)


@pytest.mark.parametrize(
    ("task", "method"),
    [
        ("classification", "boosted_trees"),
        pytest.param("classification", "auto", marks=pytest.mark.slow),
        pytest.param("regression", "auto", marks=pytest.mark.slow),
    ],
)
def test_a_table_is_adapted_without_drawing_and_predicted_without_jax(tmp_path, task, method):
    write_tables(tmp_path, task)
    settings = f"--set=method.name={method} --set=data.task={task} --set=train.steps=20"
    adapt = f"adapt source.csv target.csv --label=y --workdir=run {settings}"
    assert not imported(tmp_path, adapt) & DRAWING
    assert "jaxda report RUN adds them" in (tmp_path / "run/report.html").read_text("utf-8")

    predict = "predict run later.csv --output=later.parquet --set=data.label=y"
    assert not imported(tmp_path, predict, "check run later.csv") & TRAINING
