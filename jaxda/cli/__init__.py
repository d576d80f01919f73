"""The `jaxda` command. Each command imports what it needs, so that `--help` is quick."""

import sys
from collections.abc import Sequence

import typer

from jaxda.cli import data, job, models, process, report, sweep, training

app = typer.Typer(
    help="Adapt a classifier from labelled source data to unlabelled target data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (training.adapt, training.train, models.predict, models.embed, models.export):
    app.command()(command)
app.command()(sweep.sweep)
app.command()(report.report)
app.add_typer(data.app, name="data")


def main(arguments: Sequence[str] | None = None) -> None:
    process.set_up()
    try:
        app(arguments, prog_name="jaxda")
    except job.EXPECTED as error:
        print(f"jaxda: {error}", file=sys.stderr)
        sys.exit(job.exit_status(error))
