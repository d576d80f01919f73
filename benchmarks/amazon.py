"""Table 1 of the WDGRL paper: 12 tasks and 5 methods."""

import itertools
from typing import Any

import numpy as np

from benchmarks.entries import Entries, cell
from benchmarks.harness import Trial, method_settings, print_table, task_name, trial

TASKS = list(itertools.permutations(["books", "dvd", "electronics", "kitchen"], 2))
#: Each method as the paper has it. The config holds WDGRL's settings.
METHODS: dict[str, dict[str, Any]] = {
    "source_only": {"weight": 0.0},
    "mmd": {"weight": 0.5, "class_weighted": False},
    "dann": {"weight": 0.1, "ramp": False, "discriminator_steps": 0},
    "coral": {"weight": 1e6, "relative": False, "mean_weight": 0.0, "class_weighted": False},
    "wdgrl": {},
}
PUBLISHED = [
    [81.09, 82.57, 82.07, 82.74, 83.05],
    [75.23, 80.95, 78.98, 82.93, 83.28],
    [77.78, 83.55, 82.76, 84.81, 85.45],
    [76.46, 79.93, 79.35, 80.81, 80.72],
    [76.24, 82.59, 81.64, 83.49, 83.58],
    [79.68, 84.15, 83.41, 85.35, 86.24],
    [73.37, 75.72, 75.95, 76.91, 77.22],
    [73.79, 77.69, 77.58, 78.08, 78.28],
    [86.64, 87.37, 86.63, 87.87, 88.16],
    [72.12, 75.83, 75.81, 76.95, 77.16],
    [75.79, 78.05, 78.53, 79.11, 79.89],
    [85.92, 86.27, 86.11, 86.83, 86.29],
]


def data(source: str, target: str) -> dict[str, str]:
    return {
        "data.source": f"amazon:{source}/train",
        "data.target": f"amazon:{target}/train",
        "data.test": f"amazon:{target}/test",
    }


def run(source: str, target: str, method: dict[str, Any]) -> Trial:
    return trial("amazon", data(source, target) | method)


def main() -> None:
    entries = Entries.parse(__doc__, METHODS)
    methods = entries.among({x: method_settings(x, **keys) for x, keys in METHODS.items()})
    last, best = {}, {}
    for name, method in methods.items():
        trials = [[run(*task, method | {"seed": x}) for x in entries.seeds()] for task in TASKS]
        last[name] = np.array([[each.last for each in row] for row in trials])
        best[name] = np.array([[each.best for each in row] for row in trials])
    columns, published = [*METHODS, *entries.own], np.transpose(PUBLISHED)
    published = dict(zip(METHODS, published, strict=True))

    def line(found: dict[str, np.ndarray], tasks: list[int], digits: int) -> list[str]:
        ours = {name: x[tasks].mean(axis=0) for name, x in found.items()}
        theirs = {name: x[tasks].mean() for name, x in published.items()}
        return [cell(ours.get(name), theirs.get(name), digits) for name in columns]

    every = [*range(len(TASKS))]
    rows = [[task_name(*TASKS[number]), *line(last, [number], 1)] for number in every]
    rows.append(["Mean", *line(last, every, 2)])
    rows.append(["At the best step, by target labels", *line(best, every, 2)])
    print_table("At the last step (published in brackets)", ["", *columns], rows)


if __name__ == "__main__":
    main()
