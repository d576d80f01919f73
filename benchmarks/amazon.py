"""Table 1 of the WDGRL paper: 12 tasks and 5 methods."""

import itertools
from typing import Any

import numpy as np

from benchmarks.harness import Trial, method_settings, own_methods, print_table, task_name, trial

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


def run(source: str, target: str, method: dict[str, Any]) -> Trial:
    settings = {
        "data.source": f"amazon:{source}/train",
        "data.target": f"amazon:{target}/train",
        "data.test": f"amazon:{target}/test",
    }
    return trial("amazon", settings | method)


def show(methods: list[str], trials: list[list[Trial]]) -> None:
    def cells(ours: Any, theirs: Any, digits: int) -> list[str]:
        pairs = itertools.zip_longest(ours, theirs)
        return [f"{x:.{digits}f}" + (f" ({y:.{digits}f})" if y else "") for x, y in pairs]

    last = [[each.last for each in row] for row in trials]
    best = [[each.best for each in row] for row in trials]
    rows = [
        [task_name(*task), *cells(ours, theirs, 1)]
        for task, ours, theirs in zip(TASKS, last, PUBLISHED, strict=True)
    ]
    for name, found in ("Mean", last), ("At the best step, by target labels", best):
        rows.append([name, *cells(np.mean(found, axis=0), np.mean(PUBLISHED, axis=0), 2)])
    print_table("At the last step (published in brackets)", ["", *methods], rows)


def main() -> None:
    methods = {name: method_settings(name, **keys) for name, keys in METHODS.items()}
    methods |= own_methods(__doc__)
    show([*methods], [[run(*task, method) for method in methods.values()] for task in TASKS])


if __name__ == "__main__":
    main()
