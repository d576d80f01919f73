"""The digit tasks: LDC's Table 2, WDGRL on MNIST → USPS, and two later methods."""

from typing import NamedTuple

import numpy as np

import jaxda
from benchmarks.entries import Entries, cell
from benchmarks.harness import print_table, trial
from jaxda.config.settings import Settings
from jaxda.data.read import read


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
    published: float
    methods: dict[str, Column]
    seeds: int = 3


_LDC_ON_SVHNNET = {
    "method.layers": ["pixels", "conv1", "conv2", "conv3", "logits"],
    "train.steps": 1000,
}
_REVGRAD_ON_SVHNNET = {"method.layers": ["features", "logits"], "train.steps": 1500}
TASKS = {
    "mnist-mnist_m": Task(
        "mnist_source",
        "mnist_m",
        49.0,
        {"ldc": Column("ldc_digits", 84.8), "dann": Column("revgrad_digits", 81.0)},
    ),
    "svhn-mnist": Task(
        "svhn_source",
        "mnist",
        65.6,
        {
            "ldc": Column("ldc_digits", 89.5, _LDC_ON_SVHNNET),
            "dann": Column("revgrad_digits", 73.5, _REVGRAD_ON_SVHNNET),
        },
    ),
    "svhn-mnist_m": Task(
        "svhn_source",
        "mnist_m",
        49.7,
        {
            "ldc": Column("ldc_digits", 71.4, _LDC_ON_SVHNNET),
            "dann": Column("revgrad_digits", 54.9, _REVGRAD_ON_SVHNNET),
        },
    ),
    "mnist-usps": Task(
        "usps_source",
        "usps",
        89.8,
        {"mean_teacher": Column("mean_teacher_digits"), "wdgrl": Column("mnist_usps", 97.0)},
    ),
    "svhn-mnist-shot": Task(
        "shot_source", "mnist", 67.1, {"shot": Column("shot_digits", 98.9)}, seeds=1
    ),
}


def unadapted(task: Task, seed: int) -> float:
    source, test = trial(task.source, {"seed": seed}, keep_model=True), f"{task.target}:test"
    return 100 * float(np.mean(jaxda.load(source.folder).predict(test) == read(test).labels))


def adapted(task: Task, column: Column, seed: int) -> float:
    source = trial(task.source, {"seed": seed}, keep_model=True)
    settings = {
        "model.from": str(source.folder),
        "data.target": f"{task.target}:train",
        "data.test": f"{task.target}:test",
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
