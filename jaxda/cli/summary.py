"""A run's results, for a person."""

from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from jaxda.workflows.results import Results

_SCORES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "f1": "F1",
    "auroc": "AUROC",
    "average_precision": "Average precision",
    "majority_baseline": "Always the commonest class",
}


def print_summary(results: Results, workdir: Path) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    name = Path(results.method).name
    if results.steps:
        name += f" on {Path(results.model).name}"
    work = f"{results.steps:,} steps, " if results.steps else ""
    devices = f"{results.devices} × " if results.devices > 1 else ""
    console.print(
        f"{name}: {work}{results.seconds:.1f} s "
        f"on {devices}{results.device}; selected by {results.selected_by}"
    )
    console.print(_table(results))
    if not results.scored_on:
        console.print("The target has no labels, so its accuracy was not measured.")
    if results.comparison:
        console.print(f"Measured: {results.comparison.outcome}")
        console.print("Before those labels were looked at, the verdict was:")
    if results.selection:
        verdict = results.selection.verdict
        console.print(verdict.outcome, verdict.accuracy, verdict.trust, sep="\n")
    for warning in results.warnings:
        console.print(f"Warning: {warning}")
    console.print(f"Predictions: {workdir / 'predictions.csv'}")


def _table(results: Results) -> Table:
    target = "Target (test set)" if results.scored_on == "test" else "Target"
    columns = {f"Source ({results.source_scored_on})": results.source, target: results.target}
    if results.comparison:
        columns["Without adapting"] = results.comparison.baseline
    columns = {title: scores for title, scores in columns.items() if scores}
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    for title in columns:
        table.add_column(title, justify="right")
    for key, title in _SCORES.items():
        values = (getattr(scores, key) for scores in columns.values())
        table.add_row(title, *("-" if x is None else f"{x:.1%}" for x in values))
    return table
