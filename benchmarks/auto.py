"""`auto` with its defaults on every family of tasks, and how well its signals predict accuracy."""

import argparse
import dataclasses
import itertools
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import spearmanr

from benchmarks import amazon, office31, office_caltech
from benchmarks.cache import measured
from benchmarks.harness import between, print_table, read_trial, task_name
from jaxda.cli import process
from jaxda.config.request import Request
from jaxda.config.settings import merge, nest
from jaxda.data.dataset import Dataset
from jaxda.data.images.collection import Images
from jaxda.store.folder import RunFolder
from jaxda.workflows.read import read_datasets
from jaxda.workflows.run import run


class Task(NamedTuple):
    family: str
    name: str
    settings: dict[str, Any]
    #: The target's last class is thinned by this factor, and the others by less and less.
    imbalance: float = 1.0
    #: The labels become whether they reach this.
    cut: int | None = None


def reviews(source: str, target: str) -> dict[str, Any]:
    return between("amazon", f"{source}/train", f"{target}/train") | {
        "data.test": f"amazon:{target}/test"
    }


def photos(backbone: str, source: str, target: str) -> dict[str, Any]:
    return between("office31", source, target) | {"model.name": backbone}


def digits(source: str, target: str) -> dict[str, Any]:
    return {
        "data.source": f"{source}:train",
        "data.target": f"{target}:train",
        "data.test": f"{target}:test",
    }


def tasks() -> Iterator[Task]:
    for pair in amazon.TASKS:
        yield Task("amazon", task_name(*pair), reviews(*pair))
    for backbone, pair in itertools.product(("resnet18", "resnet50", "dinov2"), office31.TASKS):
        yield Task(backbone, task_name(*pair), photos(backbone, *pair))
    for pair in office_caltech.TASKS:
        yield Task("surf", task_name(*pair), between("office_caltech_surf", *pair))
    for pair in itertools.permutations(("red", "white")):
        yield Task("wine", task_name(*pair), between("wine", *pair))
    for pair in itertools.permutations(("mnist", "usps")):
        yield Task("digits", task_name(*pair), digits(*pair))
    unbalanced = [
        ("amazon B→D", reviews("books", "dvd"), 9),
        ("amazon D→K", reviews("dvd", "kitchen"), 1 / 9),
        ("amazon E→K", reviews("electronics", "kitchen"), 4),
        ("amazon K→D", reviews("kitchen", "dvd"), 1 / 4),
        ("resnet50 A→W", photos("resnet50", "amazon", "webcam"), 10),
        ("dinov2 W→A", photos("dinov2", "webcam", "amazon"), 20),
        ("surf C→A", between("office_caltech_surf", "caltech10", "amazon"), 10),
        ("surf A→C", between("office_caltech_surf", "amazon", "caltech10"), 1 / 20),
    ]
    # These were first run after the rules for choosing were final.
    unseen = [
        ("amazon B→K", reviews("books", "kitchen"), 1 / 6),
        ("amazon K→B", reviews("kitchen", "books"), 3),
        ("dinov2 A→D", photos("dinov2", "amazon", "dslr"), 10),
        ("resnet50 D→A", photos("resnet50", "dslr", "amazon"), 1 / 10),
        ("surf C→W", between("office_caltech_surf", "caltech10", "webcam"), 5),
        ("surf W→A", between("office_caltech_surf", "webcam", "amazon"), 1 / 10),
        ("surf A→W", between("office_caltech_surf", "amazon", "webcam"), 1 / 5),
        ("surf D→C", between("office_caltech_surf", "dslr", "caltech10"), 10),
    ]
    for family, cases in {"unbalanced": unbalanced, "unseen": unseen}.items():
        for name, settings, factor in cases:
            yield Task(family, f"{name} ×{max(factor, 1 / factor):.0f}", settings, factor)
    for pair, seed in itertools.product(itertools.permutations(("red", "white")), range(10)):
        settings = between("wine", *pair) | {"seed": seed}
        yield Task("good_wine", f"{task_name(*pair)} seed {seed}", settings, cut=6)


def thinned(dataset: Dataset, imbalance: float) -> Dataset:
    assert dataset.labels is not None
    classes, numbers = np.unique(dataset.labels, return_inverse=True)
    kept = imbalance ** -np.linspace(0, 1, len(classes))
    rows = np.flatnonzero(
        np.random.default_rng(0).random(len(numbers)) < (kept / kept.max())[numbers]
    )
    inputs = (
        dataset.inputs.take(rows) if isinstance(dataset.inputs, Images) else dataset.inputs[rows]
    )
    return dataclasses.replace(dataset, inputs=inputs, labels=dataset.labels[rows], ids=None)


def results_of(task: Task) -> dict[str, Any]:
    folder = measured() / "auto" / task.family / task.name
    if not (folder / "results.json").exists():
        started, given = time.perf_counter(), {"method": {"name": "auto"}}
        for key, value in task.settings.items():
            given = merge(given, nest(key, value))
        datasets = read_datasets(Request(given).data())
        for role in {"target", "test"} & datasets.keys() if task.imbalance != 1 else ():
            datasets[role] = thinned(datasets[role], task.imbalance)
        for role, data in datasets.items() if task.cut else ():
            datasets[role] = dataclasses.replace(data, labels=np.int64(data.labels >= task.cut))
        run(Request(given), RunFolder(folder), datasets)
        print(f"{task.family} {task.name}: {time.perf_counter() - started:.0f} s", file=sys.stderr)
    return read_trial(folder).results


def show_signals(everything: list[dict[str, Any]]) -> None:
    """Rank correlations with target accuracy: among one task's candidates, and over all."""
    groups = [[c for c in results["candidates"] if c["signals"]] for results in everything]

    def correlation(name: str, candidates: list[dict[str, Any]]) -> float:
        x, y = np.transpose([(c["signals"][name], c["target_accuracy"]) for c in candidates])
        return spearmanr(x, y).statistic if np.ptp(x) and np.ptp(y) else 0.0

    rows = [
        [
            name,
            f"{np.mean([correlation(name, g) for g in groups]):.2f}",
            f"{correlation(name, [c for g in groups for c in g]):.2f}",
        ]
        for name in groups[0][0]["signals"]
    ]
    print_table("Spearman correlation with target accuracy", ["", "Within a task", "Overall"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help="by default, all but good_wine")
    families = parser.parse_args().families
    process.set_up()
    chosen = [task for task in tasks() if (task.family in families if families else not task.cut)]
    everything = [results_of(task) for task in chosen]
    keys = ("source_only_target_accuracy", "target_accuracy", "estimated_target_accuracy")
    control, final, estimate = 100 * np.array([[r[key] for r in everything] for key in keys])
    rows = zip(chosen, control, final, estimate, everything, strict=True)
    header = ["Family", "Task", "Control", "auto", "Estimate", "Chosen"]
    print_table("Each task", header, [[*task[:2], *x, r["chosen"]] for task, *x, r in rows])

    def summary(name: str, at: Any) -> list[Any]:
        gain, error = (final - control)[at], np.abs(estimate - final)[at]
        means = (f"{x[at].mean():.2f}" for x in (control, final))
        return [name, len(gain), *means, gain.min(), int((gain < -1).sum()), error.mean()]

    family = np.array([task.family for task in chosen])
    header = [
        "",
        "Tasks",
        "Control",
        "auto",
        "Worst change",
        "Over 1 point worse",
        "Estimate's error",
    ]
    summaries = [summary(name, family == name) for name in dict.fromkeys(family)]
    print_table("By family", header, [*summaries, summary("all", slice(None))])
    print(f"\nEstimates within 10 points: {np.mean(np.abs(estimate - final) <= 10):.0%}")
    show_signals(everything)


if __name__ == "__main__":
    main()
