"""`jaxda refine`: a new run folder, from a finished one and some labelled target rows."""

import itertools
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxda.config.schema import Config, DataConfig, validate
from jaxda.config.settings import anchor, parse_overrides
from jaxda.data import sheets, split
from jaxda.data.read import read
from jaxda.data.tables.encoder import TableEncoder
from jaxda.errors import InputError
from jaxda.predictor import storage
from jaxda.predictor.member import Member
from jaxda.predictor.predictor import Predictor
from jaxda.problem.task import Task
from jaxda.report.record import Record
from jaxda.runtime import buckets, notices
from jaxda.store.files import read_json, replacing, writing
from jaxda.store.folder import RunFolder
from jaxda.workflows import deliver, identity, labels
from jaxda.workflows.deliver import LABELS, PICTURES, Product
from jaxda.workflows.labels import Answer
from jaxda.workflows.lesson import Lesson
from jaxda.workflows.predict import overridden
from jaxda.workflows.read import is_sheet, prepare, read_datasets
from jaxda.workflows.teach import teach

_log = logging.getLogger(__name__)
#: These are the run's own. Any other key says how to read the labels.
_OF_THE_RUN = ("target", "test", "label_budget")


def free_name(run: str) -> str:
    if buckets.is_address(run):
        beside, _, name = run.rstrip("/").rpartition("/")
    else:
        path = Path(run) if Path(run).name not in ("", "..") else Path(run).resolve()
        beside, name = str(path.parent), path.resolve().name
    stem = f"{beside}/{name.partition('-refined')[0]}-refined"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if not buckets.exists(name))


def refine(
    run: Path, entry: str, workdir: Path, overrides: Iterable[str] = (), module: Any = None
) -> dict[str, Any]:
    """Returns the new folder's results. It reads the run's target again, but not its source."""
    record, settings = Record.open(run), parse_overrides(overrides)
    _check_workdir(run, workdir)
    moved = {k: x for k in _OF_THE_RUN if (x := settings.get("data", {}).pop(k, None)) is not None}
    data = record.config.data.model_dump() | anchor({"data": moved}, Path())["data"]
    config = record.config.model_copy(update={"data": validate(DataConfig, data, "data.")})
    options = overridden(sheets.reading_options(config.data), settings)
    predictor = storage.load(run, module=module)
    task = _target(run, config, predictor)

    asked = deliver.asked_rows(RunFolder(run)) | deliver.asked_rows(RunFolder(workdir))
    with notices.silenced():
        earlier = [labels.answers(x, task, asked) for x in _earlier(run, workdir, config, task)]
    with notices.collected() as warnings:
        latest = labels.answers(labels.open_sheet(entry, options, _kind(task)), task, asked)
        given = labels.merged(*earlier, latest)
        lesson = _lesson(given, asked, task)

    _log.info("Refining with %s", lesson.origin)
    product = Product(predictor, record.results, np.zeros(0))
    candidates = _candidates(record, module)
    product = teach(product, lesson, candidates, task.problem.target, task.scored, config.method)
    product.results["warnings"] += [*warnings, *lesson.warnings(product)]

    folder = RunFolder(workdir)
    with folder.claim(tensorboard=False):
        _check_workdir(run, workdir)
        _inherit(run, folder, config)
        with notices.silenced():
            _keep_labels(given, config, task, workdir)
        return deliver.deliver(product, config, task, folder, run / "model", asked).results


def _check_workdir(run: Path, workdir: Path) -> None:
    """An earlier refinement may be replaced, since its labels are kept."""
    if workdir.resolve() == run.resolve():
        raise InputError(f"refine leaves {run} as it is; choose another --workdir")
    if not (workdir / "run.json").exists():
        if (workdir / LABELS).exists():
            raise InputError(f"{workdir / LABELS} would be overwritten; choose another --workdir")
        return
    theirs = identity.stored_fingerprint(workdir)
    if theirs != identity.stored_fingerprint(run) | {"labels": identity.REFINED}:
        raise InputError(f"{workdir} holds another run; choose another --workdir, or delete it")


def _target(run: Path, config: Config, predictor: Predictor) -> Task:
    data = config.data.model_copy(update={"source": (), "validation": None})
    try:
        with notices.silenced():  # the run has given them
            task = prepare(config, read_datasets(data), start=predictor.unrefined())
    except InputError as error:
        hint = "if the run's target has moved, give --set data.target=PATH"
        raise InputError(f"{error}; {hint}") from error
    if task.fingerprint["target"] != identity.stored_fingerprint(run)["target"]:
        raise InputError(
            f"{data.target} has changed since the run, so its rows can't be told by their ids; "
            "adapt to it again, with the labels as data.validation"
        )
    return task


def _candidates(record: Record, module: Any) -> dict[str, Member]:
    """Those that are still there. The model is whole without them."""
    names = [candidate["name"] for candidate in record.results.get("candidates", ())]
    folders = {name: RunFolder(record.path).candidate(name) for name in names}
    present = {name: path for name, path in folders.items() if (path / "model.json").exists()}
    return {name: storage.load_member(path, module) for name, path in present.items()}


def _kind(task: Task) -> str:
    kind = task.problem.inputs.encoder.kind
    return kind if kind in ("table", "matrix") else "images"


def _earlier(run: Path, workdir: Path, config: Config, task: Task) -> Iterator[sheets.Sheet]:
    """The labels that the run has, and those of a refinement that is about to be replaced."""
    ours, validation = sheets.reading_options(config.data), config.data.validation
    if validation and not _is_refined(run):
        is_ours = is_sheet(Path(validation)) or _kind(task) != "table"
        reading = (ours if is_ours else config.data.table_options).for_role("validation")
        yield labels.open_sheet(validation, reading, _kind(task))
    for folder in filter(_is_refined, (run, workdir)):
        if folder == run or (folder / LABELS).exists():
            yield sheets.read_sheet(folder / LABELS, ours, _kind(task))


def _is_refined(folder: Path) -> bool:
    return (folder / "run.json").exists() and "labels" in identity.stored_fingerprint(folder)


def _lesson(given: list[Answer], asked: set[int], task: Task) -> Lesson:
    typed, places = np.array([x.label for x in given], object), [x.place for x in given]
    rows, numbers = split.stacked([x.row for x in given]), np.array([x.number for x in given])
    skipped = bool(asked - {*numbers.tolist()})
    was_asked = np.isin(numbers, [*asked])
    return Lesson.of(task.problem.output, rows, typed, places, numbers, was_asked, skipped)


def _inherit(run: Path, folder: RunFolder, config: Config) -> None:
    """The new folder stands without the old one, and `adapt` takes it for another run."""
    record = read_json(run / "run.json")
    data = record["data"] | {"labels": identity.REFINED}
    folder.write_json("run.json", record | {"format": identity.FORMAT, "data": data})
    folder.write_toml("config.toml", config.to_toml())
    with writing(folder.path):
        (folder.path / "results.json").unlink(missing_ok=True)
        shutil.rmtree(folder.path / "candidates", ignore_errors=True)
        if (run / "candidates").is_dir():
            shutil.copytree(run / "candidates", folder.path / "candidates", copy_function=_link)
        if (run / "metrics.jsonl").is_file():
            shutil.copyfile(run / "metrics.jsonl", folder.path / "metrics.jsonl")


def _link(file: str, copy: str) -> None:
    try:
        os.link(file, copy)
    except OSError:  # another disk, or one without links
        shutil.copyfile(file, copy)


def _keep_labels(given: list[Answer], config: Config, task: Task, workdir: Path) -> None:
    """Every label so far, as one sheet. A row from elsewhere has no id, lest it meet another."""
    rows = [answer.number for answer in given if answer.number >= 0]
    outside = [answer for answer in given if answer.number < 0]
    ids = [*deliver.target_ids(task, rows), *[""] * len(outside)]
    cells = deliver.target_cells(config, task, rows, workdir)
    examples, inputs = [x.example for x in outside if x.example], task.problem.inputs
    if examples and isinstance(inputs.encoder, TableEncoder):
        target = read(config.data.target, config.data.table_options.for_role("target"))
        tables = [target.take(np.array(rows, int))] * bool(rows) + examples
        cells = [
            row for x in tables for row in sheets.plain_cells(x, inputs.encoder, config.data.text)
        ]
    else:
        cells += [row for x in examples for row in sheets.own_cells(x, workdir / PICTURES)]
    written = [x.label for x in given if x.number >= 0] + [x.label for x in outside]
    path = workdir / LABELS
    content = sheets.as_csv(ids, cells, sheets.label_column(config.data), written)
    with replacing(path) as file:
        file.write(content)
