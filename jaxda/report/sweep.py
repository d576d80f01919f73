"""A sweep's table, in words and in the terminal."""

import json
from pathlib import Path
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from jaxda.report.wording import TERMS
from jaxda.result import MAIN_SCORE, TaskName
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
_SELECTS = {
    "agreement": "how closely a member's predictions follow those of all the members together",
    "information": "how confident and how varied a member's predictions are",
    "snd": "how densely a member's predictions cluster",
    "iwv": "the error on held-out source rows, weighted by how target-like they are",
    "dev": "the error on held-out source rows, weighted by how target-like their features are",
}


def select_note(select: str, task: TaskName) -> str:
    if select == "validation":
        return f"The ranks go by the {TERMS[task].main} on data.validation."
    return f"The ranks use no target label. They go by {select}: {_SELECTS[select]}."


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
    score = "Error" if is_error else "Accuracy"
    for title in ("Rank", "Seeds", score, "Difference", "95% interval"):
        shown.add_column(title, justify="right", no_wrap=True)
    for row in table["rows"]:
        values = (show(row["values"].get(key, "")) for key in table["keys"])
        shown.add_row(
            str(row["setting"]), *values, str(row["rank"] or "-"), *_figures(row, is_error)
        )

    console = Console(markup=False, highlight=False, emoji=False)
    console.print(shown)
    unit = "" if is_error else "in points, "
    console.print(table["note"], f"Differences are {unit}paired by seed.")
    if diverged := sum(row["diverged"] for row in table["rows"]):
        console.print(f"Members that diverged, and are left out of the figures: {diverged}.")
    console.print(table["select_note"])
    for name in table["selected"]:
        console.print(f"Selected: {as_addresses(folder / 'members' / name)}", soft_wrap=True)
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
