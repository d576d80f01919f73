"""From sheets as people return them to labelled target rows."""

import collections
import logging
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jaxda.data import keys, numeric_labels, sheets
from jaxda.data.arrays import converted
from jaxda.data.dataset import Dataset
from jaxda.data.folding import fold_value, is_number
from jaxda.data.formats import table_path
from jaxda.data.labels import Label
from jaxda.data.read import is_named, read
from jaxda.data.sheets import Sheet
from jaxda.data.signals import flattened, holds_windows
from jaxda.data.tables.options import TableOptions
from jaxda.errors import InputError
from jaxda.problem.inputs import Inputs
from jaxda.problem.quantity import Quantity
from jaxda.problem.task import Task

_log = logging.getLogger(__name__)


class Answer(NamedTuple):
    """One row, and its label as it was typed.

    Attributes:
        number: its place in the target, or −1 if it is from elsewhere.
        example: for such a row, itself as a data set.
    """

    number: int
    label: Label
    row: Any
    example: Dataset | None
    place: str


def open_sheet(entry: str, options: TableOptions, kind: str) -> Sheet:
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
    assert dataset.labels is not None
    return Sheet(
        entry,
        places,
        [""] * len(places),
        dataset.labels,
        lambda: dataset,
        numeric_labels.from_dataset(dataset),
    )


def answers(sheet: Sheet, task: Task, asked: set[int]) -> list[Answer]:
    """Finds each row in the target: by its id if its cells bear that out, or else by its cells."""
    target = task.problem.target
    by_id = _by_id(sheet.ids, task.target_ids, target.shape[0])
    try:
        examples = sheet.examples()
        encoded = task.problem.inputs.encode(examples)[:]
    except InputError as fault:
        numbers = _by_id_alone(sheet, by_id, asked, fault)
    else:
        numbers = _by_cells(sheet, by_id, asked, encoded, task)
    given, typed, output = [], sheet.labels.tolist(), task.problem.output
    if isinstance(output, Quantity):  # only this file knows how it spells numbers
        values = numeric_labels.checked(sheet.amounts, sheet.name, output.unit).tolist()
        typed = [x if math.isfinite(x) else own for x, own in zip(values, typed, strict=True)]
    for at, (number, label) in enumerate(zip(numbers, typed, strict=True)):
        if number >= 0:
            given.append(Answer(number, label, target[np.array([number])], None, sheet.places[at]))
        else:
            example = examples.take(np.array([at]))
            given.append(Answer(number, label, encoded[[at]], example, sheet.places[at]))
    _check_agreement(given)
    return given


def merged(*rounds: list[Answer]) -> list[Answer]:
    """Each row once, with its latest label. One round's rows from elsewhere may be alike."""
    known: dict[Any, Answer] = {}
    for given in rounds:
        seen: collections.Counter[bytes] = collections.Counter()
        for answer in given:
            key: Any = answer.number
            if answer.number < 0:
                seen[values := keys.row_keys(answer.row).tobytes()] += 1
                key = values, seen[values]
            if key in known and _differ(known[key], answer):
                message = "labels: %s changes that row's label from %r to %r"
                _log.warning(message, answer.place, known[key].label, answer.label)
            known[key] = answer
    return [*known.values()]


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


def _by_id_alone(
    sheet: Sheet, by_id: list[list[int]], asked: set[int], fault: InputError
) -> list[int]:
    likely = [[number for number in numbers if number in asked] or numbers for numbers in by_id]
    for place, own, numbers in zip(sheet.places, sheet.ids, likely, strict=True):
        if len(numbers) != 1:
            problem = "belongs to several rows" if numbers else "is not in the target"
            raise InputError(
                f"{place}: the id {own!r} {problem}, and the row can't be read from its cells: "
                f"{fault}"
            )
    return [numbers[0] for numbers in likely]


def _by_cells(
    sheet: Sheet, by_id: list[list[int]], asked: set[int], encoded: Any, task: Task
) -> list[int]:
    """Ids may have been sorted apart from their rows, or be those of another file."""
    target, numbers = task.problem.target, np.full(len(by_id), -1)
    pairs = [(at, number) for at, own in enumerate(by_id) for number in own]
    if pairs:
        rows, others = np.transpose(sorted(pairs, key=lambda pair: pair[1] in asked))
        agrees = _agreement(encoded[rows], target[others], task.problem.inputs)
        numbers[rows[agrees]] = others[agrees]  # the last stays, which is one that was asked for
    if (lost := np.flatnonzero(numbers < 0)).size:
        free = np.setdiff1d(np.arange(target.shape[0]), numbers)
        free = free[np.argsort(~np.isin(free, [*asked]), kind="stable")]
        found = keys.locate(keys.row_keys(encoded[lost]), keys.row_keys(target)[free])
        numbers[lost] = np.append(free, -1)[found]
    if doubted := [at for at in lost if by_id[at]]:
        _log.warning(
            "labels: %s, and %d more: the cells are not those of the target's row with that id, "
            "so the label goes with the cells",
            sheet.places[doubted[0]],
            len(doubted) - 1,
        )
    return numbers.tolist()


def _agreement(ours: Any, theirs: Any, inputs: Inputs) -> np.ndarray:
    """Whether each pair is one row, but for a few columns that a spreadsheet altered in most."""
    same = keys.row_keys(ours) == keys.row_keys(theirs)
    if inputs.encoder.kind not in ("table", "matrix"):
        return same
    ours, theirs, owners = sparse.csr_array(ours), sparse.csr_array(theirs), inputs.owners
    changed = (abs(ours - theirs) - 1e-4 * abs(theirs)) > 0
    columns = sparse.csr_array((np.ones(len(owners)), (np.arange(len(owners)), owners)))
    differs = (changed @ columns) > 0
    altered = differs.mean(axis=0) > 0.3
    if 2 * altered.sum() >= np.count_nonzero((abs(theirs) @ columns).sum(axis=0)):
        return same
    return differs @ ~altered == 0


def _differ(one: Answer, other: Answer) -> bool:
    return fold_value(str(one.label)) != fold_value(str(other.label))


def _check_agreement(given: list[Answer]) -> None:
    first: dict[int, Answer] = {}
    for answer in given:
        other = first.setdefault(answer.number, answer)
        if answer.number >= 0 and _differ(other, answer):
            raise InputError(
                f"{answer.place} gives the label {answer.label!r} to the row that has "
                f"{other.label!r} in {other.place}; keep one"
            )
