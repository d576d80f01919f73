"""How a model is likely to do on a later file, and whether it should be adapted again."""

from collections.abc import Sequence

import numpy as np

from jaxda.assess.estimate import Estimate, measure
from jaxda.assess.shifts import Shift
from jaxda.data.tables.cells import quoted
from jaxda.problem.reference import Standing

#: Of the sum over the columns of size × importance.
_HARMFUL = 0.05
_MORE_UNFAMILIAR, _LESS_SURE = 0.05, 0.05


def estimate(
    before: Standing, now: Standing, shifts: Sequence[Shift], classes: int
) -> Estimate | None:
    """The run's estimate, moved as the model's confidence has, and by what has changed.

    A model is often surer of rows that have moved, so a rise counts only where little has.
    """
    if before.estimate is None:
        return None
    value, low, high = before.estimate
    harm, change = sum(shift.harm for shift in shifts), now.confidence - before.confidence
    if classes == 1:  # a quantity's error, of which the model's output says nothing
        return Estimate(value * (1 + harm), low * (1 - harm / 2), high * (1 + 4 * harm))
    change = min(change, change * max(1 - harm / _HARMFUL, 0))
    change -= max(now.overlooked - before.overlooked, 0) + harm * max(value - 1 / classes, 0) / 2
    moved = np.clip([value + change, low + change - harm / 2, high + change + harm / 2], 0, 1)
    return Estimate(*moved.tolist())


def reasons(before: Standing, now: Standing, shifts: Sequence[Shift], rows: int) -> list[str]:
    """Why to adapt again, if there is cause, whatever any labels show."""
    found, noise = [], 1 / np.sqrt(rows)
    if faults := [shift.column for shift in shifts if shift.is_fault]:
        found.append(f"Column {quoted(faults, 3)} seems to be broken; mend the file first.")
    if sum(shift.harm for shift in shifts if not shift.is_fault) >= _HARMFUL:
        moved = [shift.column for shift in shifts if not shift.is_fault]
        found.append(f"What the model relies on has moved: {quoted(moved, 3)}.")
    if now.unfamiliar > before.unfamiliar + _MORE_UNFAMILIAR + noise:
        found.append(
            f"About {now.unfamiliar:.0%} of the rows are unlike any known class, where "
            f"{before.unfamiliar:.0%} were."
        )
    if now.confidence < before.confidence - _LESS_SURE - noise / 2:
        found.append(
            f"The model is {now.confidence:.0%} sure of its answers, where it was "
            f"{before.confidence:.0%}."
        )
    return found


def of_accuracy(before: Standing, right: np.ndarray) -> list[str]:
    """A reason to adapt again, if labelled rows give one."""
    if measure(int(right.sum()), len(right)).high >= (before.worst or 0):
        return []
    return [
        f"On {len(right):,} labelled rows the model is {right.mean():.0%} right, where at least "
        f"{before.worst:.0%} was expected."
    ]


def of_errors(before: Standing, errors: np.ndarray) -> list[str]:
    if errors.mean() * (1 - 1.5 / np.sqrt(len(errors))) <= (before.worst or np.inf):
        return []
    return [
        f"On {len(errors):,} labelled rows the mean error is {errors.mean():.3g}, where at most "
        f"{before.worst:.3g} was expected."
    ]
