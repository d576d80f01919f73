"""Which columns changed between two files, and how."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxda.data.tables.checks import unit_change
from jaxda.data.tables.columns import Scaled
from jaxda.data.tables.encoder import TableEncoder
from jaxda.monitor.novelty import Novelty
from jaxda.monitor.reference import Reference
from jaxda.monitor.summary import BLANK, Summary
from jaxda.problem.inputs import Inputs
from jaxda.result import Notice, Shift, ShiftKind, notice

#: The chance of naming any column, between two samples of one population.
_FALSE_ALARMS = 0.01
_NOTICED = 0.1
_NOTICED_PRESENCE = 0.02


class _Change(NamedTuple):
    kind: ShiftKind
    size: float
    advice: Notice


def compare(
    before: Summary,
    after: Summary,
    inputs: Inputs,
    importance: np.ndarray,
    examples: Sequence[Any] = (),
) -> tuple[Shift, ...]:
    """The faults, and then the rest, each with the most harmful first.

    Args:
        importance: each column's, in the order of `inputs.owners`.
        examples: the ids of the later file's least typical rows, which stand for images.
    """
    if inputs.encoder.kind not in ("table", "matrix"):
        return _appearance(before, after, examples)
    weights: dict[Any, float]
    timelike = []
    if isinstance(inputs.encoder, TableEncoder):
        weights = dict(zip(inputs.column_names, importance.tolist(), strict=True))
        timelike = [column.name for column in inputs.encoder.columns if _is_timelike(column)]
    else:
        # The last columns may be the user's model's output, which only follows the others.
        weights = dict(enumerate(importance[: len(importance) - inputs.score_features].tolist()))
    changes = (
        _by_presence(before, after) if before.by_presence else _by_values(before, after, timelike)
    )
    shifts = [
        Shift(str(column), kind, float(size), weights[column], advice)
        for column, (kind, size, advice) in changes
        if column in weights
    ]
    return tuple(sorted(shifts, key=lambda x: (x.is_fault, x.harm, x.size), reverse=True))


def since_source(
    reference: Reference, summary: Summary, inputs: Inputs, examples: Sequence[Any] = ()
) -> tuple[Shift, ...]:
    """`compare`, with the source first. Without one there is nothing to find."""
    if reference.source is None:
        return ()
    return compare(reference.source, summary, inputs, reference.importance, examples)


def least_typical(rows: np.ndarray, novelty: Novelty | None, ids: np.ndarray | None) -> list[Any]:
    """The ids of five of these rows: the most novel, or else the first."""
    if novelty:
        rows = novelty.rows[np.argsort(-novelty.scores)]
    return (rows[:5] if ids is None else ids[rows[:5]]).tolist()


def _is_timelike(column: object) -> bool:
    """Whether its values are bound to grow from one file to the next, as dates do."""
    return isinstance(column, Scaled) and (column.kind == "date" or column.bounds is not None)


def _appearance(before: Summary, after: Summary, examples: Sequence[Any]) -> tuple[Shift, ...]:
    """A network's features mean nothing to a person, so they are reported as one column."""
    sizes = np.array(list(map(_distance, before.quantiles, after.quantiles)))
    moved = sizes > max(_noise(before.rows, after.rows, len(sizes)), _NOTICED)
    if moved.mean() < 0.05:
        return ()
    advice = notice("appearance", share=float(moved.mean()), examples=list(examples))
    return (Shift("images", "appearance", float(sizes.mean()), 1.0, advice),)


def _by_values(
    before: Summary, after: Summary, timelike: Collection[str]
) -> Iterator[tuple[str | int, _Change]]:
    tests = len(before.missing) + len(before.categories) + len(before.words)
    noise = _noise(before.rows, after.rows, tests)
    columns: Sequence[str | int] = before.numbers or range(len(before.missing))
    for at, column in enumerate(columns):
        gaps = float(before.missing[at]), float(after.missing[at])
        found = [_missing(*gaps, noise)]
        if max(gaps) < 1 and column not in timelike:
            own_noise = _noise(before.rows * (1 - gaps[0]), after.rows * (1 - gaps[1]), tests)
            values = before.quantiles[at], after.quantiles[at]
            found.append(_numbers(*values, noise=own_noise, present=1 - max(gaps)))
        if change := max(filter(None, found), key=lambda x: x.size, default=None):
            yield column, change
    for column in before.categories:
        if change := _categories(column, before, after, noise):
            yield column, change
    for column, shares in before.words.items():
        gaps = shares[BLANK], after.words[column][BLANK]
        if change := _missing(*gaps, noise) or _words(column, before, after):
            yield column, change


def _by_presence(before: Summary, after: Summary) -> Iterator[tuple[int, _Change]]:
    """The size is relative here, since a word that is in a tenth of the rows is a common one."""
    old, new = 1 - before.missing, 1 - after.missing
    for at in _moved_presence(old, new, before.rows, after.rows).tolist():
        size = abs(new[at] - old[at]) / max(old[at], new[at])
        advice = notice("frequency", old=float(old[at]), new=float(new[at]))
        yield at, _Change("frequency", size, advice)


def _words(column: str, before: Summary, after: Summary) -> _Change | None:
    words = np.array([*before.words[column]])
    old = np.array([*before.words[column].values()])
    new = np.array([*after.words[column].values()])
    moved = _moved_presence(old, new, before.rows, after.rows)
    if not moved.size:
        return None
    ranked = moved[np.argsort((new - old)[moved] / np.sqrt((new + old)[moved]))]
    rose = (new > old)[ranked]
    more = words[ranked[rose]][::-1][:5].tolist()
    less = words[ranked[~rose]][:5].tolist()
    size = np.abs(new - old)[moved].sum() / (new + old).sum()
    if more and less:
        return _Change("words", size, notice("other_words", more=more, less=less))
    if more:
        return _Change("words", size, notice("more_words", more=more))
    return _Change("words", size, notice("fewer_words", less=less))


def _moved_presence(old: np.ndarray, new: np.ndarray, rows: int, others: int) -> np.ndarray:
    """The features whose shares of the rows differ."""
    pooled = (rows * old + others * new) / (rows + others)
    # The bound is for a coin's variance of 1/4, and is doubled for the skew of rare features.
    noise = _noise(rows, others, len(old)) * np.sqrt(8 * pooled * (1 - pooled))
    return np.flatnonzero(np.abs(new - old) > np.maximum(noise, _NOTICED_PRESENCE))


def _missing(old: float, new: float, noise: float) -> _Change | None:
    if abs(new - old) <= max(noise, _NOTICED):
        return None
    if new < old:
        return _Change("filled", old - new, notice("filled", old=old, new=new))
    return _Change("missing", new - old, notice("missing", old=old, new=new))


def _numbers(old: np.ndarray, new: np.ndarray, *, noise: float, present: float) -> _Change | None:
    """From the two files' quantiles. `present` is the share of rows that have a value."""
    if sentinel := _sentinel(old, new, present):
        return sentinel
    distance = _distance(old, new)
    if distance <= max(noise, _NOTICED):
        return None
    size = distance * present
    values, counts = np.unique(new, return_counts=True)
    usual = values[counts.argmax()]
    share = float(counts.max() / len(new))
    if share > 0.9 and share - np.mean(old == usual) > _NOTICED:
        advice = notice("constant", value=float(usual), share=share * present)
        return _Change("constant", size, advice)
    if unit := unit_change(old, new):
        if unit.factor is None:
            return _Change("unit", size, notice("degrees", old=unit.old, new=unit.new))
        return _Change("unit", size, notice("unit", old=unit.old, new=unit.new, factor=unit.factor))
    if _spread(old) > 0 and _spread(new) > 0:
        ratio = _spread(new) / _spread(old)
        if not 2 / 3 < ratio < 3 / 2:
            return _Change("scale", size, notice("scale", ratio=ratio))
    if _distance(old - np.median(old), new - np.median(new)) < distance * 2 / 3:
        advice = notice("offset", old=float(np.median(old)), new=float(np.median(new)))
        return _Change("offset", size, advice)
    return _Change("shape", size, notice("shape", old=float(old.mean()), new=float(new.mean())))


def _sentinel(old: np.ndarray, new: np.ndarray, present: float) -> _Change | None:
    """One value far beyond all the others, such as −9999, in some of the rows."""
    for value in (new[0], new[-1]):
        others = np.r_[old, new[new != value]]
        share = float(np.mean(new == value))
        beyond = max(others.min() - value, value - others.max())
        if 0.03 <= share <= 0.9 and beyond > 3 * np.ptp(others) > 0:
            advice = notice("sentinel", value=float(value), share=share * present)
            return _Change("sentinel", share * present, advice)
    return None


def _categories(column: str, before: Summary, after: Summary, noise: float) -> _Change | None:
    old, new = before.categories[column], after.categories[column]
    every = [*{**old, **new}]
    old_shares = np.array([old.get(x, 0.0) for x in every])
    new_shares = np.array([new.get(x, 0.0) for x in every])
    gaps = np.abs(old_shares - new_shares)
    size = gaps.sum() / 2
    # With many rare categories, two samples of one population are already far apart.
    variances = (old_shares + new_shares) / 2 * (1 / before.rows + 1 / after.rows)
    by_chance = 0.4 * np.sqrt(variances).sum()
    if size <= max(min(by_chance + noise, 0.99), _NOTICED):
        return None
    missing = _missing(old.get(BLANK, 0.0), new.get(BLANK, 0.0), noise)
    if missing and missing.size > size / 2:
        return missing
    commonest = next(iter(new))
    if new[commonest] > 0.98:
        advice = notice("constant_category", value=commonest, share=new[commonest])
        return _Change("constant", size, advice)

    arrived = [x for x in new if x not in old and x != BLANK]
    left = [x for x in old if x not in new and x != BLANK]
    gained = sum(new[x] for x in arrived)
    lost = sum(old[x] for x in left)
    if gained <= size / 2:
        most = every[int(gaps.argmax())]
        advice = notice("categories", value=most, old=old.get(most, 0.0), new=new.get(most, 0.0))
        return _Change("categories", size, advice)
    if lost > gained / 2 and len(arrived) <= len(left) + 1:
        return _Change("respelled", size, notice("respelled", left=left, arrived=arrived))
    return _Change("new_categories", size, notice("new_categories", share=gained, arrived=arrived))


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
