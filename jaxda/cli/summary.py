"""The results of a run or a check, for a person."""

import shlex
from collections.abc import Collection
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from jaxda.report import advice
from jaxda.report.verdict import of_check
from jaxda.runtime.buckets import as_addresses

_SCORES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "auroc": "AUROC",
    "average_precision": "Average precision",
    "majority_baseline": "Always the commonest class",
}
_ERRORS = {
    "mae": "Mean absolute error",
    "rmse": "Root mean squared error",
    "r2": "R²",
    "coverage": "Share within the 90% interval",
    "mean_baseline": "Error of always the mean",
}


def print_summary(results: dict[str, Any], workdir: Path, said: Collection[str]) -> None:
    """`said` are the warnings that the terminal has shown already."""
    console = _console()
    name, steps, devices = Path(results["method"]).name, results["steps"], results["devices"]
    if steps:
        name += f" on {Path(results['model']).name}: {steps:,} steps,"
    console.print(
        f"{name}{':' * (not steps)} {results['seconds']:.1f} s "
        f"on {f'{devices} × ' * (devices > 1)}{results['device']}; "
        f"selected by {results['selected_by']}"
    )
    _print_scores(console, results)
    if not results["scored_on"]:
        score = "error" if _is_quantity(results) else "accuracy"
        console.print(f"The target has no labels, so its {score} was not measured.")
    if measured := results.get("measured_outcome"):
        console.print(f"Measured: {measured}")
        console.print("Before the scored labels were looked at, the verdict was:")
    if verdict := results.get("verdict"):
        console.print(verdict["outcome"], verdict["accuracy"], verdict["trust"], sep="\n")
    if (own := results.get("baseline_estimated_accuracy")) is not None:
        low, high = results["baseline_estimated_range"]
        console.print(f"Your own model's is probably about {own:.0%} ({low:.0%} to {high:.0%}).")
    if (own := results.get("baseline_estimated_mae")) is not None:
        console.print(f"Your own model's is probably about {own:.3g}.")
    _print_advice(console, results, workdir, said)
    console.print(f"Predictions: {as_addresses(workdir / 'predictions.csv')}")


def print_check(results: dict[str, Any], run: Path, said: Collection[str]) -> None:
    console, answer = _console(), of_check(results)
    _print_scores(console, results)
    console.print(answer.outcome, *answer.details, sep="\n")
    _print_advice(console, results, run, said)


def _is_quantity(results: dict[str, Any]) -> bool:
    return results.get("task") == "regression"


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def _print_advice(
    console: Console, results: dict[str, Any], run: Path, said: Collection[str]
) -> None:
    console.print("\nWhat changed:", *advice.changes(results))
    for shift in (results.get("shifts") or [])[:3]:
        console.print(f"  {shift['column']}: {shift['advice']}")
    for warning in results["warnings"]:
        if warning not in said:
            console.print(f"Warning: {warning}")
    console.print("\nWhat to do next:")
    for step in advice.next_steps(
        results, advice.Commands.for_folder(shlex.quote(as_addresses(run)))
    ):
        console.print(f"  {step.text}" + f"\n    {step.command}" * bool(step.command))
    console.print()


def _print_scores(console: Console, results: dict[str, Any]) -> None:
    is_own = "baseline_estimated_range" in results
    titles = {
        "source": f"Source ({results.get('source_scored_on')})",
        "target": "Target (test set)" if results.get("scored_on") == "test" else "Target",
        "baseline_target": "Your own model" if is_own else "Without adapting",
    }
    names, form = (_ERRORS, ".4g") if _is_quantity(results) else (_SCORES, ".1%")
    prefixes = [x for x in titles if results.get(f"{x}_{next(iter(names))}") is not None]
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    for prefix in prefixes:
        table.add_column(titles[prefix], justify="right")
    for key, title in names.items():
        values = (results.get(f"{prefix}_{key}") for prefix in prefixes)
        table.add_row(title, *("-" if x is None else format(x, form) for x in values))
    if prefixes:
        console.print(table)
