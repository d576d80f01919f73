"""Which target row each label belongs to: from a returned sheet, or from rows in memory."""

import collections
import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jaxda.data import keys, numeric_labels
from jaxda.data.dataset import Dataset, Rows
from jaxda.data.folding import fold_value, is_number
from jaxda.data.labels import Label
from jaxda.errors import InputError
from jaxda.problem.inputs import Inputs
from jaxda.problem.problem import Problem
from jaxda.problem.regression import Regression
from jaxda.refine.sheet import Sheet
from jaxda.result import Notices, notice

ELSEWHERE = -1


class Answer(NamedTuple):
    """One row, and its label as it was typed.

    Attributes:
        number: its place in the target, or `ELSEWHERE`.
        row: itself, encoded, as a batch of one.
        place: where the label was given, for messages.
        example: for a sheet's row from elsewhere, itself as a data set.
    """

    number: int
    label: Label
    row: Any
    place: str
    example: Dataset | None = None


def from_sheet(
    sheet: Sheet, problem: Problem, ids: np.ndarray | None, asked: Collection[int]
) -> tuple[list[Answer], Notices]:
    """Finds each row in the target: by its id if its cells bear that out, or else by its cells.

    Args:
        ids: the target's, if it has any.
        asked: the rows that sheets have asked for, which win where several rows would do.
    """
    target = problem.target
    by_id = _by_id(sheet.ids, ids, target.shape[0])
    warnings: Notices = ()
    try:
        examples = sheet.examples()
        encoded = problem.inputs.encode(examples)[:]
    except InputError as fault:
        numbers = _by_id_alone(sheet, by_id, asked, fault)
    else:
        numbers, doubted = _by_cells(by_id, asked, encoded, problem)
        if doubted:
            warnings = (
                notice("other_cells", place=sheet.places[doubted[0]], more=len(doubted) - 1),
            )

    answers = []
    for at, (number, label) in enumerate(zip(numbers, _typed(sheet, problem), strict=True)):
        place = sheet.places[at]
        if number == ELSEWHERE:
            example = examples.take(np.array([at]))
            answers.append(Answer(number, label, encoded[[at]], place, example))
        else:
            answers.append(Answer(number, label, target[np.array([number])], place))
    _check_agreement(answers)
    return answers, warnings


def from_rows(
    rows: Rows,
    labels: Sequence[Label],
    target: Rows,
    *,
    place: str,
    asked: Collection[int] = (),
    labelled: Collection[int] = (),
) -> list[Answer]:
    """Finds encoded rows in the target by their values.

    Of target rows that are alike, those that are not yet `labelled` come first, and of them those
    that were `asked` for.
    """
    numbers = np.arange(target.shape[0])
    order = np.lexsort((~np.isin(numbers, [*asked]), np.isin(numbers, [*labelled])))
    found = _find(rows, target, order)
    return [Answer(found[at], label, rows[[at]], place) for at, label in enumerate(labels)]


def merged(*rounds: Sequence[Answer]) -> tuple[tuple[Answer, ...], Notices]:
    """Each row once, with its latest label. One round's rows from elsewhere may be alike."""
    known: dict[Any, Answer] = {}
    warnings = []
    for answers in rounds:
        copies: collections.Counter[bytes] = collections.Counter()
        for answer in answers:
            key: Any = answer.number
            if answer.number == ELSEWHERE:
                values = keys.row_keys(answer.row).tobytes()
                copies[values] += 1
                key = values, copies[values]
            if key in known and _differ(known[key], answer):
                old = known[key].label
                warnings.append(notice("relabelled", place=answer.place, old=old, new=answer.label))
            known[key] = answer
    return tuple(known.values()), tuple(warnings)


def _typed(sheet: Sheet, problem: Problem) -> list[Label]:
    """A number is read here, since only this file knows how it spells one."""
    typed = sheet.labels.tolist()
    if not isinstance(problem.output, Regression):
        return typed
    values = numeric_labels.checked(sheet.amounts, sheet.name, problem.output.unit).tolist()
    return [x if math.isfinite(x) else own for x, own in zip(values, typed, strict=True)]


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
    sheet: Sheet, by_id: list[list[int]], asked: Collection[int], fault: InputError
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
    by_id: list[list[int]], asked: Collection[int], encoded: Any, problem: Problem
) -> tuple[list[int], list[int]]:
    """The rows' numbers, and which rows have an id that their cells don't bear out.

    Ids may have been sorted apart from their rows, or be those of another file.
    """
    target = problem.target
    numbers = np.full(len(by_id), ELSEWHERE)
    pairs = [(at, number) for at, own in enumerate(by_id) for number in own]
    if pairs:
        rows, others = np.transpose(sorted(pairs, key=lambda pair: pair[1] in asked))
        agrees = _agreement(encoded[rows], target[others], problem.inputs)
        numbers[rows[agrees]] = others[agrees]  # the last stays, which is one that was asked for
    lost = np.flatnonzero(numbers == ELSEWHERE)
    if lost.size:
        free = np.setdiff1d(np.arange(target.shape[0]), numbers)
        free = free[np.argsort(~np.isin(free, [*asked]), kind="stable")]
        numbers[lost] = _find(encoded[lost], target, free)
    return numbers.tolist(), [at for at in lost.tolist() if by_id[at]]


def _find(rows: Rows, target: Rows, among: np.ndarray) -> list[int]:
    """For each row, the first of the target rows `among` that has its values and is still free."""
    found = keys.locate(keys.row_keys(rows), keys.row_keys(target)[among])
    return np.append(among, ELSEWHERE)[found].tolist()


def _agreement(ours: Any, theirs: Any, inputs: Inputs) -> np.ndarray:
    """Whether each pair is one row, but for a few columns that a spreadsheet altered in most."""
    same = keys.row_keys(ours) == keys.row_keys(theirs)
    if inputs.encoder.kind not in ("table", "matrix"):
        return same
    ours, theirs = sparse.csr_array(ours), sparse.csr_array(theirs)
    owners = inputs.owners
    changed = (abs(ours - theirs) - 1e-4 * abs(theirs)) > 0
    columns = sparse.csr_array((np.ones(len(owners)), (np.arange(len(owners)), owners)))
    differs = (changed @ columns) > 0
    altered = differs.mean(axis=0) > 0.3
    if 2 * altered.sum() >= np.count_nonzero((abs(theirs) @ columns).sum(axis=0)):
        return same
    return differs @ ~altered == 0


def _differ(one: Answer, other: Answer) -> bool:
    return fold_value(str(one.label)) != fold_value(str(other.label))


def _check_agreement(answers: list[Answer]) -> None:
    first: dict[int, Answer] = {}
    for answer in answers:
        other = first.setdefault(answer.number, answer)
        if answer.number != ELSEWHERE and _differ(other, answer):
            raise InputError(
                f"{answer.place} gives the label {answer.label!r} to the row that has "
                f"{other.label!r} in {other.place}; keep one"
            )
