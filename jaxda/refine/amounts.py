"""What people meant by the amounts that they typed. The model's predictions show their scale."""

from collections.abc import Sequence

import numpy as np

from jaxda.errors import InputError
from jaxda.result import Notices, notice

#: −1, as in scikit-learn, and −9, −99 and so on.
_MARKS = (-1, *(1 - 10**digits for digits in range(1, 10)))
_FEW_NEGATIVE = 0.1
#: No shift moves nearly all the labels by this factor, and cents or percentages do.
_OTHER_UNIT = 30
_NEARLY_ALL = 0.8
#: A separator of thousands that is read as a decimal mark leaves labels this many times too small,
#: and on a log scale this many standard deviations under the others, which no long tail is.
_LOST_THOUSANDS = 200
_DEVIATIONS = 5
#: So many labels are a habit, and no accident.
_HABIT = 3


def meant(
    values: np.ndarray, intervals: np.ndarray, places: Sequence[str]
) -> tuple[np.ndarray, Notices]:
    """A mask of the labels that are meant as they are, with a warning for the others.

    Args:
        values: NaN or infinite where a label is no number. Those are left to the caller.
        intervals: (rows, 3) each row's prediction, and the ends of its interval.

    Raises:
        InputError: if they are plainly in another unit than the source's.
    """
    warnings = []
    marks = _marks(values, intervals[:, 0])
    for mark in np.unique(values[marks].round()):
        place = places[int(np.argmax(values.round() == mark))]
        warnings.append(notice("no_answer", place=place, label=int(mark)))

    rows = np.flatnonzero(np.isfinite(values) & (values != 0) & ~marks)
    strays = rows[_on_another_scale(values[rows], intervals[rows])]
    if len(strays) >= _HABIT:
        at = strays[0]
        raise InputError(
            f"{places[at]}: the label is read as {values[at]:g}, where about "
            f"{intervals[at, 0]:g} was expected, and {len(strays) - 1} more are as far off; "
            "write them in the source's unit, and without separators of thousands"
        )
    warnings += [notice("wild_label", place=places[at], label=float(values[at])) for at in strays]
    kept = ~marks
    kept[strays] = False
    return kept, tuple(warnings)


def _marks(values: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Which labels stand for none. They may be real where anything else is negative."""
    # The labels of `data.validation` have been through float32, on the source's scale.
    is_whole = np.isclose(values, values.round(), rtol=0, atol=1e-6 * np.abs(predictions).max())
    marks = is_whole & np.isin(values.round(), _MARKS)
    is_signed = np.any(values[~marks] < 0) or np.mean(predictions < 0) > _FEW_NEGATIVE
    return marks & (not is_signed)


def _on_another_scale(values: np.ndarray, intervals: np.ndarray) -> np.ndarray:
    """Of labels other than 0."""
    from scipy import stats

    sizes = np.abs(values)
    if not sizes.size:
        return np.zeros(0, bool)
    expected = np.abs(intervals[:, 0])
    # Where labels have either sign, a prediction may be near 0, but its interval is not.
    largest = np.abs(intervals).max(axis=1)
    for far in sizes * _OTHER_UNIT < expected, sizes > _OTHER_UNIT * largest:
        if far.sum() >= _HABIT and far.mean() >= _NEARLY_ALL:
            return far

    # Some rows may have been typed another way than the rest. Signed labels come near 0 anyway.
    small = (sizes * _LOST_THOUSANDS < expected) & (values.min() > 0)
    if small.all():
        return small
    others = np.log(sizes[~small])
    usual = np.median(others)
    deviation = stats.median_abs_deviation(others, scale="normal")
    return small & (np.log(sizes) < usual - _DEVIATIONS * deviation)
