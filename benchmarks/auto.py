"""`auto` with its defaults on reviews, photos, digits and wines."""

import argparse
import collections
import logging

import numpy as np

from benchmarks import plain, tasks
from benchmarks.fit_auto import Outcome, all_trials, held_out
from benchmarks.harness import print_table
from benchmarks.loop import adapted, labels
from benchmarks.summary import HEADER, summary
from benchmarks.trials import trial
from jaxda.auto.choice import accuracy
from jaxda.auto.fitted import RULE
from jaxda.cli import process
from jaxda.run.job import Job

#: These also get a plain model, and labels.
IN_FULL = "amazon", "resnet18", "dinov2", "surf"


def show_tasks(outcomes: list[Outcome]) -> None:
    rows = [
        [
            *each.trial.task[:2],
            *(100 * x for x in (each.baseline, each.accuracy, each.judged.estimate.value)),
            "helped" * each.judged.helped,
        ]
        for each in outcomes
    ]
    print_table("Each task", ["Family", "Task", "Baseline", "auto", "Estimate", "Claim"], rows)


def show_families(title: str, outcomes: list[Outcome]) -> None:
    families = collections.defaultdict(list)
    for outcome in outcomes:
        families[outcome.trial.task.family].append(outcome)
    print_table(title, HEADER, [summary(*family) for family in families.items()])


def show_in_full(outcomes: list[Outcome]) -> None:
    """Labels are asked for and scored on the target's own rows, even where there is a test set."""
    others, draws = collections.defaultdict(list), collections.defaultdict(list)
    for outcome in outcomes:
        task = outcome.trial.task
        whole = Job.plan(task.request, None, task.read()).task
        model = plain.features(whole.problem.source.rows, whole.problem.source.labels)
        found = model.predict_proba(whole.scored.rows)
        others[task.family].append(accuracy(found, whole.scored.labels))

        untested = {key: x for key, x in task.settings.items() if key != "data.test"}
        run = adapted(task._replace(settings=untested), outcome.rule)
        found = model.predict_proba(whole.problem.target)
        draws[task.family] += [
            labels.draw(run, found, "asked", labels.BUDGET, seed) for seed in labels.DRAWS
        ]
    rows = [[family, f"{100 * np.mean(own):.2f}"] for family, own in others.items()]
    print_table("Plain models", ["", "Accuracy"], rows)
    labels.show(draws)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help="by default, all")
    parser.add_argument(
        "--held-out",
        action="store_true",
        help="judge each by a rule fitted without its data set, which trains every task",
    )
    flags = parser.parse_args()
    process.set_up()
    logging.getLogger("jaxda").setLevel(logging.ERROR)
    chosen = [task for task in tasks.others() if task.family in (flags.families or [task.family])]
    if flags.held_out:
        title, outcomes = "Held out", [*held_out(all_trials(), lambda each: each.task in chosen)]
    else:
        title = "With the rule that ships, which was fitted on these tasks too"
        outcomes = [Outcome.of(trial(task), RULE) for task in chosen]
    show_tasks(outcomes)
    show_families(title, outcomes)
    show_in_full([each for each in outcomes if each.trial.task.family in IN_FULL])


if __name__ == "__main__":
    main()
