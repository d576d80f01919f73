"""`auto` with its defaults on reviews, photos, digits and wines."""

import argparse

from benchmarks import tasks
from benchmarks.fit_auto import Outcome, all_trials, held_out
from benchmarks.harness import print_table
from benchmarks.summary import HEADER, summary
from benchmarks.trials import trial
from jaxda.assess.fitted import RULE
from jaxda.cli import process


def show(title: str, outcomes: list[Outcome]) -> None:
    families: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        families.setdefault(outcome.trial.task.family, []).append(outcome)
    print_table(title, HEADER, [summary(*family) for family in families.items()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", help="by default, all")
    parser.add_argument(
        "--held-out", action="store_true", help="also judge each by a rule fitted without its data"
    )
    flags = parser.parse_args()
    process.set_up()
    chosen = [task for task in tasks.others() if task.family in (flags.families or [task.family])]
    outcomes = [Outcome.of(trial(task), RULE) for task in chosen]
    rows = [
        [
            *each.trial.task[:2],
            *(100 * x for x in (each.baseline, each.accuracy, each.judged.estimate.value)),
            "helped" * each.judged.helped,
        ]
        for each in outcomes
    ]
    print_table("Each task", ["Family", "Task", "Baseline", "auto", "Estimate", "Claim"], rows)
    show("With the rule that ships, which was fitted on these tasks too", outcomes)
    if flags.held_out:
        show("Held out", [*held_out(all_trials(), lambda each: each.task in chosen)])


if __name__ == "__main__":
    main()
