"""The commands that go on from a finished run: with labels, and with a later file."""

import re
from pathlib import Path
from typing import Annotated

import typer

from jaxda.cli.models import Input, Module, Reading, Run

Labels = Annotated[
    str, typer.Argument(metavar="LABELS", help="The run's to_label.csv filled in, or other rows.")
]
Refined = Annotated[
    Path | None, typer.Option(metavar="DIR", help="The new run folder. By default, RUN-refined.")
]
Checked = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where to write. By default, under runs/.")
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
    from jaxda.workflows import refine
    from jaxda.workflows.report import write_short_report

    workdir = workdir or refine.free_name(run)
    with notices.collected() as said:
        results = refine.refine(run, labels, workdir, reading or (), module)
    print_summary(results, workdir, said)
    print(f"Report: {write_short_report(workdir)}")


def check(
    run: Run, entry: Input, workdir: Checked = None, module: Module = None, reading: Reading = None
) -> None:
    """Compare a new file with the run's data, and say whether to adapt again."""
    from jaxda.cli.summary import print_check
    from jaxda.runtime import notices
    from jaxda.workflows.check import check_file

    workdir = workdir or Path("runs", "check-" + re.sub(r"\W+", "-", Path(entry).stem))
    with notices.collected() as said:
        results, report = check_file(run, entry, workdir, reading or (), module)
    print_check(results, run, said)
    print(f"Results: {workdir / 'results.json'}\nReport: {report}")
