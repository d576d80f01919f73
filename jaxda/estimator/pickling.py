"""A run as a pickle holds it: what its folder would, and no class that a release may move.

Like a folder, it has the labelled rows of the target, and none of the others.
"""

import dataclasses
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxda.config.schema import Config
from jaxda.data import keys, split
from jaxda.data.dataset import Rows
from jaxda.errors import InputError
from jaxda.predictor import storage
from jaxda.refine.answers import ELSEWHERE, Answer
from jaxda.result import Overlap
from jaxda.run import files
from jaxda.run.run import Run
from jaxda.run.task import Task
from jaxda.store.folder import RunFolder

FORMAT = 1


class KeyedRows(NamedTuple):
    """Some rows' places in a target, and their hashes, by which they are found in another."""

    numbers: np.ndarray
    keys: np.ndarray

    def within(self, target_keys: np.ndarray) -> np.ndarray:
        """Their places among these hashes. A row that has not moved keeps its own."""
        numbers = np.where(self.numbers < len(target_keys), self.numbers, ELSEWHERE)
        has_moved = (numbers == ELSEWHERE) | (target_keys[numbers] != self.keys)
        free = np.setdiff1d(np.arange(len(target_keys)), numbers[~has_moved])
        found = keys.locate(self.keys[has_moved], target_keys[free])
        numbers[has_moved] = np.append(free, ELSEWHERE)[found]
        return numbers


def asked_rows(run: Run) -> KeyedRows:
    assert run.task is not None
    numbers = np.array(sorted(run.all_asked), int)
    if not numbers.size:
        return KeyedRows(numbers, numbers)
    return KeyedRows(numbers, keys.row_keys(run.task.problem.target[numbers]))


def with_target(run: Run, asked: KeyedRows, target: Rows) -> Run:
    """The run on these encoded rows, which may be in another order than they were."""
    target_keys = keys.row_keys(target)
    answers = run.answers
    if answers:
        rows = split.stacked([answer.row for answer in answers])
        labelled = KeyedRows(np.array([answer.number for answer in answers]), keys.row_keys(rows))
        numbers = labelled.within(target_keys).tolist()
        answers = tuple(x._replace(number=n) for x, n in zip(answers, numbers, strict=True))
    frozen = run.predictor.unrefined()
    asked_numbers = asked.within(target_keys)
    result = run.result
    if not np.array_equal(asked_numbers, asked.numbers):  # the rows have moved
        result = dataclasses.replace(result, overlap=Overlap())
    return dataclasses.replace(
        run,
        result=result,
        task=Task.from_target(target, frozen.inputs, frozen.output),
        answers=answers,
        asked=frozenset(asked_numbers.tolist()) - {ELSEWHERE},
        to_label=run.to_label[:0],
    )


def pack(run: Run, asked: KeyedRows) -> dict[str, Any]:
    frozen = run.predictor.unrefined()
    with tempfile.TemporaryDirectory() as scratch:
        folder = RunFolder(Path(scratch))
        model = folder.path / "model"
        storage.save(run.predictor, model)
        for name, member in run.candidates.items():
            storage.save_member(member, frozen.output, frozen.inputs, folder.candidate(name), model)
        contents = _contents(folder.path)
    return {
        "format": FORMAT,
        "files": contents,
        "module": run.predictor.members[0].custom_module,
        "config": run.config.to_toml(),
        "result": dataclasses.asdict(run.result),
        "answers": [(answer.number, answer.label, answer.row) for answer in run.answers],
        "asked": tuple(asked),
    }


def unpack(packed: dict[str, Any]) -> tuple[Run, KeyedRows]:
    if packed["format"] > FORMAT:
        raise InputError("this estimator was pickled by a later jaxda; upgrade jaxda")
    result = files.result_from(packed["result"])
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in packed["files"].items():
            path = Path(scratch, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        predictor = storage.load(scratch, module=packed["module"])
        candidates = files.read_candidates(Path(scratch), result, packed["module"])
    answers = tuple(Answer(number, label, row, "y") for number, label, row in packed["answers"])
    run = Run(Config.model_validate(packed["config"]), predictor, result, candidates, answers)
    numbers, row_keys = packed["asked"]
    return run, KeyedRows(np.array(numbers, int), np.array(row_keys, np.int64))


def _contents(folder: Path) -> dict[str, bytes]:
    """Each file's, by its path. Equal ones are one object, which a pickle holds once."""
    distinct: dict[bytes, bytes] = {}
    contents = {}
    for path in sorted(folder.rglob("*")):
        if path.is_file():
            content = path.read_bytes()
            contents[path.relative_to(folder).as_posix()] = distinct.setdefault(content, content)
    return contents
