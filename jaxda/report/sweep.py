"""A sweep's table, in words and in the terminal."""

import json
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from jaxda.report.wording import TERMS
from jaxda.result import MAIN_SCORE
from jaxda.runtime.buckets import as_addresses

_NOTES = {
    "validation": "on data.validation. It also chose each member's step, so it is optimistic.",
    "target": (
        "on target labels, which the sweep only reports. If you choose a setting by them, the "
        "result is no longer unsupervised, and its figure is optimistic."
    ),
    "source": "on the source. With no target labels, it can't show whether adapting helped.",
}
#: The keys of `results.json` that a table may go by, with their notes. It takes the first it can.
METRICS = {
    f"{rows}_{main}": f"{TERMS[task].main.capitalize()} {text}"
    for task, main in MAIN_SCORE.items()
    for rows, text in _NOTES.items()
}


def note(metric: str | None) -> str:
    return METRICS[metric] if metric else "No member could be scored."


def show(value: Any) -> str:
    """A setting's value."""
    return value if isinstance(value, str) else json.dumps(value, default=str)


def print_table(table: dict[str, Any], folder: Path) -> None:
    """`table` is as in `sweep.json`."""
    is_error = str(table["metric"]).endswith(MAIN_SCORE["regression"])
    shown = Table("#", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for key in table["keys"]:
        shown.add_column(key.replace(".", ".\n", 1), overflow="fold")
    for title in ("Seeds", "Error" if is_error else "Accuracy", "Difference", "95% interval"):
        shown.add_column(title, justify="right", no_wrap=True)
    for row in table["rows"]:
        values = (show(row["values"].get(key, "")) for key in table["keys"])
        shown.add_row(str(row["setting"]), *values, *_figures(row, is_error))

    console = Console(markup=False, highlight=False, emoji=False)
    console.print(shown)
    unit = "" if is_error else "in points, "
    console.print(table["note"], f"Differences are {unit}paired by seed.")
    if diverged := sum(row["diverged"] for row in table["rows"]):
        console.print(f"Members that diverged, and are left out of the figures: {diverged}.")
    console.print(f"Table: {as_addresses(folder / 'sweep.csv')}", soft_wrap=True)


def _figures(row: dict[str, Any], is_error: bool) -> tuple[str, str, str, str]:
    def gap(key: str) -> str:
        return f"{row[key]:+.3g}" if is_error else f"{100 * row[key]:+.1f}"

    sound = row["seeds"] - row["diverged"]
    seeds = f"{sound} of {row['seeds']}" if row["diverged"] else str(sound)
    mean = "-" if sound else "diverged"
    if row["mean"] is not None:
        mean = format(row["mean"], ".4g" if is_error else ".1%")
    difference = "baseline" if row["baseline"] == row["setting"] else "-"
    if row["pairs"]:
        difference = f"{gap('difference')} on #{row['baseline']}"
    interval = f"{gap('low')} to {gap('high')}" if row["pairs"] > 1 else "-"
    return seeds, mean, difference, interval
