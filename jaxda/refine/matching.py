"""Which target row each row of a returned sheet is.

An id is weak evidence: it may be another file's, or have been sorted apart from its row. So the
cells decide wherever there are any, and an id stands alone only where nothing speaks against it.
"""

import collections
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jaxda.data import keys
from jaxda.data.dataset import Rows
from jaxda.data.folding import fold_name, fold_value, is_number
from jaxda.errors import InputError
from jaxda.problem.inputs import Inputs
from jaxda.problem.problem import Problem
from jaxda.refine.sheet import Row, Sheet

#: The place in the target of a row that is not in it.
ELSEWHERE = -1
#: A column that differs in this share of the rows was rounded or retyped by a spreadsheet.
_ALTERED = 0.3
_NEARLY_ALL = 0.9
#: In standard errors.
_SIGNIFICANT = 2.5


class Target(NamedTuple):
    """A run's target, as sheets refer to it.

    Attributes:
        ids: its own, if it has any. Otherwise its rows are numbered from 0.
        asked: the rows that sheets have asked for, which win where several rows would do.
        cells: gives those rows as a sheet would have them.
        renumbered: its ids are no longer those that the run wrote.
    """

    problem: Problem
    ids: np.ndarray | None
    asked: Collection[int]
    cells: Callable[[list[int]], list[Row]]
    renumbered: bool = False


class Matches(NamedTuple):
    """For each row of a sheet.

    Attributes:
        numbers: its place in the target, or `ELSEWHERE`.
        by_id_alone: its cells could not be encoded, so they may agree only by chance.
        overruled: its id is that of a row with other cells.
    """

    numbers: np.ndarray
    by_id_alone: np.ndarray
    overruled: np.ndarray


def by_cells(sheet: Sheet, encoded: Any, target: Target) -> Matches:
    """Finds each row by the strongest evidence that its id and its `encoded` cells give."""
    rows, inputs = target.problem.target, target.problem.inputs
    by_id = _by_id(sheet.ids, target)
    has_id = np.array([bool(own) for own in by_id])
    numbers = np.full(len(by_id), ELSEWHERE)

    def find_the_rest(among: np.ndarray) -> None:
        if (lost := np.flatnonzero(numbers == ELSEWHERE)).size:
            numbers[lost] = find(encoded[lost], rows, np.setdiff1d(among, numbers))

    # First, an id with the very cells. Of several rows with one id, one that was asked for wins.
    pairs = [(at, number) for at, own in enumerate(by_id) for number in own]
    pairs.sort(key=lambda pair: pair[1] in target.asked)
    ours, theirs = np.array(pairs, int).reshape(-1, 2).T
    same = nearly = np.zeros(len(pairs), bool)
    if pairs:
        same = keys.row_keys(encoded[ours]) == keys.row_keys(rows[theirs])
    numbers[ours[same]] = theirs[same]

    by_id_alone = (numbers == ELSEWHERE) & has_id & _are_blank(sheet, inputs)
    for at in np.flatnonzero(by_id_alone).tolist():
        numbers[at] = _only_row(sheet, at, by_id[at], target, "its cells are empty")

    # Then the cells of a row that was asked for, since the ids may have been sorted apart.
    find_the_rest(np.array([*target.asked], int))
    # Then an id with nearly its cells, and last the cells of any row.
    if not (same.all() or target.renumbered):
        is_own_sheet = _were_asked(by_id, target)
        nearly = _nearly_agree(encoded[ours], rows[theirs], inputs, is_own_sheet=is_own_sheet)
    nearly = nearly & (numbers[ours] == ELSEWHERE) & ~np.isin(theirs, numbers)
    numbers[ours[nearly]] = theirs[nearly]
    find_the_rest(np.arange(rows.shape[0]))

    is_as_its_id = [number in own for number, own in zip(numbers, by_id, strict=True)]
    return Matches(numbers, by_id_alone, has_id & ~np.array(is_as_its_id))


def by_ids(sheet: Sheet, target: Target, fault: InputError) -> Matches:
    """For a sheet whose cells can't be encoded, because of `fault`. They are compared as text."""
    by_id = _by_id(sheet.ids, target)
    numbers = [_only_row(sheet, at, own, target, str(fault)) for at, own in enumerate(by_id)]
    for at in np.flatnonzero(_contradicted(sheet.cells, numbers, target))[:1]:
        raise InputError(
            f"{fault}. The id {sheet.ids[at]!r} can't stand in for the cells of "
            f"{sheet.places[at]}, since the target's row with that id has others"
        )
    every = np.ones(len(numbers), bool)
    return Matches(np.array(numbers), by_id_alone=every, overruled=~every)


def find(rows: Rows, target: Rows, among: np.ndarray) -> list[int]:
    """For each row, the first of the target rows `among` that has its values and is still free."""
    found = keys.locate(keys.row_keys(rows), keys.row_keys(target)[among])
    return np.append(among, ELSEWHERE)[found].tolist()


def are_unrelated(outputs: np.ndarray, truth: np.ndarray) -> bool:
    """Whether labels go with a model's outputs as other rows' labels would, and not as their own.

    The slope of the labels on the outputs is about 1 for the right rows, and 0 for any others.
    Both are (rows, columns). Few rows, or rows that the model can't tell apart, show neither.
    """
    outputs = outputs - outputs.mean(axis=0)
    truth = truth - truth.mean(axis=0)
    variation = np.sum(outputs**2)
    if len(truth) < 3 or not variation:
        return False
    slope = np.sum(outputs * truth) / variation
    # Its deviation over all orders of the labels.
    error = np.sqrt(np.sum((outputs.T @ outputs) * (truth.T @ truth)) / (len(truth) - 1))
    margin = _SIGNIFICANT * error / variation
    return bool(abs(slope) < margin < 1 - slope)


def _by_id(given: list[str], target: Target) -> list[list[int]]:
    """The target rows that have each id. A spreadsheet may have made 007 into 7."""
    if target.ids is None:
        count = target.problem.target.shape[0]
        numbers = (float(x) if is_number(x) else -1.0 for x in given)
        return [[int(x)] if x.is_integer() and 0 <= x < count else [] for x in numbers]
    exact: dict[str, list[int]] = collections.defaultdict(list)
    folded: dict[str, list[int]] = collections.defaultdict(list)
    for number, own in enumerate(target.ids.tolist()):
        exact[str(own).strip()].append(number)
    if any(x and x not in exact for x in given):
        for own, numbers_of_id in exact.items():
            folded[fold_value(own)] += numbers_of_id
    return [exact.get(x) or folded[fold_value(x)] if x else [] for x in given]


def _were_asked(by_id: list[list[int]], target: Target) -> bool:
    """Whether the ids are those of the run's own sheets, as no other file's would be."""
    asked = [any(number in target.asked for number in numbers) for numbers in by_id]
    return bool(np.mean(asked) >= _NEARLY_ALL)


def _only_row(sheet: Sheet, at: int, numbers: list[int], target: Target, fault: str) -> int:
    """The one target row, of the `numbers` with its id, that a row without readable cells is."""
    likely = [number for number in numbers if number in target.asked] or numbers
    if len(likely) == 1 and not target.renumbered:
        return likely[0]
    if target.renumbered:
        problem = "may mean another row, as the target's ids have changed since the run"
    elif likely:
        problem = "belongs to several rows"
    else:
        problem = "is not in the target"
    raise InputError(
        f"{sheet.places[at]}: the id {sheet.ids[at]!r} {problem}, and the row can't be read from "
        f"its cells: {fault}"
    )


def _are_blank(sheet: Sheet, inputs: Inputs) -> np.ndarray:
    """Which rows of a table have nothing in any column that the model reads."""
    if inputs.encoder.kind != "table" or not sheet.cells:
        return np.zeros(len(sheet.ids), bool)
    read = {*map(fold_name, inputs.column_names)}
    names = [name for name in sheet.cells[0] if fold_name(name) in read]
    return np.array([not any(row[name].strip() for name in names) for row in sheet.cells])


def _nearly_agree(ours: Any, theirs: Any, inputs: Inputs, *, is_own_sheet: bool) -> np.ndarray:
    """Whether each pair is one row, but for a few columns that a spreadsheet altered in most.

    On the run's own sheet, one more cell may have been typed over.
    """
    none = np.zeros(ours.shape[0], bool)
    if inputs.encoder.kind not in ("table", "matrix"):
        return none
    ours, theirs = sparse.csr_array(ours), sparse.csr_array(theirs)
    owners = inputs.owners
    columns = sparse.csr_array((np.ones(len(owners)), (np.arange(len(owners)), owners)))

    def differences(others: Any) -> Any:
        return ((abs(ours - others) - 1e-4 * abs(others)) > 0) @ columns > 0

    differs = differences(theirs)
    altered = differs.mean(axis=0) > _ALTERED
    used = np.count_nonzero((abs(theirs) @ columns).sum(axis=0))
    if 2 * altered.sum() >= used:
        return none
    counts = differs @ (~altered).astype(int)
    agrees = counts == 0
    if is_own_sheet and used > 1 and agrees.mean() > 0.5:
        return counts <= 1
    if is_own_sheet or not altered.any():
        return agrees
    # What is left must tell rows apart, which a few flags don't.
    by_chance = differences(theirs[np.roll(np.arange(len(none)), 1)]) @ ~altered == 0
    return agrees if by_chance.mean() < 1 - _NEARLY_ALL and agrees.mean() > 0.5 else none


def _contradicted(cells: list[Row], numbers: list[int], target: Target) -> np.ndarray:
    """Which rows' cells, as text, are not those of the target rows with these numbers."""
    theirs = target.cells(numbers)
    differs = _text_differences(cells, theirs)
    if not differs.size:
        return np.zeros(len(numbers), bool)
    altered = differs.mean(axis=0) > _ALTERED
    # An altered column is passed over only if the others agree far more often than by chance.
    by_chance = _text_differences(cells, [theirs[-1], *theirs[:-1]])[:, ~altered].any(axis=1)
    if altered.any() and by_chance.mean() - differs[:, ~altered].any(axis=1).mean() < 0.5:
        return differs.any(axis=1)
    # A row that was asked for may have been typed over, as with a note.
    allowed = np.where(np.isin(numbers, [*target.asked]), 0.5, 0)
    return differs[:, ~altered].mean(axis=1) > allowed


def _text_differences(ours: list[Row], theirs: list[Row]) -> np.ndarray:
    """(rows, columns that both have and the sheet fills): where the cells differ."""
    own_names = {fold_name(name): name for name in theirs[0]}
    columns = []
    for name in ours[0] if ours else ():
        cells = [row[name].strip() for row in ours]
        if any(cells) and (own := own_names.get(fold_name(name))):
            pairs = zip(cells, theirs, strict=True)
            columns.append([bool(cell) and _plain(cell) != _plain(row[own]) for cell, row in pairs])
    return np.transpose(columns)


def _plain(cell: str) -> str:
    return fold_value(cell.replace(",", "."))
