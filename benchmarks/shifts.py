"""`auto` and the loop after it, on every classification task in `shifts/`, beside plain models.

Each task is judged by a rule that was fitted without its data set. That rule is fitted on the tasks
of `benchmarks.auto` too, so the first run trains those as well.
"""

import argparse
import inspect
import logging
import zlib

import numpy as np
import pandas as pd
import sklearn

from benchmarks import plain, tasks
from benchmarks.cache import RUNS
from benchmarks.fit_auto import Outcome, all_trials, held_out
from benchmarks.harness import print_table
from benchmarks.loop import adapted, changes, labels, times, unseen
from benchmarks.summary import HEADER, summary
from benchmarks.trials import Trial
from jaxda.auto.choice import accuracy, brier
from jaxda.cli import process
from jaxda.run.run import Run

PARTS = ("auto", "labels", "changes", "unseen", "times")
Runs = list[tuple[tasks.Task, Run]]


def plain_probabilities(task: tasks.Task) -> np.ndarray:
    code = zlib.crc32(f"{inspect.getsource(plain)} {sklearn.__version__}".encode())
    record = RUNS / f"plain-{code:08x}" / task.family / f"{task.name}.npy"
    if not record.exists():
        record.parent.mkdir(parents=True, exist_ok=True)
        source, target = (pd.read_csv(task.settings[f"data.{x}"]) for x in ("source", "target"))
        _, numbers = np.unique(source.pop("label"), return_inverse=True)
        np.save(record, plain.plain(source, numbers, target.drop(columns="label")))
    return np.load(record)


def plain_scores(trial: Trial) -> list[float]:
    """The accuracy and the Brier score."""
    return [score(plain_probabilities(trial.task), trial.truth) for score in (accuracy, brier)]


def show_tasks(outcomes: list[Outcome], others: np.ndarray) -> None:
    rows = []
    for outcome, other in zip(outcomes, others, strict=True):
        value, low, high = (100 * x for x in outcome.judged.estimate)
        figures = (100 * x for x in (other, outcome.baseline, outcome.accuracy))
        claim = "helped" * outcome.judged.helped
        rows.append([*outcome.trial.task[:2], *figures, value, f"{low:.0f} to {high:.0f}", claim])
    header = ["Set", "Task", "Plain", "Baseline", "auto", "Estimate", "Range", "Claim"]
    print_table("Each task", header, rows)


def show_label_free(outcomes: list[Outcome], real: list[Outcome]) -> None:
    others, other_briers = np.transpose([plain_scores(each.trial) for each in real])
    show_tasks(real, others)
    planted = [
        summary(name, [each for each in outcomes if each.trial.task.family == name])
        for name in ("priors", "drift")
    ]
    print_table("Held out", HEADER, [summary("shifts", real), *planted])
    gains = 100 * (np.array([each.accuracy for each in real]) - others)
    rows = [
        ["Plain's mean accuracy", f"{100 * others.mean():.2f}"],
        ["Mean accuracy over plain", f"{gains.mean():+.2f}"],
        ["Tasks over 2 points below plain", f"{np.sum(gains < -2)} of {len(gains)}"],
        ["The worst of them", f"{gains.min():+.1f}"],
        ["Brier score", f"{np.mean([each.brier for each in real]):.3f}"],
        ["Plain's Brier score", f"{other_briers.mean():.3f}"],
    ]
    print_table("Against plain models", ["Measure", "Figure"], rows)


def show_labels(runs: Runs) -> None:
    draws, curves = {way: [] for way in labels.WAYS}, {}
    for task, run in runs:
        others = plain_probabilities(task)
        for way, own in draws.items():
            seeds = labels.DRAWS[: 1 if way == "unsure" else None]
            own += [labels.draw(run, others, way, labels.BUDGET, seed) for seed in seeds]
        if task.family not in curves:
            curves[task.family] = labels.curve(run, others)
    labels.show(draws)
    labels.plot(curves, RUNS / "labels.png")


def show_changes(runs: Runs) -> None:
    every = [task for task, _ in runs]
    changes.show(
        [x for task, run in runs for x in changes.planted(task, run)],
        [x for task, run in runs for x in changes.false_alarms(task, run)],
        [x for task, run in runs for x in changes.later_files(task, run, every)],
    )


def show_unseen(runs: Runs, real: list[Outcome]) -> None:
    reduced = ((unseen.without_a_class(each.trial.task), each.rule) for each in real)
    removed = [(task.family, unseen.figures(adapted(task, rule))) for task, rule in reduced if task]
    unseen.show(removed, [unseen.figures(run) for _, run in runs])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parts = set(parser.parse_args().only)
    process.set_up()
    logging.getLogger("jaxda").setLevel(logging.ERROR)
    firsts = {task.family: task for task in reversed([*tasks.tables()])}
    if not firsts:
        raise SystemExit("there is no shifts/ under JAXDA_DATA")
    if "times" in parts:
        times.show([*firsts.values()][::-5])
    if not parts - {"times"}:
        return
    outcomes = [*held_out(all_trials(), lambda trial: trial.task.data_set in firsts)]
    real = [each for each in outcomes if each.trial.task.family in firsts]
    if "auto" in parts:
        show_label_free(outcomes, real)
    runs = [(each.trial.task, adapted(each.trial.task, each.rule)) for each in real]
    if "labels" in parts:
        show_labels(runs)
    if "changes" in parts:
        show_changes(runs)
    if "unseen" in parts:
        show_unseen(runs, real)


if __name__ == "__main__":
    main()
