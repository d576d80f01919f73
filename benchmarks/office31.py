"""Table 1 of the LDC paper, on torchvision's frozen ResNet-18. Each method has its defaults."""

from typing import Any, NamedTuple

import numpy as np

from benchmarks.harness import between, own_methods, print_table, spread, task_name, trial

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


def accuracies(row: Row) -> np.ndarray:
    """By task and seed."""

    def last(task: tuple[str, str], seed: int) -> float:
        settings = between("office31", *task) | WEIGHTS | row.settings | {"seed": seed}
        return trial(row.config, settings).last

    return np.array([[last(task, seed) for seed in range(row.seeds)] for task in TASKS])


def main() -> None:
    lines = []
    for name, row in (ROWS | {x: Row(own) for x, own in own_methods(__doc__).items()}).items():
        found = accuracies(row)
        lines.append([name, row.seeds, *map(spread, [*found, found.mean(axis=0)]), row.published])
    header = ["", "Seeds", *(task_name(*task) for task in TASKS), "Mean", "Published"]
    print_table("Last step; mean ± deviation over the seeds", header, lines)

    model = trial("office31", {}, keep_model=True).folder / "model"
    for file in sorted(model.glob("*.safetensors")):
        print(f"{file.name}: {file.stat().st_size / 1e6:.2f} MB")


if __name__ == "__main__":
    main()
