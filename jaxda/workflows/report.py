"""Gathers what a finished run's report needs, and writes it."""

import contextlib
import logging
from pathlib import Path
from typing import Any

from jaxda.data.read import read
from jaxda.data.signals import flattened
from jaxda.errors import InputError
from jaxda.predictor import storage
from jaxda.predictor.predictor import Predictor
from jaxda.problem.task import Task
from jaxda.report.analysis import analyse
from jaxda.report.examples import least_confident, with_content
from jaxda.report.page import render
from jaxda.report.record import Record
from jaxda.runtime import plugins
from jaxda.store.files import replacing
from jaxda.workflows.identity import stored_fingerprint
from jaxda.workflows.read import prepare, read_datasets

_log = logging.getLogger(__name__)


class _Unavailable(Exception):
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
    record = Record.open(run)
    examples, analysis = least_confident(run / "predictions.csv"), None
    try:
        if module is None and plugins.is_import_path(record.config.model.name):
            raise _Unavailable("the model is code of your own, and --module did not name it")
        predictor = storage.load(run, module=module)
        task = task or _reread(record, predictor)
    except _Unavailable as reason:
        content = ", the examples’ content" if show_examples else ""
        missing = [
            f"The maps, the distance between the domains, the layers’ responses{content} and the "
            f"bound are left out, because {reason}."
        ]
        _log.warning("%s", missing[0])
    else:
        analysis = analyse(record, predictor, task, module)
        missing = analysis.missing
        if show_examples:
            data = record.config.data
            target = read(data.target, data.table_options.for_role("target"))
            if predictor.inputs.encoder.kind == "matrix":
                target = flattened(target)
            examples = [with_content(example, target) for example in examples]

    with replacing(path := _free_name(run)) as file:
        file.write(render(record, analysis, examples, missing).encode(errors="replace"))
    return path


def _free_name(run: Path) -> Path:
    """`report.html`, unless a page of the user's own has that name."""
    path, number = run / "report.html", 1
    while path.exists() and not _is_ours(path):
        number += 1
        path = run / f"report-{number}.html"
    if number > 1:
        _log.warning("%s is not jaxda's, and is kept", run / "report.html")
    return path


def _is_ours(page: Path) -> bool:
    with contextlib.suppress(OSError), page.open("rb") as file:
        return b": jaxda report</title>" in file.read(1 << 16)
    return False


def _reread(record: Record, predictor: Predictor) -> Task:
    """The run's data, if it is still where and what it was."""
    # Only a correction has a "before" that is still to be scored.
    test = record.config.data.test if predictor.members[0].corrections else None
    data = record.config.data.model_copy(update={"test": test, "validation": None})
    try:
        task = prepare(record.config, read_datasets(data), start=predictor)
    except InputError as error:
        _log.warning("%s", error)  # it names a path, so it stays off the page
        raise _Unavailable("the data can no longer be read from where it was") from error
    stored = stored_fingerprint(record.path)
    if changed := [role for role, sha in task.fingerprint.items() if stored.get(role) != sha]:
        raise _Unavailable(f"the {' and '.join(changed)} data has changed since the run")
    return task
