"""`jaxda refine`: a new run folder, from a finished one and a sheet of labels."""

import dataclasses
import itertools
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from jaxda.config.schema import Config, DataConfig, validate
from jaxda.config.settings import Settings, anchor, parse_overrides
from jaxda.errors import InputError
from jaxda.predictor.files import overridden
from jaxda.refine import answers
from jaxda.refine.answers import Answer
from jaxda.refine.matching import Target
from jaxda.refine.sheet import Sheet, open_sheet, read_sheet, reading_options
from jaxda.result import verbatim
from jaxda.run import files, identity
from jaxda.run.files import LABELS
from jaxda.run.read import is_sheet, read_datasets
from jaxda.run.run import Run
from jaxda.run.task import Task, prepare
from jaxda.runtime import buckets, notices
from jaxda.store.files import read_json, writing
from jaxda.store.folder import RunFolder

_log = logging.getLogger(__name__)
#: These are the run's own. Any other key of `[data]` says how to read the labels.
_OF_THE_RUN = ("target", "test", "label_budget")


def refine_folder(
    origin: Path, entry: str, workdir: Path, *, overrides: Iterable[str] = (), module: Any = None
) -> Run:
    """It reads the run's target again, but not its source. `entry` names the labels.

    The steps that a label then takes are listed in `jaxda.refine.refine`.
    """
    run = Run.open(origin, module=module)
    _check_workdir(origin, workdir)
    settings = parse_overrides(overrides)
    config = _with_own_keys(run.config, settings)
    options = overridden(reading_options(config.data), settings)
    task = _read_target(origin, config, run)
    asked = run.asked | files.read_asked(workdir)
    target = files.sheet_target(origin, config, task, asked)
    earlier = _earlier_answers(origin, workdir, config, target)
    run = dataclasses.replace(run, config=config, task=task, answers=earlier, asked=asked)

    with notices.collected() as logged:
        sheet = open_sheet(entry, options, _kind(target))
        latest, warnings = answers.from_sheet(sheet, target)
    _log.info("Refining with the labels in %s", sheet.name)
    run = run.refine(latest, warnings=verbatim(*logged) + warnings)

    folder = RunFolder(workdir)
    with folder.claim(tensorboard=False):
        _check_workdir(origin, workdir)
        _inherit(origin, folder, config)
        with notices.silenced():
            files.write_labels(workdir, config, task, run.answers)
        return run.save(folder, shared_with=origin / "model")


def free_name(run: str) -> str:
    """The first of RUN-refined, RUN-refined-2 and so on that does not exist."""
    if buckets.is_address(run):
        beside, _, name = run.rstrip("/").rpartition("/")
    else:
        path = Path(run) if Path(run).name not in ("", "..") else Path(run).resolve()
        beside, name = str(path.parent), path.resolve().name
    stem = f"{beside}/{name.partition('-refined')[0]}-refined"
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if not buckets.exists(name))


def _with_own_keys(config: Config, settings: Settings) -> Config:
    """With the keys that are the run's own, which it takes out of `settings`."""
    given = settings.get("data", {})
    own = {key: given.pop(key) for key in _OF_THE_RUN if key in given}
    data = config.data.model_dump() | anchor({"data": own}, Path())["data"]
    return config.model_copy(update={"data": validate(DataConfig, data, "data.")})


def _check_workdir(origin: Path, workdir: Path) -> None:
    """An earlier refinement may be replaced, since its labels are kept."""
    if workdir.resolve() == origin.resolve():
        raise InputError(f"refine leaves {origin} as it is; choose another --workdir")
    if not (workdir / "run.json").exists():
        if (workdir / LABELS).exists():
            raise InputError(f"{workdir / LABELS} would be overwritten; choose another --workdir")
        return
    theirs = identity.stored_fingerprint(workdir)
    if theirs != identity.stored_fingerprint(origin) | {"labels": identity.REFINED}:
        raise InputError(f"{workdir} holds another run; choose another --workdir, or delete it")


def _read_target(origin: Path, config: Config, run: Run) -> Task:
    data = config.data.model_copy(update={"source": (), "validation": None})
    try:
        with notices.silenced():  # the run has given them
            task = prepare(config, read_datasets(data), start=run.predictor.unrefined())
    except InputError as error:
        hint = "if the run's target has moved, give --set data.target=PATH"
        raise InputError(f"{error}; {hint}") from error
    is_same = task.fingerprint["target"] == identity.stored_fingerprint(origin)["target"]
    reader = run.predictor.inputs.texts.encoder
    if not is_same and reader and not reader.reading.as_published:
        # 0.2.0 hashed the texts' vectors, whose last bits differ from one machine to the next.
        is_same = files.has_predictions(origin, run.predictor, task.problem.target)
    if not is_same:
        raise InputError(
            f"{data.target} has changed since the run, so its rows can't be told by their ids; "
            "adapt to it again, with the labels as data.validation"
        )
    return task


def _kind(target: Target) -> str:
    """What the cells of its sheets stand for."""
    kind = target.problem.inputs.encoder.kind
    return kind if kind in ("table", "matrix") else "images"


def _earlier_answers(
    origin: Path, workdir: Path, config: Config, target: Target
) -> tuple[Answer, ...]:
    """The run has given their warnings already."""
    with notices.silenced():
        sheets = _earlier_sheets(origin, workdir, config, _kind(target))
        rounds = [answers.from_sheet(sheet, target)[0] for sheet in sheets]
    return answers.merged(*rounds)[0]


def _earlier_sheets(origin: Path, workdir: Path, config: Config, kind: str) -> Iterator[Sheet]:
    """The labels that the run has, and those of a refinement that is about to be replaced."""
    ours = reading_options(config.data)
    validation = config.data.validation
    if _is_refined(origin):
        yield read_sheet(origin / LABELS, ours, kind)
    elif validation:
        is_ours = is_sheet(Path(validation)) or kind != "table"
        options = ours if is_ours else config.data.table_options
        yield open_sheet(validation, options.for_role("validation"), kind)
    if _is_refined(workdir) and (workdir / LABELS).exists():
        yield read_sheet(workdir / LABELS, ours, kind)


def _is_refined(folder: Path) -> bool:
    return (folder / "run.json").exists() and "labels" in identity.stored_fingerprint(folder)


def _inherit(origin: Path, folder: RunFolder, config: Config) -> None:
    """The new folder stands without the old one, and `adapt` takes it for another run."""
    record = read_json(origin / "run.json")
    data = record["data"] | {"labels": identity.REFINED}
    folder.write_json("run.json", record | {"format": identity.FORMAT, "data": data})
    folder.write_toml("config.toml", config.to_toml())
    with writing(folder.path):
        (folder.path / files.RESULTS).unlink(missing_ok=True)
        shutil.rmtree(folder.path / "candidates", ignore_errors=True)
        if (origin / "candidates").is_dir():
            shutil.copytree(origin / "candidates", folder.path / "candidates", copy_function=_link)
        if (origin / "metrics.jsonl").is_file():
            shutil.copyfile(origin / "metrics.jsonl", folder.path / "metrics.jsonl")


def _link(file: str, copy: str) -> None:
    try:
        os.link(file, copy)
    except OSError:  # another disk, or one without links
        shutil.copyfile(file, copy)
