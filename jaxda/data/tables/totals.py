"""Knowing a row of totals or averages by its values, whatever it is called."""

import dataclasses
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

_TOP, _BOTTOM = 1, 6  # the rows in which such a row is sought
_CHANCE = 1e-5  # that an example would fit as well


class _Sums(NamedTuple):
    """Of the numbers in some rows: one of each, or one for each column."""

    number: np.ndarray
    total: np.ndarray
    squares: np.ndarray
    least: np.ndarray
    most: np.ndarray

    def plus(self, rows: np.ndarray) -> "_Sums":
        missing = np.isnan(rows)
        filled = np.where(missing, 0, rows)
        return _Sums(
            self.number + len(rows) - missing.sum(axis=0),
            self.total + filled.sum(axis=0),
            self.squares + (filled * filled).sum(axis=0),
            np.fmin(self.least, np.fmin.reduce(rows, initial=np.inf)),
            np.fmax(self.most, np.fmax.reduce(rows, initial=-np.inf)),
        )


def edges(rows: np.ndarray) -> np.ndarray:
    """The first row and the last few."""
    return np.concatenate([rows[:_TOP], rows[_TOP:][-_BOTTOM:]])


@dataclasses.dataclass(frozen=True)
class Tally:
    """A column so far: the numbers in its `edges`, and sums of those between them."""

    outer: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0))
    inner: _Sums = _Sums(*np.array([0, 0, 0, np.inf, -np.inf]))  # noqa: RUF009

    def plus(self, numbers: np.ndarray) -> "Tally":
        rows = np.concatenate([self.outer, numbers])
        with np.errstate(all="ignore"):
            return Tally(edges(rows), self.inner.plus(rows[_TOP:-_BOTTOM]))


def summary_rows(tallies: Sequence[Tally], is_marked: Callable[[int], bool]) -> list[int]:
    """The positions, among the `edges`, of rows that only summarise the others.

    Means alone prove nothing, since they fill an example's gaps too. `is_marked` says whether
    something else sets the row at a position apart.
    """
    if not tallies:
        return []
    outer = np.column_stack([tally.outer for tally in tallies])
    inner = _Sums(*np.array([tally.inner for tally in tallies]).T)
    count = len(outer)
    with np.errstate(all="ignore"):
        for bottom, top in itertools.product(range(count), range(_TOP + 1)):
            others = inner.plus(outer[top : count - bottom])
            block = [*range(top), *range(count - bottom, count)]
            sure = [at for at in block if _sums_or_averages(outer[at], others)]
            if not sure:
                continue
            found = [at for at in block if at in sure or _describes(outer[at], others)]
            # One row that is not understood, such as the medians, may follow.
            if not set(block[: top + 1]) <= set(found) or len(found) < 0.6 * len(block):
                continue
            if len(found) > len(sure) + 1 or any(_holds_a_sum(outer[at], others) for at in sure):
                return found
            if marked := [at for at in found if is_marked(at)]:
                return marked
    return []


def last_digit(row: np.ndarray) -> np.ndarray:
    """The size of each number's last digit: 0.01 for 3.25."""
    scales = 10.0 ** np.arange(12).reshape(-1, *[1] * np.ndim(row))
    places = np.sum(np.rint(row * scales) / scales != row, axis=0)
    return np.maximum(10.0**-places, 1e-6 * np.abs(row))


def _deviation(rows: _Sums) -> np.ndarray:
    variance = (rows.squares - rows.total**2 / rows.number) / (rows.number - 1)
    reach = rows.most - rows.least
    return np.clip(np.sqrt(np.abs(variance)), reach / np.sqrt(2 * rows.number), reach)


def _sums_or_averages(row: np.ndarray, others: _Sums) -> bool:
    """Whether most of the row's numbers are sums or means, too closely to be so by chance."""
    mean, deviation, digit = others.total / others.number, _deviation(others), last_digit(row)
    # The numbers that were added up may have been rounded since.
    rounded = np.where(digit < deviation / 20, np.sqrt(others.number), 0)
    is_sum = np.abs(row - others.total) <= digit * (0.501 + rounded)
    is_mean = np.abs(row - mean) <= digit * (0.501 + (rounded > 0))
    # Examples are often at an end of the range, or at the very centre of a designed experiment.
    is_mean &= np.abs(2 * mean - others.least - others.most) > 1e-9 * deviation
    usable = np.isfinite(row) & (others.least < others.most) & (others.number > 2)
    fits = usable & (is_sum | is_mean) & (row != others.least) & (row != others.most)
    from_sum, from_mean = np.abs(row - others.total), np.abs(row - mean)
    nearest = np.fmin(from_sum, from_mean)
    error = np.fmax(digit, nearest)
    distance = from_mean / deviation
    chances = np.minimum(1, error / deviation / (1 + distance) ** 3)
    return bool(2 * fits.sum() >= usable.sum() and chances[fits].prod() < _CHANCE)


def _holds_a_sum(row: np.ndarray, others: _Sums) -> bool:
    """Of a row that sums or averages. In a centred column, the sum is the mean."""
    from_sum = np.abs(row - others.total)
    from_mean = np.abs(row - others.total / others.number)
    return bool(((from_mean > _deviation(others)) & (from_sum < from_mean / 20)).any())


def _describes(row: np.ndarray, others: _Sums) -> bool:
    """Whether it holds every column's minimum, maximum, count or deviation."""
    filled = np.isfinite(row)
    digit = np.minimum(last_digit(row), _deviation(others) / 20)
    statistics = others.least, others.most, others.number, _deviation(others)
    return bool(filled.any()) and any((np.abs(row - s) <= digit)[filled].all() for s in statistics)
