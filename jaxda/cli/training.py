"""The commands that train."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxda.cli.job import job
from jaxda.cli.signals import saving_on_signal

if TYPE_CHECKING:
    from jaxda.problem.problem import Task
    from jaxda.store.folder import RunFolder

ConfigFile = Annotated[Path, typer.Option(metavar="FILE", help="A TOML config.")]
Workdir = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The run folder. By default, one under runs/.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Set a config key. May be repeated."),
]


@job()
def train(config: ConfigFile, workdir: Workdir = None, overrides: Overrides = None) -> None:
    """Train as a config says. Running it again resumes."""
    from jaxda.workflows.run import train_file

    workdir = workdir or Path("runs", config.stem)
    _finish(*train_file(config, overrides or (), _folder(workdir)), workdir, report=False)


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
    from jaxda.config.choices import adapt_settings
    from jaxda.workflows.run import train_chosen

    name = "-to-".join(re.sub(r"\W+", "-", Path(x).stem) for x in (sources[0], target))
    workdir = workdir or Path("runs", name)
    settings = adapt_settings(sources, target, label, overrides or ())
    _finish(*train_chosen(settings, _folder(workdir)), workdir, report=True)


def _folder(workdir: Path) -> "RunFolder":
    from jaxda.store.folder import RunFolder

    return RunFolder(workdir, saving_on_signal)


def _finish(results: dict[str, Any], task: "Task", workdir: Path, report: bool) -> None:
    from jaxda.cli.summary import print_summary
    from jaxda.runtime import hosts

    if not hosts.is_first():
        return
    print_summary(results, workdir)
    if report:
        from jaxda.report.page import write_report

        print(f"Report: {write_report(workdir, task=task, module=results['model'])}")
