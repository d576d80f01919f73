"""The commands that go on from a finished run: with labels, with a later file, and its report."""

import re
from pathlib import Path
from typing import Annotated

import typer

from jaxda.cli.models import Module, Reading, RunArgument
from jaxda.runtime.buckets import as_addresses, local_entry, local_run

Labels = Annotated[
    str, typer.Argument(metavar="LABELS", help="The run's to_label.csv filled in, or other rows.")
]
Refined = Annotated[
    str | None, typer.Option(metavar="DIR", help="The new run folder. By default, RUN-refined.")
]
Checked = Annotated[
    str | None, typer.Option(metavar="DIR", help="Where to write. By default, under runs/.")
]
Inputs = Annotated[
    list[str], typer.Argument(metavar="INPUT", help="Files, folders or benchmarks, oldest first.")
]
By = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="Cut the input into periods by this column.")
]
ShowExamples = Annotated[
    bool,
    typer.Option("--show-examples", help="Include the content of the least confident examples."),
]


def refine(
    run: RunArgument,
    labels: Labels,
    workdir: Refined = None,
    module: Module = None,
    reading: Reading = None,
) -> None:
    """Improve and measure a model with labelled target rows. RUN stays as it is."""
    from jaxda.report.terminal import print_result
    from jaxda.run.refine import free_name, refine_folder
    from jaxda.run.report import write_short_report
    from jaxda.runtime import notices
    from jaxda.store.mirror import writable_folder

    origin = local_run(run)
    with writable_folder(workdir or free_name(run)) as folder:
        with notices.collected() as said:
            refined = refine_folder(
                origin, local_entry(labels), folder, overrides=reading or (), module=module
            )
        report = write_short_report(folder, refined.config, refined.result)
    print_result(refined.result, folder, said)
    print(f"Report: {as_addresses(report)}")


def check(
    run: RunArgument,
    entries: Inputs,
    by: By = None,
    workdir: Checked = None,
    module: Module = None,
    reading: Reading = None,
) -> None:
    """Compare new files with the run's data, and say whether to adapt again."""
    from jaxda.report.check import print_series
    from jaxda.run.check import check_files
    from jaxda.runtime import notices
    from jaxda.store.mirror import writable_folder

    workdir = workdir or "runs/check-" + re.sub(r"\W+", "-", Path(entries[-1]).stem)
    origin = local_run(run)
    with writable_folder(workdir) as folder, notices.collected() as said:
        series, report = check_files(
            origin, entries, folder, by=by, overrides=reading or (), module=module
        )
    print_series(series, origin, said)
    print(as_addresses(f"Results: {folder / 'results.json'}\nReport: {report}"))


def report(run: RunArgument, module: Module = None, show_examples: ShowExamples = False) -> None:
    """Write a run's report.html: the verdict, diagnostics and pictures."""
    from jaxda.run.report import write_report
    from jaxda.store.mirror import writable_folder

    with writable_folder(run) as folder:
        page = write_report(folder, module=module, show_examples=show_examples)
    typer.echo(f"Report: {as_addresses(page)}")
