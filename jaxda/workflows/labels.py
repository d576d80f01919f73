"""From sheets as people return them to labelled target rows."""

import collections
import contextlib
import difflib
import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jaxda.data import keys, sheets
from jaxda.data.arrays import converted
from jaxda.data.dataset import Rows
from jaxda.data.folding import fold_name, fold_value, is_number
from jaxda.data.formats import table_path
from jaxda.data.labels import MISSING, Label, class_numbers
from jaxda.data.read import is_named, read
from jaxda.data.sheets import Row, Sheet
from jaxda.data.signals import flattened, holds_windows
from jaxda.data.tables.options import TableOptions
from jaxda.errors import InputError
from jaxda.problem.task import Task

_log = logging.getLogger(__name__)
#: A spelling that this many rows have is meant.
_DELIBERATE = 3


class Answer(NamedTuple):
    """One labelled row. `number` is its place in the target, and −1 if it is from elsewhere."""

    number: int
    label: Label
    row: Any
    cells: Row
    place: str


def open_sheet(entry: str, options: TableOptions, kind: str, pictures: Path) -> Sheet:
    """A table is read as a sheet, and anything else as labelled examples without ids."""
    if not is_named(entry) and (path := table_path(entry)):
        return sheets.read_sheet(path, options, kind)
    dataset = read(entry, options)
    if dataset.labels is None:
        raise InputError(f"{entry} has no labels")
    if holds_windows(dataset):
        dataset = flattened(dataset) if kind == "matrix" else converted(dataset)
    filled = np.flatnonzero([label is not None for label in dataset.labels])  # type: ignore
    dataset = dataset.take(filled)
    places = [f"{entry}, example {at} (counting from 0)" for at in filled]
    cells = sheets.own_cells(dataset, pictures)
    assert dataset.labels is not None
    return Sheet(entry, places, [""] * len(places), dataset.labels, cells, lambda: dataset)


def answers(sheet: Sheet, task: Task, asked: set[int], classes: Sequence[Label]) -> list[Answer]:
    """Finds each row in the target, by its id if that can be believed, or else by its cells."""
    target, encoded, fault = task.problem.target, None, None
    try:
        encoded = task.problem.inputs.encode(sheet.examples())[:]
    except InputError as error:  # the ids may be enough
        fault = error
    by_id = _by_id(sheet.ids, task.target_ids, target.shape[0])
    numbers = _believed(by_id, encoded, target, asked)
    if (lost := np.flatnonzero(numbers < 0)).size:
        if encoded is None:
            problem = "belongs to several rows" if by_id[lost[0]] else "is not in the target"
            raise InputError(
                f"{sheet.places[lost[0]]}: the id {sheet.ids[lost[0]]!r} {problem}, and the "
                f"row can't be read from its cells: {fault}"
            )
        free = np.setdiff1d(np.arange(target.shape[0]), numbers)
        found = keys.locate(keys.row_keys(encoded[lost]), keys.row_keys(target)[free])
        numbers[lost] = np.append(free, -1)[found]
    found_rows = (
        target[np.array([number])] if number >= 0 else encoded[[at]]  # type: ignore[index]
        for at, number in enumerate(numbers)
    )
    parts: Any = numbers.tolist(), _spelled(sheet, classes), found_rows, sheet.cells, sheet.places
    given = [Answer(*each) for each in zip(*parts, strict=True) if each[1] is not None]
    _check_agreement(given)
    return given


def merged(earlier: list[Answer], later: list[Answer]) -> list[Answer]:
    """Each row once, with its latest label."""
    known: dict[Any, Answer] = {}
    for answer in (*earlier, *later):
        key = answer.number if answer.number >= 0 else keys.row_keys(answer.row).tobytes()
        if key in known and str(known[key].label) != str(answer.label):
            message = "labels: %s changes that row's label from %r to %r"
            _log.warning(message, answer.place, known[key].label, answer.label)
        known[key] = answer
    return [*known.values()]


def stacked(parts: Sequence[Any]) -> Any:
    if any(map(sparse.issparse, parts)):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.concatenate(parts)


def _by_id(given: list[str], ids: np.ndarray | None, count: int) -> list[list[int]]:
    """The target rows that have each id. A spreadsheet may have made 007 into 7."""
    if ids is None:
        numbers = (float(x) if is_number(x) else -1.0 for x in given)
        return [[int(x)] if x.is_integer() and 0 <= x < count else [] for x in numbers]
    exact: dict[str, list[int]] = collections.defaultdict(list)
    folded: dict[str, list[int]] = collections.defaultdict(list)
    for number, own in enumerate(ids.tolist()):
        exact[str(own).strip()].append(number)
    if any(x and x not in exact for x in given):
        for own, numbers_of_id in exact.items():
            folded[fold_value(own)] += numbers_of_id
    return [exact.get(x) or folded[fold_value(x)] if x else [] for x in given]


def _believed(by_id: list[list[int]], encoded: Any, target: Rows, asked: set[int]) -> np.ndarray:
    """Each row's number, or −1. Ids that are row numbers would fit any file, so cells must agree.

    They need not for a row that was asked for, nor where most do: spreadsheets alter some cells.
    """
    agreeing: list[list[int]] = [[] for _ in by_id]
    for at, own in enumerate(keys.row_keys(encoded) if encoded is not None else ()):
        if numbers := by_id[at]:
            same = keys.row_keys(target[np.array(numbers)]) == own
            agreeing[at] = np.compress(same, numbers).tolist()
    wanted = [[number for number in numbers if number in asked] for numbers in by_id]
    vouched = sum(bool(a or b) for a, b in zip(agreeing, wanted, strict=True))
    if encoded is not None and 2 * vouched <= sum(map(bool, by_id)):
        return np.array([same[0] if same else -1 for same in agreeing])
    found = []
    for numbers, same, own in zip(by_id, agreeing, wanted, strict=True):
        likely = [number for number in same if number in own] or same or own or numbers
        found.append(likely[0] if same or len(likely) == 1 else -1)
    return np.array(found)


def _check_agreement(given: list[Answer]) -> None:
    first: dict[int, Answer] = {}
    for answer in given:
        other = first.setdefault(answer.number, answer)
        if answer.number >= 0 and other.label != answer.label:
            raise InputError(
                f"{answer.place} gives the label {answer.label!r} to the row that has "
                f"{other.label!r} in {other.place}; keep one"
            )


def _spelled(sheet: Sheet, classes: Sequence[Label]) -> list[Label | None]:
    """Each label as its class is spelled, or as a new class, or None if it is left out."""
    numbers, strangers = class_numbers(sheet.labels, classes)
    counts = np.bincount(numbers[numbers != MISSING], minlength=len(classes) + len(strangers))
    meant: dict[int, Label | None] = dict(enumerate(classes))
    known = list(classes)
    for number in sorted(range(len(classes), len(counts)), key=lambda n: -counts[n]):
        label = strangers[number - len(classes)]
        place = sheet.places[int(np.argmax(numbers == number))]
        meant[number] = _meaning(label, counts[number], known, place)
        if meant[number] not in (None, *known):
            known.append(meant[number])  # type: ignore[arg-type]
    return [meant.get(number) for number in numbers]


def _meaning(label: Label, count: int, classes: list[Label], place: str) -> Label | None:
    alike = [x for x in classes if _is_slip(fold_name(label), fold_name(x), count)]
    if len(alike) == 1:
        _log.warning("labels: %s: %r is taken for %r", place, label, alike[0])
        return alike[0]
    if isinstance(classes[0], str):
        label = str(label)
    else:
        with contextlib.suppress(ValueError):
            number = float(label)
            whole = number.is_integer() and not isinstance(classes[0], float)
            label = int(number) if whole else number
    if alike or isinstance(label, str) != isinstance(classes[0], str):
        shown = " or ".join(map(repr, (alike or classes)[:4]))
        _log.warning("labels: %s: %r is left out; should it be %s?", place, label, shown)
        return None
    message = "labels: %s: %r is a new class, with %d of the labels; if it is a slip, correct it"
    _log.warning(message, place, label, count)
    return label


def _is_slip(typed: str, known: str, count: int) -> bool:
    """A letter wrong, missing, added or swapped. Other digits make another class."""
    if typed == known:
        return True
    if count >= _DELIBERATE or re.findall(r"\d", typed) != re.findall(r"\d", known):
        return False
    blocks = difflib.SequenceMatcher(None, typed, known, autojunk=False).get_matching_blocks()
    longer = max(len(typed), len(known))
    return longer > 2 and longer - sum(block.size for block in blocks) <= 1
