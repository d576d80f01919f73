"""The files of a finished run, other than its model: results, candidates and sheets."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pydantic

from jaxda import migrate
from jaxda.config.schema import Config
from jaxda.config.settings import anchor, read_toml
from jaxda.data.dataset import Dataset, Rows
from jaxda.data.folding import fold_value
from jaxda.data.formats import table_path
from jaxda.data.read import is_named, read
from jaxda.data.tables.encoder import TableEncoder
from jaxda.ensemble.member import Member
from jaxda.errors import InputError, reading
from jaxda.predictor import storage
from jaxda.predictor.predictor import Predictor
from jaxda.refine import sheet
from jaxda.refine.answers import Answer
from jaxda.refine.matching import ELSEWHERE, Target
from jaxda.report.results import as_json
from jaxda.result import Result
from jaxda.run import identity
from jaxda.run.task import Task
from jaxda.runtime import hosts
from jaxda.store.files import read_json, replacing
from jaxda.store.folder import RunFolder

RESULTS = "results.json"
FIGURES = "figures.json"
TO_LABEL = "to_label.csv"
LABELS = "labels.csv"
_PREDICTIONS = "predictions.csv"
_ASKED = "asked.json"
_PICTURES = "pictures"


def write_result(folder: RunFolder, result: Result) -> None:
    """As it is, and then in words. The second file marks the run as finished."""
    folder.write_json(FIGURES, dataclasses.asdict(result))
    folder.write_json(RESULTS, as_json(result))


def read_result(run: Path) -> Result:
    if not (run / RESULTS).is_file():
        problem = "holds no results; has it finished?" if run.exists() else "does not exist"
        raise InputError(f"{run} {problem}")
    identity.check_readable(run)
    if (run / FIGURES).is_file():
        with reading(run / FIGURES, "a run's figures"):
            return result_from(read_json(run / FIGURES))
    with reading(run / RESULTS, "a finished run's results"):
        return result_from(migrate.result(read_json(run / RESULTS)))


def result_from(figures: dict[str, Any]) -> Result:
    """The inverse of `dataclasses.asdict`."""
    return pydantic.TypeAdapter(Result).validate_python(figures)


def read_config(run: Path) -> Config:
    """It is not resolved again, since that would import any code that it names."""
    path = run / "config.toml"
    with reading(path, "a run's config"):
        return Config.model_validate(anchor(migrate.config(read_toml(path)), run))


def read_candidates(run: Path, result: Result, module: Any) -> dict[str, Member]:
    """Those that are still there. The model is whole without them."""
    found = {}
    for candidate in result.selection.candidates if result.selection else ():
        path = RunFolder(run).candidate(candidate.name)
        if (path / "model.json").exists():
            found[candidate.name] = storage.load_member(path, module)
    return found


def read_asked(run: Path) -> frozenset[int]:
    """The target rows that the folder's sheets have asked for."""
    return frozenset((RunFolder(run).read_json(_ASKED) or {}).get("rows", ()))


def has_predictions(run: Path, predictor: Predictor, rows: Rows) -> bool:
    """Whether the run's `predictions.csv` is of these rows, but for rounding."""
    if not (path := run / _PREDICTIONS).is_file():
        return False
    found = predictor.output.present(predictor.model.probabilities(rows, "target"))
    with reading(path, "a run's predictions"):
        written = pd.read_csv(path).iloc[:, -found.shape[1] :].to_numpy(float)
    return written.shape == found.shape and np.allclose(found, written, 0, found.std() / 200)


def sheet_target(run: Path, config: Config, task: Task, asked: Collection[int]) -> Target:
    """The target as the sheets of the run in that folder refer to it."""
    cells = functools.partial(_target_cells, config, task, run=None)
    written = _written_ids(run)
    renumbered = written is not None and written != _digest(_all_ids(task))
    return Target(task.problem, task.target_ids, asked, cells, renumbered=renumbered)


@hosts.first_only
def write_sheet(
    folder: RunFolder, config: Config, task: Task, rows: list[int], *, asked: Collection[int]
) -> bool:
    """False if a sheet is there that is not as it was written, which may hold hours of work."""
    path = folder.path / TO_LABEL
    record = folder.read_json(_ASKED) or {}
    cells = _target_cells(config, task, rows, folder.path)
    label = sheet.label_column(config.data)
    content = sheet.as_csv(_target_ids(task, rows), cells, label, [""] * len(rows))
    digest = hashlib.sha256(content).hexdigest()
    earlier = {*asked, *record.get("rows", ())}
    present = hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else None
    if present not in (None, digest, record.get("sheet")):
        folder.write_json(_ASKED, record | {"rows": sorted(earlier)})
        return False
    if rows:
        with replacing(path) as file:
            file.write(content)
    else:
        path.unlink(missing_ok=True)
    ids = _digest(_all_ids(task))
    folder.write_json(_ASKED, {"rows": sorted({*earlier, *rows}), "sheet": digest, "ids": ids})
    return True


def write_labels(run: Path, config: Config, task: Task, answers: Sequence[Answer]) -> None:
    """Every label so far, as one sheet. A row from elsewhere has no id, lest it meet another."""
    inside = [answer for answer in answers if answer.number != ELSEWHERE]
    outside = [answer for answer in answers if answer.number == ELSEWHERE]
    rows = [answer.number for answer in inside]
    examples = [answer.example for answer in outside if answer.example]
    encoder = task.problem.inputs.encoder
    if examples and isinstance(encoder, TableEncoder):
        # The files may spell numbers and dates differently.
        if rows:
            target = read(config.data.target, config.data.table_options.for_role("target"))
            examples.insert(0, target.take(np.array(rows)))
        cells = [row for x in examples for row in sheet.plain_cells(x, encoder, config.data.text)]
    else:
        cells = _target_cells(config, task, rows, run)
        cells += [row for x in examples for row in sheet.own_cells(x, run / _PICTURES)]
    ids = [*_target_ids(task, rows), *[""] * len(outside)]
    labels = [answer.label for answer in (*inside, *outside)]
    with replacing(run / LABELS) as file:
        file.write(sheet.as_csv(ids, cells, sheet.label_column(config.data), labels))


def _target_ids(task: Task, rows: list[int]) -> list[Any]:
    return rows if task.target_ids is None else task.target_ids[rows].tolist()


def _all_ids(task: Task) -> list[Any]:
    return _target_ids(task, [*range(task.problem.target.shape[0])])


def _digest(ids: Sequence[Any]) -> str:
    """Of ids in their order. A file of another format may have made 007 into 7."""
    plain = [fold_value(str(x).removeprefix("'")) for x in ids]  # as a CSV file escapes them
    return hashlib.sha256(json.dumps(plain).encode()).hexdigest()


def _written_ids(run: Path) -> str | None:
    """The `_digest` of the ids that the run gave out. Runs of 0.2.0 have them in one file alone."""
    if digest := (RunFolder(run).read_json(_ASKED) or {}).get("ids"):
        return digest
    if not (path := run / _PREDICTIONS).is_file():
        return None
    with reading(path, "a run's predictions"):
        return _digest(pd.read_csv(path, usecols=[0], dtype=str, na_filter=False)["id"].tolist())


def _target_cells(config: Config, task: Task, rows: list[int], run: Path | None) -> list[sheet.Row]:
    """Images that have no file of their own are saved in `run`. Without it, no image has cells."""
    pictures = run / _PICTURES if run else None
    if not rows:
        return []
    entry = config.data.target
    options = config.data.table_options.for_role("target")
    if task.originals is None:
        return sheet.own_cells(Dataset(entry, task.problem.target[rows]), pictures)
    originals = task.originals.take(np.array(rows))
    if originals.kind == "table":
        lines = originals.inputs.index.to_numpy()
        if not is_named(entry) and (path := table_path(entry)):
            return sheet.table_cells(path, options, lines)
        originals = Dataset(entry, read(entry, options).inputs.loc[lines])
    return sheet.own_cells(originals, pictures)
