"""Which columns changed between two files, how, and what a person can do about it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from jaxda.data.tables.cells import quoted
from jaxda.data.tables.checks import unit_change
from jaxda.problem.summary import BLANK, Summary

#: The chance of naming any column, between two samples of one population.
_FALSE_ALARMS = 0.01
_NOTICED = 0.1
_NOTICED_PRESENCE = 0.02
#: A column that has lost this much of what it held is broken, and has not merely drifted.
_BROKEN = 0.3

Kind = Literal[
    "missing",
    "filled",
    "constant",
    "sentinel",
    "unit",
    "respelled",
    "new_categories",
    "categories",
    "offset",
    "scale",
    "shape",
    "frequency",
    "words",
    "appearance",
]
Names = tuple[str, str]  # what the advice calls the two files


class Shift(NamedTuple):
    """`size` is the share of rows that would have to change to undo it, from 0 to 1.

    `importance` is the column's share of all that the model relies on.
    """

    column: str
    kind: Kind
    size: float
    importance: float
    advice: str

    @property
    def is_fault(self) -> bool:
        """Whether it looks like a mistake in how the file was made, which is better mended."""
        if self.kind in ("missing", "constant"):
            return self.size >= _BROKEN
        return self.kind in ("unit", "respelled", "sentinel")

    @property
    def harm(self) -> float:
        return self.size * self.importance


class _Change(NamedTuple):
    kind: Kind
    size: float
    advice: str


def compare(
    before: Summary,
    after: Summary,
    importance: Mapping[str, float] | np.ndarray,
    names: Names,
    timelike: Collection[str] = (),
) -> list[Shift]:
    """The faults, and then the rest, each with the most harmful first.

    Args:
        importance: by name for a table, and by position for a matrix.
        timelike: columns whose values are meant to move on.
    """
    changes = _by_presence if before.by_presence else _by_values
    shifts = [
        Shift(str(column), kind, float(size), float(importance[column]), advice)  # type: ignore
        for column, (kind, size, advice) in changes(before, after, names, timelike)
    ]
    return sorted(shifts, key=lambda x: (x.is_fault, x.harm, x.size), reverse=True)


def of_images(before: Summary, after: Summary, examples: Sequence[object]) -> list[Shift]:
    """A network's features mean nothing to a person, so the least typical images stand for them."""
    sizes = np.array(list(map(_distance, before.quantiles, after.quantiles)))
    moved = sizes > max(_noise(before.rows, after.rows, len(sizes)), _NOTICED)
    if moved.mean() < 0.05:
        return []
    advice = (
        f"The images look different: {moved.mean():.0%} of the network's features have moved. "
        f"Look for another camera, background or size, first in {quoted(list(examples), 5)}."
    )
    return [Shift("images", "appearance", float(sizes.mean()), 1.0, advice)]


def _by_values(
    before: Summary, after: Summary, names: Names, timelike: Collection[str]
) -> Iterator[tuple[str | int, _Change]]:
    tests = len(before.missing) + len(before.categories) + len(before.words)
    noise = _noise(before.rows, after.rows, tests)
    columns: Sequence[str | int] = before.numbers or range(len(before.missing))
    for at, column in enumerate(columns):
        gaps = before.missing[at], after.missing[at]
        found = [_missing(*gaps, noise, names)]
        if max(gaps) < 1 and column not in timelike:
            present = before.rows * (1 - gaps[0]), after.rows * (1 - gaps[1])
            values = before.quantiles[at], after.quantiles[at]
            found.append(_numbers(*values, _noise(*present, tests), 1 - max(gaps), names))
        if change := max(filter(None, found), key=lambda x: x.size, default=None):
            yield column, change
    for column, shares in before.categories.items():
        if change := _categories(shares, after.categories[column], before, after, tests, names):
            yield column, change
    for column, shares in before.words.items():
        gaps = shares[BLANK], after.words[column][BLANK]
        if change := _missing(*gaps, noise, names) or _words(column, before, after, names):
            yield column, change


def _words(column: str, before: Summary, after: Summary, names: Names) -> _Change | None:
    words = np.array([*before.words[column]])
    old, new = (np.array([*each.words[column].values()]) for each in (before, after))
    moved = _moved_presence(old, new, before.rows, after.rows)
    if not moved.size:
        return None
    ranked = moved[np.argsort((new - old)[moved] / np.sqrt((new + old)[moved]))]
    rose = (new > old)[ranked]
    sides = {"more": words[ranked[rose]][::-1], "less": words[ranked[~rose]]}
    found = [f"{side} of {quoted(own[:5].tolist())}" for side, own in sides.items() if own.size]
    advice = (
        f"Beside {names[0]}, {names[1]} has {', and '.join(found)}. If it is about other things, "
        "label some rows; if it was cleaned differently, clean both alike."
    )
    return _Change("words", np.abs(new - old)[moved].sum() / (new + old).sum(), advice)


def _moved_presence(old: np.ndarray, new: np.ndarray, rows: int, others: int) -> np.ndarray:
    """The features whose shares of the rows differ."""
    pooled = (rows * old + others * new) / (rows + others)
    # The bound is for a coin's variance of 1/4, and is doubled for the skew of rare features.
    noise = _noise(rows, others, len(old)) * np.sqrt(8 * pooled * (1 - pooled))
    return np.flatnonzero(np.abs(new - old) > np.maximum(noise, _NOTICED_PRESENCE))


def _by_presence(
    before: Summary, after: Summary, names: Names, timelike: Collection[str]
) -> Iterator[tuple[int, _Change]]:
    """The size is relative here, since a word that is in a tenth of the rows is a common one."""
    old, new = 1 - before.missing, 1 - after.missing
    for at in _moved_presence(old, new, before.rows, after.rows):
        advice = (
            f"It is in {old[at]:.0%} of the rows in {names[0]} and {new[at]:.0%} in {names[1]}. "
            "Check that the features of both were made in the same way."
        )
        yield int(at), _Change("frequency", abs(new[at] - old[at]) / max(old[at], new[at]), advice)


def _missing(old: float, new: float, noise: float, names: Names) -> _Change | None:
    if abs(new - old) <= max(noise, _NOTICED):
        return None
    fact = f"It is missing in {old:.0%} of the rows in {names[0]} and {new:.0%} in {names[1]}."
    if new < old:
        return _Change("filled", old - new, f"{fact} Labelled rows would show how to use it.")
    advice = f"{fact} Restore the values, or add the column to data.ignore."
    return _Change("missing", new - old, advice)


def _numbers(
    old: np.ndarray, new: np.ndarray, noise: float, present: float, names: Names
) -> _Change | None:
    """From the two files' quantiles. `present` is the share of rows that have a value."""
    if sentinel := _sentinel(old, new, present, names):
        return sentinel
    if (distance := _distance(old, new)) <= max(noise, _NOTICED):
        return None
    size, (first, second) = distance * present, names
    values, counts = np.unique(new, return_counts=True)
    usual, share = values[counts.argmax()], counts.max() / len(new)
    if share > 0.9 and share - np.mean(old == usual) > _NOTICED:
        return _constant(f"{usual:.4g}", share * present, size, names)
    if change := unit_change(old, new, names):
        advice = f"Its unit may have changed: {change}. If so, convert one file."
        return _Change("unit", size, advice)

    spreads = _spread(old), _spread(new)
    centred = old - np.median(old), new - np.median(new)
    if min(spreads) > 0 and not 2 / 3 < (ratio := spreads[1] / spreads[0]) < 3 / 2:
        advice = (
            f"It varies {ratio:.2g} times as much in {second} as in {first}. "
            "Check for another instrument, unit or rounding."
        )
        return _Change("scale", size, advice)
    if _distance(*centred) < distance * 2 / 3:
        advice = (
            f"It is typically {np.median(old):.4g} in {first} and {np.median(new):.4g} in "
            f"{second}. If that is a matter of calibration, correct it; if it is real, label rows."
        )
        return _Change("offset", size, advice)
    advice = (
        f"Its mean is {old.mean():.4g} in {first} and {new.mean():.4g} in {second}, and its "
        "values are spread differently. Check for a cap, a default value or another population."
    )
    return _Change("shape", size, advice)


def _sentinel(old: np.ndarray, new: np.ndarray, present: float, names: Names) -> _Change | None:
    """One value far beyond all the others, such as −9999, in some of the rows."""
    for value in (new[0], new[-1]):
        others, share = np.r_[old, new[new != value]], np.mean(new == value)
        beyond = max(others.min() - value, value - others.max())
        if 0.03 <= share <= 0.9 and beyond > 3 * np.ptp(others) > 0:
            advice = (
                f"It is {value:.6g} in {share * present:.0%} of the rows in {names[1]}, far from "
                "all its other values. If that stands for a missing one, leave those cells empty."
            )
            return _Change("sentinel", share * present, advice)
    return None


def _categories(
    old: dict[str, float],
    new: dict[str, float],
    before: Summary,
    after: Summary,
    tests: int,
    names: Names,
) -> _Change | None:
    every = [*{**old, **new}]
    a, b = (np.array([shares.get(x, 0.0) for x in every]) for shares in (old, new))
    # With many rare categories, two samples of one population are already far apart.
    by_chance = np.sqrt((a + b) / 2 * (1 / before.rows + 1 / after.rows)).sum() * 0.4
    size, noise = np.abs(a - b).sum() / 2, _noise(before.rows, after.rows, tests)
    if size <= max(min(by_chance + noise, 0.99), _NOTICED):
        return None
    gaps = old.get(BLANK, 0.0), new.get(BLANK, 0.0)
    if (missing := _missing(*gaps, noise, names)) and missing.size > size / 2:
        return missing
    arrived = [x for x in new if x not in old and x != BLANK]
    left = [x for x in old if x not in new and x != BLANK]
    gained, lost = sum(new[x] for x in arrived), sum(old[x] for x in left)
    commonest = next(iter(new))
    if new[commonest] > 0.98:
        return _constant(repr(commonest), new[commonest], size, names)
    if gained > size / 2 and lost > gained / 2 and len(arrived) <= len(left) + 1:
        advice = (
            f"It has {quoted(left, 3)} in {names[0]}, and {quoted(arrived, 3)} in {names[1]}. "
            "If they mean the same, spell them alike in both."
        )
        return _Change("respelled", size, advice)
    if gained > size / 2:
        advice = (
            f"{gained:.0%} of the rows in {names[1]} have new categories: {quoted(arrived, 3)}. "
            "Map them to known ones, or label some of those rows."
        )
        return _Change("new_categories", size, advice)
    most = int(np.abs(a - b).argmax())
    advice = (
        f"{every[most]!r} is {a[most]:.0%} of {names[0]} and {b[most]:.0%} of {names[1]}. "
        "If the rows were meant to be chosen alike, check how they were; if not, label some."
    )
    return _Change("categories", size, advice)


def _constant(value: str, share: float, size: float, names: Names) -> _Change:
    advice = (
        f"It is {value} in {share:.0%} of the rows in {names[1]}. If that stands for a value that "
        "was not recorded, restore it, or add the column to data.ignore."
    )
    return _Change("constant", size, advice)


def _distance(old: np.ndarray, new: np.ndarray) -> float:
    """Kolmogorov and Smirnov's, between two sorted samples of one size."""
    points = np.r_[old, new]
    below = np.searchsorted(old, points, "right") - np.searchsorted(new, points, "right")
    return float(np.abs(below).max() / len(old))


def _noise(rows: float, others: float, tests: int) -> float:
    """The distance that none of so many columns is likely to reach by chance."""
    return float(np.sqrt(np.log(2 * tests / _FALSE_ALARMS) / 2 * (1 / rows + 1 / others)))


def _spread(quantiles: np.ndarray) -> float:
    return float(quantiles[90] - quantiles[9])
