"""The commands that train."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxda.cli.process import stopping_on_signal

if TYPE_CHECKING:
    from jaxda.data.dataset import Dataset
    from jaxda.runs.config import Config

ConfigFile = Annotated[Path, typer.Option(metavar="FILE", help="A TOML config.")]
Workdir = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The run folder. By default, one under runs/.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Set a config key. May be repeated."),
]


def train(config: ConfigFile, workdir: Workdir = None, overrides: Overrides = None) -> None:
    """Train as a config says. Running it again resumes."""
    from jaxda.runs.resolve import load_config

    _run(load_config(config, overrides or ()), workdir or Path("runs", config.stem))


def adapt(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Labelled data.")],
    target: Annotated[str, typer.Argument(metavar="TARGET", help="Data to adapt to.")],
    label: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="A table's label column.")
    ] = None,
    workdir: Workdir = None,
    overrides: Overrides = None,
) -> None:
    """Train with no config: the reader, preprocessing and model are chosen from the data."""
    from jaxda.runs.choices import read_and_choose
    from jaxda.runs.resolve import parse_overrides

    config, datasets = read_and_choose(sources, target, label, parse_overrides(overrides or ()))
    name = "-to-".join(re.sub(r"\W+", "-", Path(x).stem) for x in (sources[0], target))
    _run(config, workdir or Path("runs", name), datasets)


def _run(config: "Config", workdir: Path, datasets: "dict[str, Dataset] | None" = None) -> None:
    from jaxda.cli.summary import print_summary
    from jaxda.runs.folder import RunFolder
    from jaxda.runs.run import run

    results = run(config, RunFolder(workdir, stopping_on_signal), datasets)
    print_summary(results, workdir)
