"""`auto` on every classification task in `shifts/`, beside plain scikit-learn models.

Each task is judged by a rule that was fitted without its data set. That rule is fitted on the tasks
of `benchmarks.auto` too, so the first run trains those as well.
"""

import inspect
import json
import zlib

import numpy as np
import pandas as pd

from benchmarks import plain, tasks
from benchmarks.fit_auto import Outcome, all_trials, held_out
from benchmarks.harness import print_table
from benchmarks.summary import HEADER, summary
from benchmarks.trials import folder_of
from jaxda.assess.choice import accuracy, brier
from jaxda.cli import process


def plain_scores(task: tasks.Task) -> list[float]:
    """The accuracy and the Brier score."""
    record = folder_of(task) / f"plain-{zlib.crc32(inspect.getsource(plain).encode()):08x}.json"
    if not record.exists():
        source, target = (pd.read_csv(task.settings[f"data.{x}"]) for x in ("source", "target"))
        classes, labels = np.unique(source.pop("label"), return_inverse=True)
        truth = pd.Index(classes).get_indexer(target.pop("label"))
        found = plain.plain(source, labels, target)
        record.write_text(json.dumps([accuracy(found, truth), brier(found, truth)]))
    return json.loads(record.read_text())


def show_tasks(outcomes: list[Outcome], others: np.ndarray) -> None:
    rows = []
    for outcome, other in zip(outcomes, others, strict=True):
        value, low, high = (100 * x for x in outcome.judged.estimate)
        figures = (100 * x for x in (other, outcome.baseline, outcome.accuracy))
        claim = "helped" * outcome.judged.helped
        rows.append([*outcome.trial.task[:2], *figures, value, f"{low:.0f} to {high:.0f}", claim])
    header = ["Set", "Task", "Plain", "Baseline", "auto", "Estimate", "Range", "Claim"]
    print_table("Each task", header, rows)


def main() -> None:
    process.set_up()
    names = {task.family for task in tasks.tables()}
    if not names:
        raise SystemExit("there is no shifts/ under JAXDA_DATA")
    trials = all_trials()
    outcomes = [*held_out(trials, lambda trial: trial.task.data_set in names)]
    real = [each for each in outcomes if each.trial.task.family in names]
    others, other_briers = np.transpose([plain_scores(each.trial.task) for each in real])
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


if __name__ == "__main__":
    main()
