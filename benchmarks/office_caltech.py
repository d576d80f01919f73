"""Office-Caltech: Table 2 of the WDGRL paper, and TCA and GFK on SURF features."""

import itertools
from typing import Any

import numpy as np

from benchmarks.harness import between, print_table, task_name, trial

TASKS = list(itertools.permutations(["amazon", "caltech10", "dslr", "webcam"], 2))
METHODS: dict[str, dict[str, Any]] = {
    "source_only": {},
    "mmd": {"method.weight": 0.3},
    "dann": {"method.weight": 0.1},
    "coral": {"method.weight": 4e3},
    "wdgrl": {},
}
PUBLISHED = [85.44, 92.03, 87.67, 90.76, 92.74]


def table(
    title: str,
    config: str,
    benchmark: str,
    tasks: list[tuple[str, str]],
    methods: dict[str, dict[str, Any]],
    published: list[float],
) -> None:
    accuracy = [
        [
            trial(config, between(benchmark, *task) | {"method.name": name} | own).last
            for name, own in methods.items()
        ]
        for task in tasks
    ]
    rows = [[task_name(*task), *row] for task, row in zip(tasks, accuracy, strict=True)]
    means = ["Mean", *(f"{mean:.2f}" for mean in np.mean(accuracy, axis=0))]
    print_table(title, ["", *methods], [*rows, means, ["Published", *map(str, published)]])


def main() -> None:
    table(
        "SURF",
        "office_caltech_surf",
        "office_caltech_surf",
        TASKS,
        {"tca": {}, "gfk": {}},
        [46.2, 43.1],
    )
    table(
        "ResNet-18 features, last step",
        "office_caltech",
        "office_caltech",
        TASKS,
        METHODS,
        PUBLISHED,
    )
    table(
        "DeCAF layer 6, last step",
        "office_caltech_caffenet",
        "office_caltech_decaf6",
        [("dslr", "webcam"), ("webcam", "dslr")],
        # Layer 6's features are four times the size of those that the settings are for.
        {name: own | {"data.preprocess": ["rescale"]} for name, own in METHODS.items()},
        [97.55, 99.48, 99.48, 98.95, 98.95],
    )


if __name__ == "__main__":
    main()
