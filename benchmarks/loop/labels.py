"""What a few labelled target rows gain, and how well they measure the model.

As a command, it measures each metric's estimate on the tasks with two classes, with no metric set.
"""

import argparse
import functools
import logging
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks import plain as plain_models
from benchmarks import tasks
from benchmarks.harness import print_table
from benchmarks.loop import refined as with_labels
from jaxda.cli import process
from jaxda.config.request import Request
from jaxda.config.settings import from_dotted
from jaxda.report.colours import COLOURS, SOURCE, TARGET
from jaxda.run.run import Run

BUDGET, BUDGETS, DRAWS = 50, (10, 25, 50, 100, 200), (0, 1)
WAYS = {"asked": "`to_label.csv`", "random": "Random", "unsure": "The least confident"}
#: How often each labelled row is added to the source, for the retrained plain models.
REPEATS = (1, 10)
METRICS = ("auroc", "recall", "precision", "f1", "accuracy")


class Draw(NamedTuple):
    """Accuracies on the rows that were not labelled, and the estimate of the first.

    The last two are its leads over the retrained models, on the rows that neither learned from.
    """

    refined: float
    label_free: float
    plain: float
    estimate: float
    low: float
    high: float
    over_retrained: float = np.nan
    over_repeated: float = np.nan


def accuracy(probabilities: np.ndarray, labels: np.ndarray) -> float:
    return float(np.mean(probabilities.argmax(axis=1) == labels))


@functools.cache
@threadpool_limits.wrap(limits=1)
def retrained(source: str, target: str, seed: int, repeats: int) -> np.ndarray:
    """Plain models, trained on the source and on random target rows.

    For each target row it gives 1 if they are right, 0 if not, and NaN if they learned from it.
    """
    old, new = pd.read_csv(source), pd.read_csv(target)
    rows = np.random.default_rng(seed).choice(len(new), BUDGET, replace=False)
    both = pd.concat([old, *[new.iloc[rows]] * repeats])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of iterations
        model = plain_models.classifier().fit(both.drop(columns="label"), both["label"])
    right = np.float64(model.predict(new.drop(columns="label")) == new["label"])
    right[rows] = np.nan
    return right


def draw(run: Run, plain: np.ndarray, way: str, count: int, seed: int) -> Draw:
    """`plain` has the plain models' probabilities."""
    truth = run.task.scored.labels
    if way == "asked":
        rows = run.worth_labelling(count, seed)
    elif way == "random":
        rows = np.random.default_rng(seed).choice(len(truth), count, replace=False)
    else:
        rows = np.argsort(run.outputs.max(axis=1))[:count]
    after = with_labels(run, rows, asked=way == "asked")

    rest = np.setdiff1d(np.arange(len(truth)), rows)
    labels = run.task.scored.among(run.predictor.labels, after.predictor.labels).labels[rest]
    scores = (accuracy(x[rest], labels) for x in (after.outputs, run.outputs, plain))
    data, leads = run.config.data, []
    if count == BUDGET and data.target.endswith(".csv.gz"):
        right = after.outputs[rest].argmax(axis=1) == labels
        others = [retrained(data.source[0], data.target, seed, times) for times in REPEATS]
        leads = [np.nanmean(right - other[rest]) for other in others]
    return Draw(*scores, *after.result.estimate, *leads)


def show(draws: dict[str, Sequence[Draw]]) -> None:
    rows = []
    for name, own in draws.items():
        refined, label_free, plain, estimate, low, high, *leads = 100 * np.transpose(own)
        gains = refined - label_free
        rows.append(
            [
                WAYS.get(name, name),
                f"{refined.mean():.2f}",
                f"{np.mean(refined - plain):+.2f}",
                *("" if np.isnan(lead).any() else f"{lead.mean():+.2f}" for lead in leads),
                f"{np.sum(gains < -2)} of {len(own)}",
                gains.min(),
                np.abs(estimate - refined).mean(),
                f"{np.mean((low <= refined) & (refined <= high)):.0%}",
                np.mean(high - low),
            ]
        )
    header = ["", "Accuracy", "Over plain", "Over retrained", f"The same, labels × {REPEATS[1]}"]
    header += ["Over 2 below label-free", "Worst change"]
    header += ["Estimate's error", "Range holds", "Its width"]
    print_table(f"With {BUDGET} labels", header, rows)


def estimates(run: Run, seed: int) -> list[dict[str, object]]:
    """Each metric's estimate and its truth, on the other rows, once the sheet is labelled."""
    output, truth = run.predictor.output, run.task.scored.labels
    rows = run.worth_labelling(BUDGET, seed)
    after = with_labels(run, rows, asked=True)
    rest = np.setdiff1d(np.arange(len(truth)), [*rows, *run.result.overlap.target])
    return [
        {
            "Classes": "one is rare" if output.rare else "neither is",
            "Metric": metric,
            "positives": np.sum(truth[rows] == output.positive),
            "at_random": BUDGET * np.mean(truth == output.positive),
            "before": output.metric(metric, run.outputs[rest], truth[rest]),
            "truth": after.predictor.output.metric(metric, after.outputs[rest], truth[rest]),
            **after.result.estimates[metric]._asdict(),
        }
        for metric in METRICS
        if metric in after.result.estimates
    ]


def show_estimates(found: Sequence[dict[str, object]]) -> None:
    table = pd.DataFrame(found).dropna(subset="truth")
    both = pd.concat([table, table.assign(Classes="all")])
    rows = [
        [
            *key,
            len(own),
            100 * own.before.mean(),
            100 * own.truth.mean(),
            f"{100 * (own.value - own.truth).mean():+.1f}",
            100 * (own.value - own.truth).abs().mean(),
            f"{own.truth.between(own.low, own.high).mean():.0%}",
            100 * (own.high - own.low).mean(),
        ]
        for key, own in both.groupby(["Classes", "Metric"])
    ]
    header = ["Classes", "Metric", "Draws", "Before", "After", "Estimate's bias", "Its error"]
    print_table(f"Two classes, with {BUDGET} labels", [*header, "Range holds", "Its width"], rows)
    rare = table[table.Classes == "one is rare"]
    print(f"\nOf a rare class, the sheet has {rare.positives.mean():.1f} rows, ", end="")
    print(f"and a random one {rare.at_random.mean():.1f}.")


def curve(run: Run, plain: np.ndarray) -> np.ndarray:
    """(3, budgets from 0): the accuracy with asked rows, with random ones, and plain's."""
    truth = run.task.scored.labels
    before, other = accuracy(run.outputs, truth), accuracy(plain, truth)
    found = [
        [np.mean([draw(run, plain, way, n, seed).refined for seed in DRAWS]) for n in BUDGETS]
        for way in ("asked", "random")
    ]
    return np.r_[np.c_[[before] * 2, found], np.full((1, len(BUDGETS) + 1), other)]


def plot(curves: dict[str, np.ndarray], path: Path) -> None:
    lines = {"to_label.csv": SOURCE, "random rows": TARGET, "plain, no labels": COLOURS[-1]}
    mean = 100 * np.mean([*curves.values()], axis=0)
    rows = [[name, *row] for name, row in zip(lines, mean, strict=True)]
    print_table("By the number of labels, on one task of each set", ["", "0", *BUDGETS], rows)
    figure = Figure(figsize=(9, 7), layout="constrained")
    grid = figure.subplots(-(-len(curves) // 4), 4, sharex=True, squeeze=False)
    for axes, (name, found) in zip(grid.flat, curves.items(), strict=False):
        for (label, colour), row, style in zip(
            lines.items(), found, ("o-", "x-", ":"), strict=True
        ):
            axes.plot((0, *BUDGETS), 100 * row, style, color=colour, label=label, markersize=3)
        axes.set_title(name, fontsize=10)
    figure.supxlabel("Labelled rows")
    figure.supylabel("Accuracy on the other rows, %")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(path, dpi=90, metadata={"Software": None})
    print(f"\nThe picture is {path}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", default="auto")
    parser.add_argument("--skip", nargs="+", default=(), metavar="SET")
    arguments = parser.parse_args()
    process.set_up()
    logging.getLogger("jaxda").setLevel(logging.ERROR)
    found = []
    for task in tasks.tables():
        labels = pd.read_csv(task.settings["data.source"], usecols=["label"])["label"]
        if task.family in arguments.skip or labels.nunique() != 2:
            continue
        settings = task.settings | {"method.name": arguments.method, "method.metric": "auto"}
        run = Run.fit(Request(from_dotted(settings), chooses=True))
        found += [each for seed in range(3) for each in estimates(run, seed)]
    show_estimates(found)


if __name__ == "__main__":
    main()
