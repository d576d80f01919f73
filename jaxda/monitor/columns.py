"""How each column, taken alone, differs between two summaries."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from jaxda.data.tables.checks import unit_change
from jaxda.monitor import distributions
from jaxda.monitor.summary import BLANK, Summary
from jaxda.result import Distributions, Notice, ShiftKind, notice

#: The chance of naming any column, between two samples of one population.
_FALSE_ALARMS = 0.01
_NOTICED = 0.1
_NOTICED_PRESENCE = 0.02
#: One or two rows with a far value are outliers.
_SENTINEL_ROWS = 3


class Change(NamedTuple):
    """A `Shift`, before it is known what the model makes of the column."""

    kind: ShiftKind
    size: float
    advice: Notice
    distributions: Distributions | None = None


def changes(
    before: Summary, after: Summary, expected: Collection[str]
) -> Iterator[tuple[str | int, Change]]:
    """By name or position. Columns that are `expected` to move count only if they go missing."""
    if before.by_presence:
        yield from _by_presence(before, after)
        return
    tests = len(before.missing) + len(before.categories) + len(before.words)
    noise = _noise(before.rows, after.rows, tests)
    columns: Sequence[str | int] = before.numbers or range(len(before.missing))
    for at, column in enumerate(columns):
        gaps = float(before.missing[at]), float(after.missing[at])
        found = [_missing(*gaps, noise)]
        if max(gaps) < 1 and column not in expected:
            found.append(_of_numbers(at, before, after, tests))
        if change := max(filter(None, found), key=lambda x: x.size, default=None):
            yield column, change
    for column, shares in before.categories.items():
        if column in expected:
            change = _missing(shares.get(BLANK, 0), after.categories[column].get(BLANK, 0), noise)
        else:
            change = _of_categories(column, before, after, noise)
        if change:
            yield column, change
    for column, shares in before.words.items():
        gaps = shares[BLANK], after.words[column][BLANK]
        if change := _missing(*gaps, noise) or _of_words(column, before, after):
            yield column, change


def appearance(before: Summary, after: Summary, examples: Sequence[object]) -> Change | None:
    """A network's features mean nothing to a person, so they are reported as one column."""
    sizes = np.array(list(map(distance, before.quantiles, after.quantiles)))
    moved = sizes > max(_noise(before.rows, after.rows, len(sizes)), _NOTICED)
    if moved.mean() < 0.05:
        return None
    advice = notice("appearance", share=float(moved.mean()), examples=list(examples))
    return Change("appearance", float(sizes.mean()), advice)


def distance(old: np.ndarray, new: np.ndarray) -> float:
    """Kolmogorov and Smirnov's, between two sorted samples of one size."""
    points = np.r_[old, new]
    below = np.searchsorted(old, points, "right") - np.searchsorted(new, points, "right")
    return float(np.abs(below).max() / len(old))


def _by_presence(before: Summary, after: Summary) -> Iterator[tuple[int, Change]]:
    """The size is relative here, since a word that is in a tenth of the rows is a common one."""
    olds, news = 1 - before.missing, 1 - after.missing
    for at in _moved_presence(olds, news, before.rows, after.rows).tolist():
        old, new = float(olds[at]), float(news[at])
        advice = notice("frequency", way=_way(old, new), old=old, new=new)
        size = abs(new - old) / max(old, new)
        yield at, Change("frequency", size, advice, distributions.of_one_share(old, new))


def _of_words(column: str, before: Summary, after: Summary) -> Change | None:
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
    if more and less:
        advice = notice("other_words", more=more, less=less)
    elif more:
        advice = notice("more_words", more=more)
    else:
        advice = notice("fewer_words", less=less)
    size = np.abs(new - old)[moved].sum() / (new + old).sum()
    named = ({word: each.words[column][word] for word in more + less} for each in (before, after))
    return Change("words", size, advice, distributions.of_shares(*named))


def _moved_presence(old: np.ndarray, new: np.ndarray, rows: int, others: int) -> np.ndarray:
    """The features whose shares of the rows differ."""
    pooled = (rows * old + others * new) / (rows + others)
    # The bound is for a coin's variance of 1/4, and is doubled for the skew of rare features.
    noise = _noise(rows, others, len(old)) * np.sqrt(8 * pooled * (1 - pooled))
    return np.flatnonzero(np.abs(new - old) > np.maximum(noise, _NOTICED_PRESENCE))


def _missing(old: float, new: float, noise: float) -> Change | None:
    if abs(new - old) <= max(noise, _NOTICED):
        return None
    shares = distributions.of_one_share(old, new)
    if new < old:
        return Change("filled", old - new, notice("filled", old=old, new=new), shares)
    return Change("missing", new - old, notice("missing", old=old, new=new), shares)


def _of_numbers(at: int, before: Summary, after: Summary, tests: int) -> Change | None:
    old, new = before.quantiles[at], after.quantiles[at]
    rows = [each.rows * (1 - float(each.missing[at])) for each in (before, after)]
    present = 1 - float(max(before.missing[at], after.missing[at]))
    change = _sentinel(old, new, present, rows[1])
    if not change and (gap := distance(old, new)) > max(_noise(rows[0], rows[1], tests), _NOTICED):
        kind, advice = _stuck_or_converted(old, new, present) or _movement(old, new)
        change = Change(kind, gap * present, advice)
    return change and change._replace(distributions=distributions.of_numbers(old, new))


def _sentinel(old: np.ndarray, new: np.ndarray, present: float, rows: float) -> Change | None:
    """One value far beyond all the others, such as −9999, in some of the rows."""
    for value in (new[0], new[-1]):
        others = np.r_[old, new[new != value]]
        share = float(np.mean(new == value))
        beyond = max(others.min() - value, value - others.max())
        is_some = 0.03 <= share <= 0.9 and round(share * rows) >= _SENTINEL_ROWS
        if is_some and beyond > 3 * np.ptp(others) > 0:
            advice = notice("sentinel", value=float(value), share=share * present)
            return Change("sentinel", share * present, advice)
    return None


def _stuck_or_converted(
    old: np.ndarray, new: np.ndarray, present: float
) -> tuple[ShiftKind, Notice] | None:
    values, counts = np.unique(new, return_counts=True)
    usual = values[counts.argmax()]
    share = float(counts.max() / len(new))
    if share > 0.9 and share - np.mean(old == usual) > _NOTICED:
        return "constant", notice("constant", value=float(usual), share=share * present)
    if not (unit := unit_change(old, new)):
        return None
    if unit.factor is None:
        return "unit", notice("degrees", old=unit.old, new=unit.new)
    return "unit", notice("unit", old=unit.old, new=unit.new, factor=unit.factor)


def _movement(old: np.ndarray, new: np.ndarray) -> tuple[ShiftKind, Notice]:
    """Its middle has moved, or else its spread, or else something else."""
    was, now = float(np.median(old)), float(np.median(new))
    spreads = _spread(old), _spread(new)
    is_displaced = distance(old - was, new - now) < distance(old, new) * 2 / 3
    if is_displaced or abs(now - was) > max(spreads) / 4 > 0:
        side = "higher" if now > was else "lower"
        figures = {"side": side, "way": _way(was, now), "old": was, "new": now}
        if old[0] >= 0 and min(was, now) > 0 and abs(now / was - 1) >= 0.05:
            return "offset", notice("offset_by_share", by=abs(now / was - 1), **figures)
        return "offset", notice("offset", by=abs(now - was), **figures)
    if min(spreads) > 0 and not 2 / 3 < spreads[1] / spreads[0] < 3 / 2:
        ends = {"old_low": old[9], "old_high": old[90], "new_low": new[9], "new_high": new[90]}
        return "scale", notice("scale", ratio=spreads[1] / spreads[0], **ends)
    was, now = float(old.mean()), float(new.mean())
    return "shape", notice("shape", way=_way(was, now), old=was, new=now)


def _of_categories(column: str, before: Summary, after: Summary, noise: float) -> Change | None:
    old, new = before.categories[column], after.categories[column]
    every = [*{**old, **new}]
    old_shares = np.array([old.get(x, 0.0) for x in every])
    new_shares = np.array([new.get(x, 0.0) for x in every])
    size = float(np.abs(old_shares - new_shares).sum() / 2)
    # With many rare categories, two samples of one population are already far apart.
    variances = (old_shares + new_shares) / 2 * (1 / before.rows + 1 / after.rows)
    by_chance = 0.4 * np.sqrt(variances).sum()
    if size <= max(min(by_chance + noise, 0.99), _NOTICED):
        return None
    missing = _missing(old.get(BLANK, 0.0), new.get(BLANK, 0.0), noise)
    if missing and missing.size > size / 2:
        return missing
    kind, advice = _other_categories(old, new, size)
    return Change(kind, size, advice, distributions.of_shares(old, new))


def _other_categories(
    old: dict[str, float], new: dict[str, float], size: float
) -> tuple[ShiftKind, Notice]:
    commonest = next(iter(new))
    if new[commonest] > 0.98:
        return "constant", notice("constant_category", value=commonest, share=new[commonest])
    arrived = [x for x in new if x not in old and x != BLANK]
    left = [x for x in old if x not in new and x != BLANK]
    gained = sum(new[x] for x in arrived)
    lost = sum(old[x] for x in left)
    if gained <= size / 2:
        most = max({**old, **new}, key=lambda x: abs(old.get(x, 0) - new.get(x, 0)))
        was, now = old.get(most, 0.0), new.get(most, 0.0)
        return "categories", notice("categories", value=most, way=_way(was, now), old=was, new=now)
    if lost > gained / 2 and len(arrived) <= len(left) + 1:
        return "respelled", notice("respelled", left=left, arrived=arrived)
    return "new_categories", notice("new_categories", share=gained, arrived=arrived)


def _way(old: float, new: float) -> str:
    """The code of a verb."""
    return "rose" if new > old else "fell"


def _noise(rows: float, others: float, tests: int) -> float:
    """The distance that none of so many columns is likely to reach by chance."""
    return float(np.sqrt(np.log(2 * tests / _FALSE_ALARMS) / 2 * (1 / rows + 1 / others)))


def _spread(quantiles: np.ndarray) -> float:
    return float(quantiles[90] - quantiles[9])
