"""Which columns changed between two files, which of them look broken, and how much that matters."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from jaxda.data.dataset import Rows
from jaxda.data.tables.columns import Scaled
from jaxda.data.tables.encoder import TableEncoder
from jaxda.monitor import columns
from jaxda.monitor.calendars import calendar_columns
from jaxda.monitor.columns import Change
from jaxda.monitor.novelty import Novelty
from jaxda.monitor.reference import Reference
from jaxda.monitor.relations import Relations
from jaxda.monitor.summary import BLANK, Summary
from jaxda.problem.inputs import Inputs
from jaxda.result import Shift, notice

#: With fewer rows in either file, nothing is compared.
_FEWEST_ROWS = 10
#: A jump has at least this size, and this share of its values outside all that was known.
_JUMP, _JUMP_OUTSIDE = 0.55, 0.1
#: A column was steady if the source and the target were no further apart than this.
_STEADY = 0.2
_WITHIN = 0.1


def compare(
    before: Summary,
    after: Summary,
    inputs: Inputs,
    importance: np.ndarray,
    *,
    known: Sequence[Summary] = (),
    expected: Collection[str] = (),
    examples: Sequence[Any] = (),
) -> tuple[Shift, ...]:
    """Each column alone: the faults, and then the rest, each with the most harmful first.

    Args:
        importance: each column's, in the order of `inputs.owners`.
        known: other files whose values the model has met.
        expected: columns that are bound to differ, besides those of the calendar.
        examples: the ids of the later file's least typical rows, which stand for images.
    """
    if min(before.rows, after.rows) < _FEWEST_ROWS:
        return ()
    if inputs.encoder.kind not in ("table", "matrix"):
        change = columns.appearance(before, after, examples)
        return (_shift("images", change, 1.0, change.size),) if change else ()
    files = before, *known
    weights = _weights(inputs, importance)
    expected = {*expected, *_bound_to_move(inputs, files, after)}
    return _ranked(
        _shift(column, change, weights[column], _outside(column, change, files, after))
        for column, change in columns.changes(before, after, expected)
        if column in weights
    )


def since_source(
    reference: Reference, target: Rows, inputs: Inputs, examples: Sequence[Any] = ()
) -> tuple[Shift, ...]:
    """How a run's target differs from its source. Without one there is nothing to find."""
    source, summary, relations = reference.source, reference.target, reference.relations
    if source is None:
        return ()
    found = compare(source, summary, inputs, reference.importance, examples=examples)
    if relations is None or len(relations.rows) < 2:
        return found
    left_out = _bound_to_move(inputs, [source], summary)
    relations = relations.of_the_first()
    return _with_relations(found, relations, target, inputs, reference.importance, left_out)


def since_target(
    reference: Reference,
    summary: Summary,
    rows: Rows,
    inputs: Inputs,
    *,
    cut_by: Collection[str] = (),
    examples: Sequence[Any] = (),
) -> tuple[Shift, ...]:
    """How a later period differs from a run's target. What the source had too is no fault."""
    target, *known = reference.known
    importance = reference.importance
    expected = expected_columns(reference, summary, inputs, cut_by)
    found = compare(
        target, summary, inputs, importance, known=known, expected=expected, examples=examples
    )
    if known and any(shift.is_fault for shift in found):
        from_source = compare(known[0], summary, inputs, importance, expected=expected)
        broken = {shift.column for shift in from_source if shift.is_fault}
        found = _ranked(x if x.column in broken else _excused(x) for x in found)
    found = _with_jump(found, reference, inputs)
    if reference.relations is None:
        return found
    return _with_relations(found, reference.relations, rows, inputs, importance, expected)


def faults_of_target(reference: Reference, inputs: Inputs) -> tuple[Shift, ...]:
    """The columns that were broken in the run's target already, where no later change shows it."""
    if reference.source is None:
        return ()
    found = compare(reference.source, reference.target, inputs, reference.importance)
    return tuple(shift for shift in found if shift.is_fault)


def expected_columns(
    reference: Reference, summary: Summary, inputs: Inputs, cut_by: Collection[str]
) -> set[str]:
    """Those that tell the periods apart: of the calendar, or with one value for each file."""
    source, target = reference.source, reference.target
    found = {*cut_by, *_bound_to_move(inputs, [target, source] if source else [target], summary)}
    if source is None or target.rows < _FEWEST_ROWS:
        return found
    in_source, then, now = (each.constants() for each in (source, target, summary))
    stamps = then.keys() & now.keys() - in_source.keys()
    return found | {name for name in stamps if then[name] != now[name]}


def least_typical(rows: np.ndarray, novelty: Novelty | None, ids: np.ndarray | None) -> list[Any]:
    """The ids of five of these rows: the most novel, or else the first."""
    if novelty:
        rows = novelty.rows[np.argsort(-novelty.scores)]
    return (rows[:5] if ids is None else ids[rows[:5]]).tolist()


def _ranked(shifts: Iterable[Shift]) -> tuple[Shift, ...]:
    return tuple(sorted(shifts, key=lambda x: (x.is_fault, x.harm, x.size), reverse=True))


def _shift(column: str | int, change: Change, importance: float, outside: float) -> Shift:
    kind, size, advice, distributions = change
    return Shift(str(column), kind, float(size), importance, advice, float(outside), distributions)


def _weights(inputs: Inputs, importance: np.ndarray) -> dict[Any, float]:
    """By a table's names, or a matrix's positions."""
    if isinstance(inputs.encoder, TableEncoder):
        return dict(zip(inputs.column_names, importance.tolist(), strict=True))
    # The last columns may be the user's model's output, which only follows the others.
    return dict(enumerate(importance[: len(importance) - inputs.score_features].tolist()))


def _bound_to_move(inputs: Inputs, known: Sequence[Summary], later: Summary) -> set[str]:
    """Dates, counters, and the calendar's other columns."""
    if not isinstance(inputs.encoder, TableEncoder):
        return set()
    scaled = (column for column in inputs.encoder.columns if isinstance(column, Scaled))
    growing = {column.name for column in scaled if column.kind == "date" or column.bounds}
    return growing | calendar_columns(known, later)


def _outside(column: str | int, change: Change, known: Sequence[Summary], after: Summary) -> float:
    """The share of the rows whose value is beyond those of the `known` files."""
    if change.kind in ("missing", "filled"):
        return 0.0
    if change.kind in ("words", "frequency"):  # no one word shows that a row is of a new sort
        return change.size
    if isinstance(column, str) and column in after.categories:
        met = {BLANK}.union(*(each.categories[column] for each in known))
        return sum(share for name, share in after.categories[column].items() if name not in met)
    at = after.position(column)
    old = np.concatenate([each.quantiles[at] for each in known])
    new = after.quantiles[at]
    return np.mean((new < np.nanmin(old)) | (new > np.nanmax(old))) * (1 - after.missing[at])


def _excused(shift: Shift) -> Shift:
    """A fault against the target alone, within what the source had, is a season's doing."""
    if not shift.is_fault or shift.outside >= _WITHIN:
        return shift
    return dataclasses.replace(shift, kind="recurring", advice=notice("recurring", size=shift.size))


def _with_jump(found: Sequence[Shift], reference: Reference, inputs: Inputs) -> tuple[Shift, ...]:
    """One column has moved far, and alone. A population or a season moves several."""
    moved = (shift for shift in found if shift.kind in ("offset", "scale"))
    far = [shift for shift in moved if shift.size >= _JUMP and shift.outside >= _JUMP_OUTSIDE]
    jumps = [shift for shift in far if _is_alone(shift, found, reference, inputs)]
    return _ranked(dataclasses.replace(x, kind="jump") if x in jumps else x for x in found)


def _is_alone(shift: Shift, found: Sequence[Shift], reference: Reference, inputs: Inputs) -> bool:
    """The columns that it goes with have stayed; or all have, and it used to be steady."""
    if any(other.size > shift.size for other in found):
        return False
    along = {x.column for x in found if x.size > shift.size / 2 and x is not shift}
    names = _names(inputs, reference.importance)
    relations, source, target = reference.relations, reference.source, reference.target
    if relations and (partners := relations.partners(names.index(shift.column))):
        return not along & {names[at] for at in partners}
    if along or source is None:
        return False
    at = target.position(shift.column)
    return columns.distance(source.quantiles[at], target.quantiles[at]) < _STEADY


def _names(inputs: Inputs, importance: np.ndarray) -> list[str]:
    if isinstance(inputs.encoder, TableEncoder):
        return inputs.column_names
    return [*map(str, range(len(importance)))]


def _with_relations(
    found: Sequence[Shift],
    relations: Relations,
    rows: Rows,
    inputs: Inputs,
    importance: np.ndarray,
    left_out: Collection[str],
) -> tuple[Shift, ...]:
    """A column is listed once: as out of step, or else by its own values, or else by a relation."""
    names = _names(inputs, importance)
    weights = dict(zip(names, importance.tolist(), strict=True))
    by_name = {shift.column: shift for shift in found}
    spoiled = {x.column for x in found if x.is_fault or x.kind in ("missing", "constant")}
    moved = {shift.column: shift.size for shift in found}
    for name, change in relations.changes(rows, names, moved=moved, left_out={*left_out, *spoiled}):
        if change.kind == "out_of_step" or name not in by_name:
            by_name[name] = _shift(name, change, weights[name], 0.0)
    return _ranked(by_name.values())
