"""The `jaxda` command. Each command imports what it needs, so that `--help` is quick."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import jaxda
from jaxda.cli import data, job, loop, models, process, training
from jaxda.runtime.buckets import as_addresses

app = typer.Typer(
    help="Adapt a model from labelled source data to unlabelled target data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_LOOP = training.adapt, loop.refine, loop.check, models.predict, loop.report
for command in (*_LOOP, training.train, training.sweep, models.embed, models.export):
    app.command()(command)
app.add_typer(data.app, name="data")


@app.callback(invoke_without_command=True)
def _options(
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    if version:
        print(f"jaxda {jaxda.__version__}")
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> None:
    try:
        process.set_up()
        app(arguments, prog_name="jaxda")
    except job.EXPECTED as error:
        print(f"jaxda: {as_addresses(error)}", file=sys.stderr)
        sys.exit(job.exit_status(error))
