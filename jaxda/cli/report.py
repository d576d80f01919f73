"""`jaxda report`."""

from typing import Annotated

import typer

from jaxda.cli.models import Module, Run
from jaxda.runtime.buckets import as_addresses

ShowExamples = Annotated[
    bool,
    typer.Option("--show-examples", help="Include the content of the least confident examples."),
]


def report(run: Run, module: Module = None, show_examples: ShowExamples = False) -> None:
    """Write a run's report.html: the verdict, diagnostics and pictures."""
    from jaxda.store.mirror import writable_folder
    from jaxda.workflows.report import write_report

    with writable_folder(run) as folder:
        page = write_report(folder, module=module, show_examples=show_examples)
    typer.echo(f"Report: {as_addresses(page)}")
