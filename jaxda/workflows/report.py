"""Gathers what a finished run's report needs, and writes it."""

import logging
from pathlib import Path
from typing import Any

from jaxda.data.read import read
from jaxda.data.signals import flattened
from jaxda.errors import InputError
from jaxda.predictor import storage
from jaxda.predictor.predictor import Predictor
from jaxda.problem.task import Task
from jaxda.report import page
from jaxda.report.advice import Commands
from jaxda.report.record import Record
from jaxda.runtime import plugins
from jaxda.workflows.identity import stored_fingerprint
from jaxda.workflows.read import prepare, read_datasets

_log = logging.getLogger(__name__)


class Unavailable(Exception):
    """Why part of the page can't be made, in words that are safe to pass around."""


def write_report(
    run: Path, *, task: Task | None = None, module: Any = None, show_examples: bool = False
) -> Path:
    """Writes `report.html` in a finished run's folder, and returns its path.

    Args:
        task: the run's data as `prepare` gave it. Without it, the data is read again.
        module: for a model of your own, as in `jaxda.load`.
        show_examples: include the content of the least confident examples.
    """
    from jaxda.report.analysis import analyse
    from jaxda.report.curves import curves
    from jaxda.report.examples import least_confident, with_content

    record = Record.open(run)
    is_quantity = record.config.data.task == "regression"
    examples, analysis = [] if is_quantity else least_confident(run / "predictions.csv"), None
    try:
        if module is None and plugins.is_import_path(record.config.model.name):
            raise Unavailable("the model is code of your own, and --module did not name it")
        predictor = storage.load(run, module=module)
        task = task or reread(record, predictor)
    except Unavailable as reason:
        content = ", the examples’ content" if show_examples else ""
        missing = [
            f"The maps, the distance between the domains, the layers’ responses{content} and the "
            f"bound are left out, because {reason}."
        ]
        _log.warning("%s", missing[0])
    else:
        analysis = analyse(record, predictor.unrefined(), task, module)
        missing = analysis.missing
        if show_examples:
            data = record.config.data
            target = read(data.target, data.table_options.for_role("target"))
            if predictor.inputs.encoder.kind == "matrix":
                target = flattened(target)
            examples = [with_content(example, target) for example in examples]

    drawn = curves(record.metrics(), restart="candidates" in record.results)
    return _write(record, curves=drawn, analysis=analysis, examples=examples, missing=missing)


def write_short_report(run: Path) -> Path:
    """Without the diagnostics that need the source, which refining leaves as they were."""
    missing = "The curves and the maps are left out; jaxda report RUN adds them."
    return _write(Record.open(run), missing=[missing])


def _write(record: Record, **parts: Any) -> Path:
    data = record.config.data
    source = " + ".join(map(page.entry_name, data.source)) or "a trained model"
    names = source, page.entry_name(data.target)
    return page.write(
        record.path, page.render(record.results, names, Commands.for_folder(), **parts)
    )


def reread(record: Record, predictor: Predictor) -> Task:
    """The run's data, if it is still where and what it was."""
    # Only a correction has a "before" that is still to be scored.
    test = record.config.data.test if predictor.members[0].corrections else None
    data = record.config.data.model_copy(update={"test": test, "validation": None})
    try:
        task = prepare(record.config, read_datasets(data), start=predictor.unrefined())
    except InputError as error:
        _log.warning("%s", error)  # it names a path, so it stays off the page
        raise Unavailable("the data can no longer be read from where it was") from error
    stored = stored_fingerprint(record.path)
    if changed := [role for role, sha in task.fingerprint.items() if stored.get(role) != sha]:
        raise Unavailable(f"the {' and '.join(changed)} data has changed since the run")
    return task
