"""`jaxda report`."""

from typing import Annotated

import typer

from jaxda.cli.models import Module, Run

ShowExamples = Annotated[
    bool,
    typer.Option("--show-examples", help="Include the content of the least confident examples."),
]


def report(run: Run, module: Module = None, show_examples: ShowExamples = False) -> None:
    """Write a run's report.html: the verdict, diagnostics and pictures."""
    from jaxda.workflows.report import write_report

    typer.echo(f"Report: {write_report(run, module=module, show_examples=show_examples)}")
