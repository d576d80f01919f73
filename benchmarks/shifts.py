"""`auto` and the loop after it, on every classification task in `shifts/`, beside plain models.

Each task is judged by a rule that was fitted without its data set, and without the six that were
put aside. That rule is fitted on the tasks of `benchmarks.auto` too, so the first run trains those.
"""

import argparse
import inspect
import itertools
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
from benchmarks.trials import Trial, trial
from jaxda.auto.choice import accuracy, brier
from jaxda.cli import process
from jaxda.run.run import Run

PARTS = ("auto", "labels", "choices", "changes", "unseen", "times")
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
    is_aside = np.array([each.trial.task.family in tasks.SET_ASIDE for each in real])
    parts = {"All": is_aside | True, "In view": ~is_aside, "Put aside": is_aside}
    rows = [summary(name, [*itertools.compress(real, part)]) for name, part in parts.items()]
    for name in "priors", "drift", "thinned":
        rows.append(summary(name, [each for each in outcomes if each.trial.task.family == name]))
    print_table("Held out", HEADER, rows)

    gains = 100 * (np.array([each.accuracy for each in real]) - others)
    briers = np.array([each.brier for each in real])
    rows = [
        [
            name,
            f"{100 * others[part].mean():.2f}",
            f"{gains[part].mean():+.2f}",
            f"{np.sum(gains[part] < -2)} of {part.sum()}",
            gains[part].min(),
            *(f"{each[part].mean():.3f}" for each in (briers, other_briers)),
        ]
        for name, part in parts.items()
    ]
    header = ["", "Plain", "Over plain", "Over 2 below plain", "Worst", "Brier score", "Plain's"]
    print_table("Against plain models", header, rows)


def show_labels(runs: Runs) -> None:
    """With the rows that jaxda asks for."""
    draws = {"All": [], "In view": [], "Put aside": []}
    for task, run in runs:
        others = plain_probabilities(task)
        found = [labels.draw(run, others, "asked", labels.BUDGET, seed) for seed in labels.DRAWS]
        for part in "All", "Put aside" if task.family in tasks.SET_ASIDE else "In view":
            draws[part] += found
    labels.show(draws)


def show_choices(runs: Runs) -> None:
    """With other ways of choosing the rows, and other numbers of them."""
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
    aside = [trial(task) for task in tasks.tables() if task.family in tasks.SET_ASIDE]
    outcomes = [*held_out([*all_trials(), *aside], lambda each: each.task.data_set in firsts)]
    real = [each for each in outcomes if each.trial.task.family in firsts]
    if "auto" in parts:
        show_label_free(outcomes, real)
    if not parts - {"times", "auto"}:
        return
    runs = [(each.trial.task, adapted(each.trial.task, each.rule)) for each in real]
    if "labels" in parts:
        show_labels(runs)
    if "choices" in parts:
        show_choices(runs)
    if "changes" in parts:
        show_changes(runs)
    if "unseen" in parts:
        show_unseen(runs, real)


if __name__ == "__main__":
    main()
