"""Gathers what a finished run's page needs, and writes it."""

import json
import logging
from pathlib import Path
from typing import Any

from jaxda.config.schema import Config
from jaxda.data.read import read
from jaxda.data.signals import flattened
from jaxda.errors import InputError, reading
from jaxda.predictor import storage
from jaxda.predictor.predictor import Predictor
from jaxda.report import page
from jaxda.report.advice import Commands
from jaxda.report.effect import effect_of_corrections
from jaxda.report.examples import Example, least_confident, with_content
from jaxda.report.wording import Wording
from jaxda.result import Notice, Result, notice
from jaxda.run import files
from jaxda.run.identity import stored_fingerprint
from jaxda.run.read import read_datasets
from jaxda.run.run import Run
from jaxda.run.task import Task, prepare
from jaxda.store.folder import RunFolder

_log = logging.getLogger(__name__)


class Unavailable(Exception):
    """A run's model or data is not at hand."""

    def __init__(self, reason: Notice) -> None:
        super().__init__(Wording().say(reason))
        self.reason = reason


def write_report(
    run: Path, *, task: Task | None = None, module: Any = None, show_examples: bool = False
) -> Path:
    """Writes `report.html` with every diagnostic, for a finished run, and returns its path.

    Args:
        task: the run's data as `prepare` gave it. Without it, the data is read again.
        module: for a model of your own, as in `jaxda.load`.
        show_examples: include the content of the least confident examples.
    """
    from jaxda.report.analysis import analyse
    from jaxda.report.curves import curves

    result = files.read_result(run)
    config = files.read_config(run)
    examples = _examples(run, result)
    analysis, effect = None, None
    try:
        if module is None and config.model.import_path:
            raise Unavailable(notice("module_not_named"))
        predictor = storage.load(run, module=module).unrefined()
        task = task or reread(run, config, predictor)
    except Unavailable as error:
        missing = [page.not_analysed(error.reason, with_examples=show_examples)]
        _log.warning("%s", missing[0])
    else:
        analysis = analyse(RunFolder(run), result, predictor, task.problem, module=module)
        effect = effect_of_corrections(result, predictor, task.problem, task.scored)
        missing = analysis.missing
        if show_examples:
            target = read(config.data.target, config.data.table_options.for_role("target"))
            if predictor.inputs.encoder.kind == "matrix":
                target = flattened(target)
            examples = [with_content(example, target) for example in examples]

    drawn = curves(_log_records(run), restart=result.selection is not None)
    parts = {"curves": drawn, "analysis": analysis, "examples": examples, "missing": missing}
    return _write(run, config, result, effect=effect, **parts)


def write_first_report(folder: Path, run: Run) -> Path:
    """For a run that has just ended. It draws no picture, since those take longer than a fit."""
    assert run.task is not None
    effect = effect_of_corrections(run.result, run.predictor, run.task.problem, run.task.scored)
    parts = {"examples": _examples(folder, run.result), "missing": [page.NOT_DIAGNOSED]}
    return _write(folder, run.config, run.result, effect=effect, **parts)


def write_short_report(run: Path, config: Config, result: Result) -> Path:
    """Without the diagnostics that need the source, which refining leaves as they were."""
    return _write(run, config, result, missing=[page.NOT_DIAGNOSED])


def reread(run: Path, config: Config, predictor: Predictor) -> Task:
    """The run's data, if it is still where and what it was."""
    # Only a correction has a "before" that is still to be scored.
    test = config.data.test if predictor.members[0].corrections else None
    data = config.data.model_copy(update={"test": test, "validation": None})
    try:
        task = prepare(config, read_datasets(data), start=predictor.unrefined())
    except InputError as error:
        _log.warning("%s", error)  # it names a path, so it stays off the page
        raise Unavailable(notice("data_unreadable")) from error
    stored = stored_fingerprint(run)
    if changed := [role for role, sha in task.fingerprint.items() if stored.get(role) != sha]:
        raise Unavailable(notice("data_changed", roles=changed))
    return task


def _examples(run: Path, result: Result) -> list[Example]:
    return least_confident(run / "predictions.csv") if result.predicted_shares else []


def _log_records(run: Path) -> list[dict[str, Any]]:
    path = run / "metrics.jsonl"
    if not path.exists():
        return []
    with reading(path, "a run's log"):
        return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def _write(run: Path, config: Config, result: Result, **parts: Any) -> Path:
    source = " + ".join(map(page.entry_name, config.data.source)) or "a trained model"
    names = source, page.entry_name(config.data.target)
    return page.write(run, page.render(result, names, Commands.for_folder(), **parts))
