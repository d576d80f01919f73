"""The results of a run, for a person at a terminal."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from jaxda.report import advice, decisions, shifts, verdict
from jaxda.report.wording import Wording, metric_name, warnings_of
from jaxda.result import Result, Scores, Shift
from jaxda.runtime.buckets import as_addresses

_NAMED_CHANGES = 3


def print_result(result: Result, folder: Path, said: Collection[str]) -> None:
    """What was found, how sure that is, and the next step.

    `said` are the warnings that the terminal has shown already.
    """
    console, wording = plain_console(), Wording.for_result(result)
    if not result.labelled_rows:
        console.print(_training(result))
        for finding in verdict.findings(result):
            console.print(finding)
    # Refining leaves the source's scores as they were.
    if result.target or not result.labelled_rows:
        columns = _score_columns(result, wording)
        _print_scores(console, columns, wording, _leading_rows(result, columns, wording))
    for line in _how_good(result, wording):
        console.print(line)
    print_changes(console, advice.changes(result), result.shifts or (), wording)
    print_warnings(console, warnings_of(result, of_data=not result.labelled_rows), said)
    print_step(console, advice.next_step(result, commands_for(folder)))
    console.print(f"Predictions: {as_addresses(folder / 'predictions.csv')}")


def plain_console() -> Console:
    """It takes no part of a user's text for markup."""
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def commands_for(run: Path) -> advice.Commands:
    return advice.Commands.for_folder(shlex.quote(as_addresses(run)))


def print_changes(
    console: Console, summary: list[str], changes: Sequence[Shift], wording: Wording
) -> None:
    console.print("\nWhat changed:", *summary)
    for shift in changes[:_NAMED_CHANGES]:
        console.print(f"  {shift.column}: {shifts.in_brief(shift, wording)}")
    if len(changes) > _NAMED_CHANGES:
        console.print(f"  And {len(changes) - _NAMED_CHANGES:,} more, in results.json.")


def print_warnings(console: Console, warnings: list[str], said: Collection[str]) -> None:
    for warning in warnings:
        if warning not in said:
            console.print(f"Warning: {warning}")


def print_step(console: Console, step: advice.Step) -> None:
    console.print(f"\nWhat to do next: {step.text}")
    if step.command:
        console.print(f"  {step.command}")
    console.print()


def _how_good(result: Result, wording: Wording) -> Iterator[str]:
    if measured := verdict.measured_outcome(result):
        yield from (f"Measured: {measured}", verdict.EARLIER_VERDICT)
    if not (said := verdict.sentences(result)):
        if not result.target:
            name = metric_name(result.metric)
            yield f"The target has no labels, so its {name} was not measured."
        yield from verdict.decision(result)
        return
    yield from (said.outcome, said.accuracy)
    if result.own_estimate and result.metric == result.main:
        yield f"Your own model's is {wording.about(result.own_estimate)}."
    yield said.trust


def _training(result: Result) -> str:
    training, wording = result.training, Wording.for_result(result)
    where = training.device if training.devices == 1 else f"{training.devices} × {training.device}"
    spent = f"in {training.seconds:.1f} s on {where}"
    if selection := result.selection:
        kept = sum(each.weight > 0 for each in selection.candidates)
        return f"Trained {len(selection.candidates)} models {spent}, and kept {kept}."
    method = Path(training.method).name
    if not training.steps:
        return f"Trained {method} {spent}."
    trained = (
        f"Trained {method} on {Path(training.model).name} for {training.steps:,} steps {spent}"
    )
    return f"{trained}; selected by {wording.say(result.selected_by)}."


def _score_columns(result: Result, wording: Wording) -> dict[str, Scores]:
    columns = {}
    if source := result.source:
        columns[f"Source ({source.scored_on})"] = source.scores
    if target := result.target:
        columns["Target (test set)" if target.scored_on == "test" else "Target"] = target.scores
    if target and target.baseline:
        columns["Your own model" if wording.has_own_model else "Without adapting"] = target.baseline
    return columns


def _leading_rows(
    result: Result, columns: dict[str, Scores], wording: Wording
) -> dict[str, list[str]]:
    """The cells of the metrics that go before the usual ones, by their titles."""
    if decisions.leading(result) == (result.main,):
        return {}
    return {
        decisions.title(metric): [
            wording.for_metric(metric).score(decisions.measured(result, scores, metric))
            for scores in columns.values()
        ]
        for metric in decisions.leading(result)
    }


def _print_scores(
    console: Console,
    columns: dict[str, Scores],
    wording: Wording,
    first: dict[str, list[str]] | None = None,
) -> None:
    if not columns:
        return
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    for title in columns:
        table.add_column(title, justify="right")
    for title, cells in (first or {}).items():
        table.add_row(title, *cells)
    for name, title in wording.terms.titles.items():
        if first and title in first:
            continue
        values = (getattr(scores, name) for scores in columns.values())
        form = wording.for_metric(name).terms.tabular
        table.add_row(title, *("-" if x is None else format(x, form) for x in values))
    console.print(table)
