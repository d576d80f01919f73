"""Quantities, text, signals and several sources, on the sets in `shifts/`, beside plain models."""

import argparse
import collections
import itertools
import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks import columns, plain, tasks
from benchmarks.harness import print_table
from benchmarks.loop import adapted, refined
from benchmarks.tasks import Task
from benchmarks.trials import folder_of
from jaxda.auto.fitted import RULE
from jaxda.cli import process
from jaxda.learners.base import Session
from jaxda.report.results import as_json
from jaxda.run.job import Job
from jaxda.run.run import Run
from jaxda.store.folder import RunFolder

LABELS, DRAWS = 50, (0, 1)
#: The most rows of a set that are cut into random halves.
HALVED_ROWS = 6000
#: On so few rows, one cut says little about how often intervals hold.
SMALL_SETS, CUTS = ("cassava_nir", "twin_gas_level"), 6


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


def trained(task: Task) -> Run:
    job = Job.plan(task.request, None, task.read())
    session = Session(RunFolder(folder_of(task)))
    return Run.conclude(job, job.learner.fit(job.task.problem, session))


def scored_rows(run: Run) -> np.ndarray:
    """jaxda does not score copies of source rows, so the plain models must not either."""
    return np.delete(np.arange(len(run.outputs)), list(run.result.overlap.scored))


def plain_errors(task: Task) -> np.ndarray:
    source, target = frames(task)
    labels, truth = source.pop("label").to_numpy(float), target.pop("label").to_numpy(float)
    found = remembered(task, "plain", lambda: plain.amounts(source, labels, target).tolist())
    return np.abs(found - truth)


def quantity(task: Task) -> list[float]:
    """Errors and widths are over the plain models', whose intervals are set by 50 random rows."""
    run = trained(task)
    errors, rows = plain_errors(task), scored_rows(run)
    results = as_json(run.result)
    low, high = results["estimated_range"]
    free = [results[f"{x}target_mae"] / errors[rows].mean() for x in ("baseline_", "")]
    free += [results["target_coverage"], low <= results["target_mae"] <= high]

    with_labels = []
    for seed in DRAWS:
        asked = run.worth_labelling(LABELS, seed)
        found = as_json(refined(run, asked, asked=True).result)
        some = np.random.default_rng(seed).choice(errors[rows], LABELS, replace=False)
        width = 2 * np.sort(some)[int(np.ceil(0.9 * (LABELS + 1))) - 1]
        low, high = found["estimated_range"]
        ratios = (
            found["target_mae"] / errors[np.setdiff1d(rows, asked)].mean(),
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


def show_columns() -> None:
    def ratio(task: Task) -> float:
        run = trained(task)
        return as_json(run.result)["target_mae"] / plain_errors(task)[scored_rows(run)].mean()

    rows = [(task, [ratio(task)]) for task in columns.tasks()]
    found = by_set(rows, lambda own, axis: (stats.gmean(own, axis=None), np.max(own)))
    table = [[name, count, f"{mean:.2f}", f"{worst:.2f}"] for name, count, mean, worst in found]
    header = ["Set", "Tasks", "auto", "At worst"]
    print_table("Other quantities: the error over plain models'", header, table)


def random_halves(seed: int = 0) -> Iterator[Task]:
    """Each regression set with no shift: all its domains, shuffled together and cut in two."""
    for family, own in itertools.groupby(tasks.of_kind("regression"), lambda task: task.family):
        task = next(own)._replace(family=family, name=f"halves-{seed}")
        files = sorted(Path(task.settings["data.source"]).parent.glob("*.csv.gz"))
        table = pd.concat(map(pd.read_csv, files)).sample(frac=1, random_state=seed)[:HALVED_ROWS]
        folder_of(task).mkdir(parents=True, exist_ok=True)
        paths = {f"data.{x}": str(folder_of(task) / f"{x}.csv") for x in ("source", "target")}
        table[::2].to_csv(paths["data.source"], index=False)
        table[1::2].to_csv(paths["data.target"], index=False)
        yield task._replace(settings=task.settings | paths)


def fifths(column: pd.Series) -> pd.Series:
    """Equal values stay together, so a column of categories or of few values is cut by value."""
    if column.nunique() <= 5 or not pd.api.types.is_numeric_dtype(column):
        return column
    return pd.qcut(column, 5, duplicates="drop")


def coverages(task: Task) -> list[Any]:
    """Overall, and in the parts of the columns. Intervals of one width are set on the same rows."""
    run = trained(task)
    _, target = frames(task)
    truth = target.pop("label")
    output = run.predictor.output
    row: list[Any] = [task.family, len(truth)]
    for outputs in (run.outputs, run.outputs[:, :1]):
        _, low, high = output.present(outputs).T
        held = truth.between(low, high)
        by_column = (held.groupby(fifths(x), observed=True) for _, x in target.items())
        parts = pd.concat(x.agg(["mean", "size"]).reset_index(drop=True) for x in by_column)
        parts = parts[parts["size"] >= 30]
        row += [f"{held.mean():.1%}", f"{parts['mean'].min():.1%}"]
        row.append(f"{np.sum(parts['mean'] < 0.8)} of {len(parts)}")
    by_chance = stats.binom.cdf(np.ceil(0.8 * parts["size"]) - 1, parts["size"], 0.9).sum()
    return [*row, float(by_chance)]


def show_intervals() -> None:
    parts = ["In the worst fifth", "Fifths under 80%"]
    header = ["Set", "Rows", "Intervals hold", *parts, "Of one width, they hold", *parts]
    rows = map(coverages, random_halves())
    print_table("90% intervals with no shift", [*header, "Fifths expected by chance"], rows)


def show_cuts() -> None:
    held = collections.defaultdict(list)
    for task in itertools.chain(*map(random_halves, range(CUTS))):
        if task.family in SMALL_SETS:
            held[task.family].append(as_json(trained(task).result)["target_coverage"])
    rows = [[name, *(f"{x:.1%}" for x in (*own, np.mean(own)))] for name, own in held.items()]
    print_table("90% intervals, by the cut", ["Set", *map(str, range(CUTS)), "Mean"], rows)


def accuracies(task: Task, other: Any) -> list[float]:
    """Of `other`, which gives probabilities as `plain.plain` does; the baseline; and `auto`."""

    def are_right() -> list[bool]:
        source, target = frames(task)
        classes, labels = np.unique(source.pop("label"), return_inverse=True)
        truth = pd.Index(classes).get_indexer(target.pop("label"))
        return (other(source, labels, target).argmax(axis=1) == truth).tolist()

    run = adapted(task, RULE)
    results = as_json(run.result)
    right = np.array(remembered(task, "plain_is_right", are_right))
    found = right[scored_rows(run)].mean(), results["baseline_target_accuracy"]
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
        "columns": show_columns,
        "intervals": show_intervals,
        "cuts": show_cuts,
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
