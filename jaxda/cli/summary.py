"""A run's results, for a person."""

from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

_SCORES = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "auroc": "AUROC",
    "average_precision": "Average precision",
    "majority_baseline": "Always the commonest class",
}


def print_summary(results: dict[str, Any], workdir: Path) -> None:
    console = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
    work = f"{results['steps']:,} steps, " if results["steps"] else ""
    devices = f"{results['devices']} × " if results["devices"] > 1 else ""
    method, model = (Path(results[key]).name for key in ("method", "model"))
    console.print(
        f"{method} on {model}: {work}{results['seconds']:.1f} s "
        f"on {devices}{results['device']}; selected by {results['selected_by']}"
    )
    columns = {}
    if results["source_scored_on"]:
        columns["source"] = f"Source ({results['source_scored_on']})"
    if results["scored_on"]:
        columns["target"] = "Target (test set)" if results["scored_on"] == "test" else "Target"
    table = Table("", box=box.SIMPLE_HEAD, pad_edge=False)
    for title in columns.values():
        table.add_column(title, justify="right")
    for key, title in _SCORES.items():
        values = (results[f"{domain}_{key}"] for domain in columns)
        table.add_row(title, *("-" if x is None else f"{x:.1%}" for x in values))
    console.print(table)
    if not results["scored_on"]:
        console.print("The target has no labels, so its accuracy was not measured.")
    if verdict := results.get("verdict"):
        console.print(verdict["outcome"], verdict["accuracy"], verdict["trust"], sep="\n")
    for warning in results["warnings"]:
        console.print(f"Warning: {warning}")
    console.print(f"Predictions: {workdir / 'predictions.csv'}")
