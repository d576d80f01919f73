"""The commands that go on from a finished run: with labels, and with a later file."""

import re
from pathlib import Path
from typing import Annotated

import typer

from jaxda.cli.models import Input, Module, Reading, Run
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


def refine(
    run: Run,
    labels: Labels,
    workdir: Refined = None,
    module: Module = None,
    reading: Reading = None,
) -> None:
    """Improve and measure a model with labelled target rows. RUN stays as it is."""
    from jaxda.cli.summary import print_summary
    from jaxda.runtime import notices
    from jaxda.store.mirror import writable_folder
    from jaxda.workflows import refine
    from jaxda.workflows.report import write_short_report

    origin = local_run(run)
    with writable_folder(workdir or refine.free_name(run)) as folder:
        with notices.collected() as said:
            results = refine.refine(origin, local_entry(labels), folder, reading or (), module)
        print_summary(results, folder, said)
        print(f"Report: {as_addresses(write_short_report(folder))}")


def check(
    run: Run, entry: Input, workdir: Checked = None, module: Module = None, reading: Reading = None
) -> None:
    """Compare a new file with the run's data, and say whether to adapt again."""
    from jaxda.cli.summary import print_check
    from jaxda.runtime import notices
    from jaxda.store.mirror import writable_folder
    from jaxda.workflows.check import check_file

    workdir = workdir or "runs/check-" + re.sub(r"\W+", "-", Path(entry).stem)
    origin = local_run(run)
    with writable_folder(workdir) as folder, notices.collected() as said:
        results, report = check_file(origin, entry, folder, reading or (), module)
    print_check(results, origin, said)
    print(as_addresses(f"Results: {folder / 'results.json'}\nReport: {report}"))
