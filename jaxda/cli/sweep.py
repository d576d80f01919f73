"""`jaxda sweep`."""

from pathlib import Path
from typing import Any

from jaxda.cli.job import job
from jaxda.cli.signals import saving_on_signal
from jaxda.cli.training import ConfigFile, Overrides, Workdir
from jaxda.errors import TrainingError


@job()
def sweep(config: ConfigFile, workdir: Workdir = None, overrides: Overrides = None) -> None:
    """Train and compare a config's [sweep] grid. Running it again resumes."""
    from jaxda.runtime import hosts
    from jaxda.store.sweep_folder import SweepFolder
    from jaxda.workflows.sweep.grid import load_grid
    from jaxda.workflows.sweep.run import sweep as run_sweep

    workdir = workdir or Path("runs", config.stem)
    table = run_sweep(load_grid(config, overrides or ()), SweepFolder(workdir, saving_on_signal))
    if hosts.is_first():
        _print(table, workdir)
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
    for title in ("Seeds", "Accuracy", "Difference", "95% interval"):
        shown.add_column(title, justify="right", no_wrap=True)
    for row in table["rows"]:
        values = (show(row["values"].get(key, "")) for key in table["keys"])
        shown.add_row(str(row["setting"]), *values, *_figures(row))
    console = Console(markup=False, highlight=False, emoji=False)
    console.print(shown)
    console.print(table["note"], "Differences are in points, paired by seed.")
    if diverged := sum(row["diverged"] for row in table["rows"]):
        console.print(f"Members that diverged, and are left out of the figures: {diverged}.")
    console.print(f"Table: {workdir / 'sweep.csv'}", soft_wrap=True)


def _figures(row: dict[str, Any]) -> tuple[str, str, str, str]:
    sound = row["seeds"] - row["diverged"]
    difference = "baseline" if row["baseline"] == row["setting"] else "-"
    if row["pairs"]:
        difference = f"{100 * row['difference']:+.1f} on #{row['baseline']}"
    return (
        f"{sound} of {row['seeds']}" if row["diverged"] else str(sound),
        f"{row['mean']:.1%}" if row["mean"] is not None else "-" if sound else "diverged",
        difference,
        f"{100 * row['low']:+.1f} to {100 * row['high']:+.1f}" if row["pairs"] > 1 else "-",
    )
