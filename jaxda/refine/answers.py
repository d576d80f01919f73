"""Labels with the rows that they belong to: from a returned sheet, or from rows in memory."""

import collections
import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxda.data import keys, numeric_labels
from jaxda.data.dataset import Dataset, Rows
from jaxda.data.folding import fold_value
from jaxda.data.labels import Label
from jaxda.errors import InputError
from jaxda.problem.problem import Problem
from jaxda.problem.regression import Regression
from jaxda.refine import matching
from jaxda.refine.matching import ELSEWHERE, Target
from jaxda.refine.sheet import Sheet
from jaxda.result import Notices, notice


class Answer(NamedTuple):
    """One row, and its label as it was typed.

    Attributes:
        number: its place in the target, or `ELSEWHERE`.
        row: itself, encoded, as a batch of one.
        place: where the label was given, for messages.
        example: for a sheet's row from elsewhere, itself as a data set.
        by_id_alone: nothing but its id says that it is this row.
    """

    number: int
    label: Label
    row: Any
    place: str
    example: Dataset | None = None
    by_id_alone: bool = False


def from_sheet(sheet: Sheet, target: Target) -> tuple[list[Answer], Notices]:
    """Each of the sheet's labels, with the target's row that it is for, or else its own."""
    problem = target.problem
    try:
        examples = sheet.examples()
        # Through the cache, as the target was, since that may hold another machine's vectors.
        encoded = problem.inputs.encode(examples, cached=True)[:]
    except InputError as fault:
        matches = matching.by_ids(sheet, target, fault)
    else:
        matches = matching.by_cells(sheet, encoded, target)

    answers = []
    for at, label in enumerate(_typed(sheet, problem)):
        number, place = int(matches.numbers[at]), sheet.places[at]
        if number == ELSEWHERE:
            example = examples.take(np.array([at]))
            answers.append(Answer(number, label, encoded[[at]], place, example))
        else:
            row = problem.target[np.array([number])]
            by_id_alone = bool(matches.by_id_alone[at])
            answers.append(Answer(number, label, row, place, by_id_alone=by_id_alone))
    _check_agreement(answers)
    overruled = np.flatnonzero(matches.overruled)
    if not overruled.size:
        return answers, ()
    place = sheet.places[overruled[0]]
    return answers, (notice("other_cells", place=place, more=len(overruled) - 1),)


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
    found = matching.find(rows, target, order)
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
