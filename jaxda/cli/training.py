"""The commands that train."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxda.cli.job import job
from jaxda.cli.signals import saving_on_signal
from jaxda.errors import TrainingError
from jaxda.runtime.buckets import as_addresses

if TYPE_CHECKING:
    from jaxda.config.request import Request

ConfigFile = Annotated[Path, typer.Option(metavar="FILE", help="A TOML config.")]
Workdir = Annotated[
    str | None, typer.Option(metavar="DIR", help="The run folder. By default, one under runs/.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Set a config key. May be repeated."),
]


@job()
def train(config: ConfigFile, workdir: Workdir = None, overrides: Overrides = None) -> None:
    """Train as a config says. Running it again resumes."""
    from jaxda.config.request import Request

    workdir = workdir or f"runs/{config.stem}"
    _run(Request.from_file(config, overrides or ()), workdir, report=False)


@job()
def adapt(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE", help="Labelled data.")],
    target: Annotated[str, typer.Argument(metavar="TARGET", help="Data to adapt to.")],
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A table's label column.")
    ] = None,
    workdir: Workdir = None,
    overrides: Overrides = None,
) -> None:
    """Train with no config. The reader, preprocessing and model are chosen from the data."""
    from jaxda.config.request import Request

    name = "-to-".join(re.sub(r"\W+", "-", Path(x).stem) for x in (sources[0], target))
    workdir = workdir or f"runs/{name}"
    _run(Request.to_adapt(sources, target, label, overrides or ()), workdir, report=True)


@job()
def sweep(config: ConfigFile, workdir: Workdir = None, overrides: Overrides = None) -> None:
    """Train and rank a config's [sweep] grid. Running it again resumes."""
    from jaxda.report.sweep import print_table
    from jaxda.runtime import hosts
    from jaxda.store.mirror import writable_folder
    from jaxda.store.sweep_folder import SweepFolder
    from jaxda.sweep.grid import load_grid
    from jaxda.sweep.run import sweep as run_sweep

    grid = load_grid(config, overrides or ())
    with writable_folder(workdir or f"runs/{config.stem}") as folder:
        table = run_sweep(grid, SweepFolder(folder, saving_on_signal))
    if hosts.is_first():
        print_table(table, folder)
    if all(row["diverged"] == row["seeds"] for row in table["rows"]):
        raise TrainingError("every member diverged")


def _run(request: "Request", workdir: str, *, report: bool) -> None:
    from jaxda.report.terminal import print_result
    from jaxda.run.run import Run
    from jaxda.runtime import hosts, notices
    from jaxda.store.folder import RunFolder
    from jaxda.store.mirror import writable_folder

    with writable_folder(workdir) as folder:
        with notices.collected() as said:
            run = Run.fit(request, RunFolder(folder, saving_on_signal))
        if not hosts.is_first():
            return
        page = None
        if report:  # before any printing, which fails if the reader of a pipe has left
            from jaxda.run.report import write_first_report

            page = write_first_report(folder, run)
    print_result(run.result, folder, said)
    if page:
        print(f"Report: {as_addresses(page)}")
