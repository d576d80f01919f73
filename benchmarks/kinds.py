"""Quantities, text, signals and several sources, on the sets in `shifts/`, beside plain models."""

import argparse
import collections
import json
import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from benchmarks import plain, tasks
from benchmarks.harness import print_table
from benchmarks.loop import adapted, refined
from benchmarks.tasks import Task
from benchmarks.trials import folder_of
from jaxda.auto.choice import accuracy
from jaxda.auto.fitted import RULE
from jaxda.cli import process
from jaxda.learners.base import Session
from jaxda.report.results import as_json
from jaxda.run.job import Job
from jaxda.run.run import Run
from jaxda.store.folder import RunFolder

LABELS, DRAWS = 50, (0, 1)


def frames(task: Task) -> tuple[pd.DataFrame, pd.DataFrame]:
    entries = np.atleast_1d(task.settings["data.source"])
    source = pd.concat(map(pd.read_csv, entries), ignore_index=True)
    return source, pd.read_csv(task.settings["data.target"])


def remembered(task: Task, name: str, measure: Any) -> Any:
    if not (record := folder_of(task) / f"{name}.json").exists():
        record.write_text(json.dumps(measure()))
    return json.loads(record.read_text())


def by_set(rows: Sequence[tuple[Task, Sequence[float]]], mean: Any = np.mean) -> Iterator[list]:
    groups = collections.defaultdict(list)
    for task, figures in rows:
        groups[task.family].append(figures)
    for name, own in (groups | {"All": [figures for _, figures in rows]}).items():
        yield [name, len(own), *mean(own, axis=0)]


def quantity(task: Task) -> list[float]:
    """Errors and widths are over the plain models', whose intervals are set by 50 random rows."""
    job = Job.plan(task.request, None, task.read())
    session = Session(RunFolder(folder_of(task)))
    run = Run.conclude(job, job.learner.fit(job.task.problem, session))
    source, target = frames(task)
    labels, truth = source.pop("label").to_numpy(float), target.pop("label").to_numpy(float)
    errors = np.abs(
        remembered(task, "plain", lambda: plain.amounts(source, labels, target).tolist()) - truth
    )
    results = as_json(run.result)
    low, high = results["estimated_range"]
    free = [results[f"{x}target_mae"] / errors.mean() for x in ("baseline_", "")]
    free += [results["target_coverage"], low <= results["target_mae"] <= high]

    with_labels = []
    for seed in DRAWS:
        asked = run.worth_labelling(LABELS, seed)
        found = as_json(refined(run, asked, asked=True).result)
        some = np.random.default_rng(seed).choice(errors, LABELS, replace=False)
        width = 2 * np.sort(some)[int(np.ceil(0.9 * (LABELS + 1))) - 1]
        low, high = found["estimated_range"]
        ratios = (
            found["target_mae"] / np.delete(errors, asked).mean(),
            found["target_interval_width"] / width,
        )
        with_labels.append([*ratios, found["target_coverage"], low <= found["target_mae"] <= high])
    return [*free, *np.mean(with_labels, axis=0)]


def show_quantities() -> None:
    rows = [(task, quantity(task)) for task in tasks.of_kind("regression")]
    table = []
    for name, count, *figures in by_set(rows, lambda own, axis: np.transpose(own)):
        base, free, held, ranged, with_labels, width, held_after, ranged_after = figures
        ratios = [f"{np.exp(np.log(x).mean()):.2f}" for x in (base, free, with_labels, width)]
        shares = [f"{x.mean():.0%}" for x in (held, ranged, held_after, ranged_after)]
        table.append(
            [
                name,
                count,
                *ratios[:2],
                f"{free.max():.2f}",
                *shares[:2],
                ratios[2],
                shares[2],
                ratios[3],
                shares[3],
            ]
        )
    header = ["Set", "Tasks", "Baseline", "auto", "At worst", "Intervals hold", "Range holds"]
    header += ["With 50 labels", "Intervals hold", "Their width", "Range holds"]
    print_table("Quantities: the error over plain models'", header, table)
    print(f"\nAt most 1.1 times plain's: {sum(x[1] <= 1.1 for _, x in rows)} of {len(rows)} tasks.")


def accuracies(task: Task, other: Any) -> list[float]:
    """Of `other`, which gives probabilities as `plain.plain` does; the baseline; and `auto`."""

    def others() -> float:
        source, target = frames(task)
        classes, labels = np.unique(source.pop("label"), return_inverse=True)
        truth = pd.Index(classes).get_indexer(target.pop("label"))
        return accuracy(other(source, labels, target), truth)

    results = as_json(adapted(task, RULE).result)
    found = remembered(task, "plain", others), results["baseline_target_accuracy"]
    error = abs(results["estimated_target_accuracy"] - results["target_accuracy"])
    return [100 * x for x in (*found, results["target_accuracy"], error)]


def show_text() -> None:
    rows = [(task, accuracies(task, plain.words)) for task in tasks.of_kind("text")]
    header = ["Set", "Tasks", "TF-IDF", "Baseline", "auto", "Estimate's error"]
    print_table("Text", header, by_set(rows))


def show_signals() -> None:
    engineered = {task.name: task for task in tasks.tables() if task.family == "emg_gestures"}
    rows = []
    for task in tasks.of_kind("signals"):
        own, theirs = (as_json(adapted(x, RULE).result) for x in (task, engineered[task.name]))
        keys = ("source_only_target_accuracy", "baseline_target_accuracy", "target_accuracy")
        rows.append([task.name, *(100 * x for x in (*map(own.get, keys), theirs[keys[-1]]))])
    rows.append(["Mean", *np.mean([row[1:] for row in rows], axis=0)])
    header = ["Task", "The network", "Baseline", "auto", "auto on engineered features"]
    print_table("Signals", header, rows)


def show_sources() -> None:
    rows = [(task, accuracies(task, plain.plain)) for task in tasks.several_sources()]
    header = ["Set", "Tasks", "Plain, pooled", "Baseline", "auto", "Estimate's error"]
    print_table("Several sources", header, by_set(rows))
    print(f"\nOver 2 points below plain: {sum(x[2] < x[0] - 2 for _, x in rows)} of {len(rows)}.")


def main() -> None:
    parts = {
        "quantities": show_quantities,
        "text": show_text,
        "signals": show_signals,
        "sources": show_sources,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    chosen = parser.parse_args().only
    process.set_up()
    logging.getLogger("jaxda").setLevel(logging.ERROR)
    for part in chosen:
        parts[part]()


if __name__ == "__main__":
    main()
