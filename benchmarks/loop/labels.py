"""What a few labelled target rows gain, and how well they measure the model."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from benchmarks.harness import print_table
from benchmarks.loop import refined as with_labels
from jaxda.auto.choice import accuracy
from jaxda.report.colours import COLOURS, SOURCE, TARGET
from jaxda.run.run import Run

BUDGET, BUDGETS, DRAWS = 50, (10, 25, 50, 100, 200), (0, 1)
WAYS = {"asked": "`to_label.csv`", "random": "Random", "unsure": "The least confident"}


class Draw(NamedTuple):
    """Accuracies on the rows that were not labelled, and the estimate of the first."""

    refined: float
    label_free: float
    plain: float
    estimate: float
    low: float
    high: float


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
    return Draw(*scores, *after.result.estimate)


def show(draws: dict[str, Sequence[Draw]]) -> None:
    rows = []
    for name, own in draws.items():
        refined, label_free, plain, estimate, low, high = 100 * np.transpose(own)
        gains = refined - label_free
        rows.append(
            [
                WAYS.get(name, name),
                f"{refined.mean():.2f}",
                f"{np.mean(refined - plain):+.2f}",
                f"{np.sum(gains < -2)} of {len(own)}",
                gains.min(),
                np.abs(estimate - refined).mean(),
                f"{np.mean((low <= refined) & (refined <= high)):.0%}",
                np.mean(high - low),
            ]
        )
    header = ["", "Accuracy", "Over plain", "Over 2 below label-free", "Worst change"]
    header += ["Estimate's error", "Range holds", "Its width"]
    print_table(f"With {BUDGET} labels", header, rows)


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
