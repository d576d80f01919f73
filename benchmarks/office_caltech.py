"""Office-Caltech: Table 2 of the WDGRL paper, and TCA and GFK on SURF features."""

import itertools
from typing import Any

import numpy as np

from benchmarks.harness import between, method_settings, own_methods, print_table, task_name, trial

TASKS = list(itertools.permutations(["amazon", "caltech10", "dslr", "webcam"], 2))
METHODS: dict[str, dict[str, Any]] = {
    **{name: {"method.name": name} for name in ("source_only", "mmd", "dann", "coral")},
    "wdgrl, the paper's": {"method.class_weighted": False},
    "wdgrl": {},
}
PUBLISHED = [85.44, 92.03, 87.67, 90.76, 92.74]
_ON_DECAF = "dan", "rtn", "conditional_mmd", "mdd", "mean_teacher"


def table(
    title: str,
    config: str,
    benchmark: str,
    tasks: list[tuple[str, str]],
    methods: dict[str, dict[str, Any]],
    published: list[float],
) -> None:
    accuracy = [
        [trial(config, between(benchmark, *task) | own).last for own in methods.values()]
        for task in tasks
    ]
    rows = [[task_name(*task), *row] for task, row in zip(tasks, accuracy, strict=True)]
    means = ["Mean", *(f"{mean:.2f}" for mean in np.mean(accuracy, axis=0))]
    figures = [*map(str, published), *[""] * (len(methods) - len(published))]
    print_table(title, ["", *methods], [*rows, means, ["Published", *figures]])


def main() -> None:
    added = own_methods(__doc__)
    on_decaf = METHODS | {name: {"method.name": name} for name in _ON_DECAF}
    on_decaf |= {"dann": method_settings("dann", ramp=False)} | added
    table(
        "SURF",
        "office_caltech_surf",
        "office_caltech_surf",
        TASKS,
        {name: {"method.name": name} for name in ("tca", "gfk")},
        [46.2, 43.1],
    )
    table(
        "ResNet-18 features, last step",
        "office_caltech",
        "office_caltech",
        TASKS,
        METHODS | added,
        PUBLISHED,
    )
    table(
        "DeCAF layer 6, last step",
        "office_caltech_caffenet",
        "office_caltech_decaf6",
        [("dslr", "webcam"), ("webcam", "dslr")],
        # Layer 6's features are four times the size of those that the settings are for.
        {name: own | {"data.preprocess": ["rescale"]} for name, own in on_decaf.items()},
        [97.55, 99.48, 99.48, 98.95, 98.95],
    )


if __name__ == "__main__":
    main()
