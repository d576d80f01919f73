"""The digit tasks: LDC's Table 2, WDGRL on MNIST → USPS, and two later methods."""

import functools
from typing import NamedTuple

import numpy as np

import jaxda
from benchmarks.cache import RUNS
from benchmarks.entries import Entries, cell
from benchmarks.harness import print_table, trial
from jaxda.config.settings import Settings
from jaxda.data.read import read


class Split(NamedTuple):
    """The data entries of a target: its unlabelled rows, and those that are scored."""

    train: str
    test: str


def split(target: str, seed: int) -> Split:
    if target == "usps_at_random":
        return usps_at_random(seed)
    return Split(f"{target}:train", f"{target}:test")


@functools.cache
def usps_at_random(seed: int) -> Split:
    """7,438 and 1,860 images, as WDGRL's authors have. The standard test set is much harder."""
    parts = [read("usps:train"), read("usps:test")]
    images = np.stack([part.inputs.stored(row) for part in parts for row in range(len(part))])
    labels = np.concatenate([part.labels for part in parts])
    order = np.random.default_rng(seed).permutation(len(labels))
    paths = [RUNS / f"usps-{seed}-{name}.npz" for name in Split._fields]
    RUNS.mkdir(parents=True, exist_ok=True)
    for path, rows in zip(paths, np.split(order, [7438]), strict=True):
        np.savez(path, x=images[rows], y=labels[rows])
    return Split(*map(str, paths))


class Column(NamedTuple):
    """A method's config, its changes for one task, and its published figure."""

    config: str
    published: float | None = None
    changes: Settings = {}  # noqa: RUF012


class Task(NamedTuple):
    """Every method starts from the network that the config `source` trains.

    Attributes:
        published: the accuracy of the paper's own source network.
        methods: a method of your own takes the last one's config, and so its budget.
    """

    source: str
    target: str
    published: float | None
    methods: dict[str, Column]
    seeds: int = 3
    source_changes: Settings = {}  # noqa: RUF012


_ON_SVHNNET = {
    "method.layers": ["pixels", "conv1", "fc5", "logits"],
    "method.conditional_layers": 2,
    "train.steps": 1000,
}
_REVGRAD_TO_MNIST = {
    "method.layers": ["logits"],
    "train.steps": 4000,
    "train.augment.zoom": 0.4,
    "train.augment.shift": 0.05,
    "train.augment.rotate": 15,
    "train.augment.target": False,
}
_UNAUGMENTED = {f"train.augment.{key}": 0 for key in ("zoom", "shift", "rotate")}
_AS_THEY_ARE = _UNAUGMENTED | {"train.augment.noise": 0, "train.steps": 12_000}
TASKS = {
    "mnist-mnist_m": Task(
        "mnist_source",
        "mnist_m",
        49.0,
        {"ldc": Column("ldc_digits", 84.8), "dann": Column("revgrad_digits", 81.0)},
    ),
    "svhn-mnist": Task(
        "svhn_lenet_source",
        "mnist",
        65.6,
        {
            "ldc": Column("ldc_digits", 89.5),
            "dann": Column("revgrad_digits", 73.5, _REVGRAD_TO_MNIST),
        },
    ),
    "svhn-mnist_m": Task(
        "svhn_lenet_source",
        "mnist_m",
        49.7,
        {
            "ldc": Column("ldc_digits", 71.4),
            "dann": Column("revgrad_digits", 54.9, {"method.layers": ["features", "logits"]}),
        },
    ),
    "svhnnet-mnist": Task(
        "svhn_source", "mnist", 65.6, {"ldc": Column("ldc_digits", 89.5, _ON_SVHNNET)}, seeds=1
    ),
    "svhnnet-mnist_m": Task(
        "svhn_source", "mnist_m", 49.7, {"ldc": Column("ldc_digits", 71.4, _ON_SVHNNET)}, seeds=1
    ),
    "mnist-usps_at_random": Task(
        "usps_source",
        "usps_at_random",
        89.8,
        {
            "control": Column("mnist_usps", None, {"method.name": "source_only"}),
            "wdgrl": Column("mnist_usps", 97.0),
        },
    ),
    "mnist-usps_unaugmented": Task(
        "usps_source",
        "usps_at_random",
        89.8,
        {
            "control": Column("mnist_usps", None, _AS_THEY_ARE | {"method.name": "source_only"}),
            "wdgrl": Column("mnist_usps", 97.0, _AS_THEY_ARE | {"method.weight": 0.03}),
        },
        source_changes=_UNAUGMENTED,
    ),
    "mnist-usps": Task(
        "usps_source",
        "usps",
        None,
        {"mean_teacher": Column("mean_teacher_digits"), "wdgrl": Column("mnist_usps")},
        seeds=1,
    ),
    "svhn-mnist-shot": Task(
        "shot_source", "mnist", 67.1, {"shot": Column("shot_digits", 98.9)}, seeds=1
    ),
}


def source_run(task: Task, seed: int) -> str:
    return str(trial(task.source, task.source_changes | {"seed": seed}, keep_model=True).folder)


def unadapted(task: Task, seed: int) -> float:
    model, test = jaxda.load(source_run(task, seed)), split(task.target, seed).test
    return 100 * float(np.mean(model.predict(test) == read(test).labels))


def adapted(task: Task, column: Column, seed: int) -> float:
    target = split(task.target, seed)
    settings = {
        "seed": seed,
        "model.from": source_run(task, seed),
        "data.target": target.train,
        "data.test": target.test,
    }
    return trial(column.config, settings | column.changes).last


def lines(name: str, entries: Entries) -> list[list[str]]:
    task = TASKS[name]
    seeds, budget = entries.seeds(task.seeds), [*task.methods.values()][-1]
    steps = {key: value for key, value in budget.changes.items() if key.startswith("train.")}
    own = {x: Column(budget.config, None, steps | given) for x, given in entries.own.items()}
    found = [[name, "source_only", cell([unadapted(task, x) for x in seeds], task.published)]]
    for method, column in (task.methods | own).items():
        is_trained = method in entries.built_in or method in own
        accuracies = [adapted(task, column, seed) for seed in seeds] if is_trained else None
        found.append(["", method, cell(accuracies, column.published)])
    return found


def main() -> None:
    methods = [name for task in TASKS.values() for name in task.methods]
    entries = Entries.parse(__doc__, methods, [*TASKS])
    rows = [line for name in entries.tasks for line in lines(name, entries)]
    print_table("At the last step (published in brackets)", ["", "", "Accuracy"], rows)


if __name__ == "__main__":
    main()
