"""How much target accuracy each `sweep.select` gives away, against the best member of a grid."""

import argparse
import json
import sys
from collections.abc import Mapping

import numpy as np

from benchmarks import amazon, office31, office_caltech
from benchmarks.cache import ROOT
from benchmarks.harness import between, folder_for, print_table
from jaxda.cli import process
from jaxda.store.sweep_folder import SweepFolder
from jaxda.sweep.grid import load_grid
from jaxda.sweep.run import sweep

SCORES = "agreement", "information", "snd", "iwv", "dev"
#: The grid's config and its tasks. The default was chosen on the first two.
SETS = {
    "amazon": ("select_amazon", [amazon.data(*task) for task in amazon.TASKS]),
    "office31": ("select_office", [between("office31", *task) for task in office31.TASKS]),
    "office_caltech": (
        "select_office",
        [between("office_caltech", *task) for task in office_caltech.TASKS],
    ),
}


def accuracies(config: str, task: Mapping[str, str]) -> dict[str, float]:
    """In percent: of the best member, of one at random, and of the one that each score selects."""
    path = ROOT / "configs" / f"{config}.toml"
    folder = folder_for("sweeps", dict(task), path.read_text(encoding="utf-8"))
    record = folder / "accuracies.json"
    if not record.exists():
        overrides, found = [f"{key}={value}" for key, value in task.items()], {}
        for select in SCORES:
            grid = load_grid(path, [*overrides, f"sweep.select={select}"])
            rows = [x for x in sweep(grid, SweepFolder(folder))["rows"] if x["rank"]]
            found[select] = 100 * min(rows, key=lambda row: row["rank"])["mean"]
        members = [100 * row["mean"] for row in rows]
        found |= {"best": max(members), "random": np.mean(members), "source_only": members[0]}
        record.write_text(json.dumps(found))
        print(*overrides, found, file=sys.stderr)
    return json.loads(record.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SETS, default=[*SETS])
    names = parser.parse_args().only
    process.set_up()
    process.set_up_jax()
    for name in names:
        config, tasks = SETS[name]
        found = [accuracies(config, task) for task in tasks]
        by_choice = {key: np.array([each[key] for each in found]) for key in found[0]}
        rows = []
        for key, accuracy in by_choice.items():
            regret, gain = by_choice["best"] - accuracy, accuracy - by_choice["random"]
            rows.append([key, accuracy.mean(), regret.mean(), regret.max(), f"{gain.mean():+.1f}"])
        header = ["", "Accuracy", "Regret", "Worst regret", "Over a random member"]
        print_table(f"{name}: {len(tasks)} tasks", header, rows)


if __name__ == "__main__":
    main()
