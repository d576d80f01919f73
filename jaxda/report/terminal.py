"""The results of a run, for a person at a terminal."""

import shlex
from collections.abc import Collection
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from jaxda.report import advice, decisions, verdict
from jaxda.report.wording import Wording, metric_name, warnings_of
from jaxda.result import Result, Scores
from jaxda.runtime.buckets import as_addresses


def print_result(result: Result, folder: Path, said: Collection[str]) -> None:
    """`said` are the warnings that the terminal has shown already."""
    console = _console()
    wording = Wording.for_result(result)
    console.print(f"{_training(result)}; selected by {wording.say(result.selected_by)}")
    columns = _score_columns(result, wording)
    _print_scores(console, columns, wording, _leading_rows(result, columns, wording))
    if not result.target:
        name = wording.terms.short if result.metric == result.main else metric_name(result.metric)
        console.print(f"The target has no labels, so its {name} was not measured.")
    if measured := verdict.measured_outcome(result):
        console.print(f"Measured: {measured}", verdict.EARLIER_VERDICT, sep="\n")
    if sentences := verdict.sentences(result):
        console.print(*sentences, sep="\n")
    elif said_of_it := [*verdict.decision(result), *verdict.findings(result)]:
        console.print(*said_of_it, sep="\n")
    if result.own_estimate and result.metric == result.main:
        console.print(f"Your own model's is {wording.about(result.own_estimate)}.")
    _print_advice(console, result, folder, said)
    console.print(f"Predictions: {as_addresses(folder / 'predictions.csv')}")


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def _training(result: Result) -> str:
    training = result.training
    what = f"{Path(training.method).name}:"
    if training.steps:
        what = f"{Path(training.method).name} on {Path(training.model).name}:"
        what += f" {training.steps:,} steps,"
    where = training.device
    if training.devices > 1:
        where = f"{training.devices} × {where}"
    return f"{what} {training.seconds:.1f} s on {where}"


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
        table.add_row(
            title, *("-" if x is None else format(x, wording.terms.tabular) for x in values)
        )
    console.print(table)


def _print_advice(console: Console, found: Result, run: Path, said: Collection[str]) -> None:
    wording = Wording.for_result(found)
    console.print("\nWhat changed:", *advice.changes(found))
    for shift in (found.shifts or ())[:3]:
        console.print(f"  {shift.column}: {wording.say(shift.advice)}")
    for warning in warnings_of(found):
        if warning not in said:
            console.print(f"Warning: {warning}")
    console.print("\nWhat to do next:")
    commands = advice.Commands.for_folder(shlex.quote(as_addresses(run)))
    for step in advice.next_steps(found, commands):
        console.print(f"  {step.text}")
        if step.command:
            console.print(f"    {step.command}")
    console.print()
