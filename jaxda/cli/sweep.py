"""`jaxda sweep`."""

from pathlib import Path
from typing import Any

from jaxda.cli.job import job
from jaxda.cli.signals import saving_on_signal
from jaxda.cli.training import ConfigFile, Overrides, Workdir
from jaxda.errors import TrainingError
from jaxda.runtime.buckets import as_addresses


@job()
def sweep(config: ConfigFile, workdir: Workdir = None, overrides: Overrides = None) -> None:
    """Train and compare a config's [sweep] grid. Running it again resumes."""
    from jaxda.runtime import hosts
    from jaxda.store.mirror import writable_folder
    from jaxda.store.sweep_folder import SweepFolder
    from jaxda.workflows.sweep.grid import load_grid
    from jaxda.workflows.sweep.run import sweep as run_sweep

    points = load_grid(config, overrides or ())
    with writable_folder(workdir or f"runs/{config.stem}") as folder:
        table = run_sweep(points, SweepFolder(folder, saving_on_signal))
    if hosts.is_first():
        _print(table, folder)
    if all(row["diverged"] == row["seeds"] for row in table["rows"]):
        raise TrainingError("every member diverged")


def _print(table: dict[str, Any], workdir: Path) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    from jaxda.workflows.sweep.grid import show

    shown = Table("#", box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for key in table["keys"]:
        shown.add_column(key.replace(".", ".\n", 1), overflow="fold")
    is_error = str(table["metric"]).endswith("mae")
    for title in ("Seeds", "Error" if is_error else "Accuracy", "Difference", "95% interval"):
        shown.add_column(title, justify="right", no_wrap=True)
    for row in table["rows"]:
        values = (show(row["values"].get(key, "")) for key in table["keys"])
        shown.add_row(str(row["setting"]), *values, *_figures(row, is_error))
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(shown)
    console.print(table["note"], f"Differences are {'in points, ' * (not is_error)}paired by seed.")
    if diverged := sum(row["diverged"] for row in table["rows"]):
        console.print(f"Members that diverged, and are left out of the figures: {diverged}.")
    console.print(f"Table: {as_addresses(workdir / 'sweep.csv')}", soft_wrap=True)


def _figures(row: dict[str, Any], is_error: bool) -> tuple[str, str, str, str]:
    def gap(key: str) -> str:
        return f"{row[key]:+.3g}" if is_error else f"{100 * row[key]:+.1f}"

    sound = row["seeds"] - row["diverged"]
    difference = "baseline" if row["baseline"] == row["setting"] else "-"
    if row["pairs"]:
        difference = f"{gap('difference')} on #{row['baseline']}"
    mean = "-" if sound else "diverged"
    if row["mean"] is not None:
        mean = format(row["mean"], ".4g" if is_error else ".1%")
    return (
        f"{sound} of {row['seeds']}" if row["diverged"] else str(sound),
        mean,
        difference,
        f"{gap('low')} to {gap('high')}" if row["pairs"] > 1 else "-",
    )
