"""Table 1 of the LDC paper, on torchvision's frozen ResNet-18. Each method has its defaults."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from benchmarks.entries import Entries, cell
from benchmarks.harness import between, print_table, task_name, trial

TASKS = [
    ("amazon", "webcam"),
    ("dslr", "webcam"),
    ("webcam", "dslr"),
    ("amazon", "dslr"),
    ("dslr", "amazon"),
    ("webcam", "amazon"),
]
CROP = {"model.crop": 0.95}  # that of the default weights; torchvision's own is 0.875
WEIGHTS = {"model.weights": "timm/resnet18.tv_in1k", **CROP}


class Row(NamedTuple):
    settings: dict[str, Any]
    published: float | str = ""
    seeds: int = 2
    config: str = "office31"


def _named(method: str, published: float | str = "", seeds: int = 2) -> Row:
    return Row({"method.name": method}, published, seeds)


ROWS = {
    "source_only": _named("source_only", 71.7, seeds=5),
    "ldc, the paper's": Row({}, 79.7, 5, "paper/ldc_resnet18"),
    "ldc": _named("ldc", seeds=5),
    "tca": _named("tca", 65.8),
    "gfk": _named("gfk", 66.7),
    "ddc": _named("ddc", 69.3),
    "dann": _named("dann", 74.9),
    "dan": _named("dan", 71.7),
    "rtn": _named("rtn", 73.7),
    **{name: _named(name) for name in ("coral", "wdgrl", "conditional_mmd", "mdd", "mean_teacher")},
}


def accuracies(row: Row, seeds: Sequence[int]) -> np.ndarray:
    """By task and seed."""

    def last(task: tuple[str, str], seed: int) -> float:
        settings = between("office31", *task) | WEIGHTS | row.settings | {"seed": seed}
        return trial(row.config, settings).last

    return np.array([[last(task, seed) for seed in seeds] for task in TASKS])


def main() -> None:
    entries = Entries.parse(__doc__, ROWS)
    lines = []
    for name, row in (ROWS | {name: Row(own) for name, own in entries.own.items()}).items():
        if name in entries.built_in or name in entries.own:
            seeds = entries.seeds(row.seeds)
            found = accuracies(row, seeds)
            lines.append(
                [name, len(seeds), *map(cell, [*found, found.mean(axis=0)]), row.published]
            )
        elif row.published:
            lines.append([name, *[""] * (len(TASKS) + 2), row.published])
    header = ["", "Seeds", *(task_name(*task) for task in TASKS), "Mean", "Published"]
    print_table("Last step; mean ± deviation over the seeds", header, lines)


if __name__ == "__main__":
    main()
