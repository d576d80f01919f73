"""What a series of checks has found, in words: for the terminal and `results.json`.

A single file is a series of one. The last period is told in full.
"""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

from rich import box
from rich.table import Column, Table

from jaxda.data.tables.cells import quoted
from jaxda.monitor.result import Check
from jaxda.report import shifts
from jaxda.report.advice import Commands, Step, after_mending
from jaxda.report.terminal import (
    commands_for,
    plain_console,
    print_changes,
    print_step,
    print_warnings,
)
from jaxda.report.verdict import Headline
from jaxda.report.wording import Wording, metric_name
from jaxda.result import ESTIMATED, NOTICED_NOVELTY, SCORES, Estimate

Json = dict[str, Any]
_NAMED_FAULTS = 5


def wording_for(check: Check) -> Wording:
    return Wording(check.task, earlier="the run's target", later="this file")


def headline(series: Sequence[Check]) -> Headline:
    check = series[-1]
    outcome = "Nothing shows that the model has got worse."
    if check.is_too_small:
        outcome = "There are too few rows to tell."
    elif check.alarms and any(shift.is_fault for shift in check.shifts):
        outcome = "The file seems to be broken."
    elif check.alarms:
        outcome = "The model has probably got worse."
    details = *reasons(check), *_of_scores(check), *_of_earlier_periods(series)
    return Headline(outcome, details, measured=check.scores is not None)


def reasons(check: Check) -> list[str]:
    return [*map(wording_for(check).say, check.alarms)]


def changes(check: Check) -> list[str]:
    """A sentence on the columns, and one on anything else."""
    if check.is_too_small and not check.shifts:
        return ["So few rows would show only the plainest change."]
    said = [shifts.how_many(check.shifts)]
    if check.shifts and not check.alarms:
        said.append("Columns often move without harming a model.")
    if (share := check.unfamiliar_share or 0) > NOTICED_NOVELTY:
        said.append(f"About {share:.0%} of the rows are unlike any source class.")
    return said


def next_step(check: Check, commands: Commands) -> Step:
    if check.is_too_small:
        return Step("Gather more rows, and check them together.")
    if not check.alarms:
        return Step("Keep using the model, and check the next file when it comes.")
    again = Step("Adapt again, with this file as the target.", commands.adapt)
    if check.labelled_rows:
        text = "Adapt again, with this file as the target, and learn from its labels."
        again = Step(text, commands.adapt_with_labels)
    return after_mending(check.shifts, again)


def warnings_of(check: Check) -> list[str]:
    since_source = Wording(check.task)
    faults = [
        f"column {shift.column!r} is as the run's target had it: {since_source.say(shift.advice)}"
        for shift in check.lasting_faults[:_NAMED_FAULTS]
    ]
    return list(dict.fromkeys([*map(wording_for(check).say, check.warnings), *faults]))


def title(check: Check, metric: str) -> str:
    """The metric's name in a sentence, with its class where it is of one."""
    if check.positive and metric in ("recall", "precision"):
        return f"{metric} of {check.positive!r}"
    return metric_name(metric)


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def span(estimate: Estimate, wording: Wording) -> str:
    return wording.fill("{low:rough} to {high:rough}", **estimate._asdict())


def cells(check: Check, metric: str) -> tuple[str, str]:
    """The estimate and the measurement, for a table of the periods."""
    wording = wording_for(check).for_metric(metric)
    estimated = "–"
    if estimate := check.estimates.get(metric):
        estimated = f"{wording.score(estimate.value, 'rough')} ({span(estimate, wording)})"
    return estimated, wording.score(check.measured.get(metric))


def scores(check: Check) -> dict[str, str]:
    """All that its labels have measured, by title, with the leading metrics first."""
    wording = wording_for(check)
    leading = [name for name in check.leading if name in check.measured]
    found = {capitalised(title(check, name)): cells(check, name)[1] for name in leading}
    for name, heading in wording.terms.titles.items():
        if (value := getattr(check.scores, name, None)) is not None:
            found.setdefault(heading, format(value, wording.for_metric(name).terms.tabular))
    return found


def as_json(series: Sequence[Check]) -> Json:
    periods = [{"name": check.name} | _of_one(check) for check in series]
    return _of_one(series[-1]) | {"periods": periods}


def print_series(series: Sequence[Check], run: Path, said: Collection[str]) -> None:
    """`said` are the warnings that the terminal has shown already."""
    console = plain_console()
    check, answer = series[-1], headline(series)
    if len(series) > 1:
        console.print(_table(series))
        for earlier in series[:-1]:
            if earlier.alarms:
                console.print(f"{earlier.name}:", *reasons(earlier))
        console.print(f"\nThe last period, {check.name}:")
    if measured := scores(check):
        table = Table("", Column("Measured", justify="right"), box=box.SIMPLE_HEAD, pad_edge=False)
        for row in measured.items():
            table.add_row(*row)
        console.print(table)
    console.print(answer.outcome, *answer.details, sep="\n")
    print_changes(console, changes(check), check.shifts, wording_for(check))
    print_warnings(console, warnings_of(check), said)
    print_step(console, next_step(check, commands_for(run)))


def _of_scores(check: Check) -> Iterator[str]:
    """What labels have measured, and else what is estimated."""
    wording = wording_for(check)
    measured = [
        f"the {title(check, name)} is {wording.for_metric(name).score(check.measured[name])}"
        for name in check.leading
        if name in check.measured
    ]
    if measured:
        rows = wording.fill("{rows:,} labelled row{rows:plural}", rows=check.labelled_rows)
        yield f"On {rows}, {_listed(measured)}."
    if measured and check.labelled_rows > check.rows / 2:
        return
    for name in check.leading:
        if estimate := check.estimates.get(name):
            yield f"The {title(check, name)} is {wording.for_metric(name).about(estimate)}."
    if not check.estimates:
        yield "There is no estimate. That needs auto, refine, or an earlier period with labels."
    elif any(shift.is_fault for shift in check.shifts):
        yield "With a broken column, that may be far off."
    elif check.earlier_labels:
        yield f"That rests on {check.earlier_labels:,} labels of earlier periods."
    if not check.labelled_rows:
        yield "This file has no labels, so a change in what the label means would go unseen."


def _of_earlier_periods(series: Sequence[Check]) -> Iterator[str]:
    if len(series) == 1:
        return
    if alarmed := [check.name for check in series[:-1] if check.alarms]:
        yield f"Earlier, there was an alarm for {quoted(alarmed, 4)}."
    else:
        yield "No earlier period raised an alarm."


def _listed(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))


def _table(series: Sequence[Check]) -> Table:
    metric = series[-1].leading[0]
    table = Table("Period", box=box.SIMPLE_HEAD, pad_edge=False)
    for heading in ("Rows", f"Estimated {metric_name(metric)}", "Measured"):
        table.add_column(heading, justify="right")
    table.add_column("Alarm")
    for check in series:
        alarm = "too few rows" if check.is_too_small else "yes" * bool(check.alarms)
        table.add_row(check.name, f"{check.rows:,}", *cells(check, metric), alarm)
    return table


def _of_one(check: Check) -> Json:
    names = (field.name for field in dataclasses.fields(SCORES[check.task]))
    found = {"input": check.entry} if check.entry else {}
    return found | {
        "task": check.task,
        "rows": check.rows,
        "adapt_again": bool(check.alarms),
        "reasons": reasons(check),
        "too_few_rows": check.is_too_small,
        "shifts": shifts.as_json(check.shifts, wording_for(check)),
        "unfamiliar_share": check.unfamiliar_share,
        **dict(_of_estimates(check)),
        "earlier_labelled_rows": check.earlier_labels,
        "run_unfamiliar_share": check.run_unfamiliar_share,
        "labelled_rows": check.labelled_rows,
        **{f"target_{name}": getattr(check.scores, name, None) for name in names},
        **({"predicted_shares": check.predicted_shares} if check.predicted_shares else {}),
        "warnings": warnings_of(check),
    }


def _of_estimates(check: Check) -> Iterator[tuple[str, Any]]:
    """Each key is there in every period, and is null where nothing is known."""
    for metric in ESTIMATED if check.task == "classification" else [check.main]:
        value, *bounds = check.estimates.get(metric) or [None]
        of_run = check.run_estimates.get(metric)
        yield f"estimated_target_{metric}", value
        yield (
            "estimated_range" if metric == check.main else f"estimated_{metric}_range",
            bounds or None,
        )
        yield f"run_estimated_{metric}", of_run and of_run.value
