"""Columns that tell when a row is from. One period's file has only its own month, and no fault."""

import functools
import re
from collections.abc import Mapping, Sequence

import numpy as np

from jaxda.data.tables.encoder import TableEncoder
from jaxda.monitor.summary import BLANK, Summary
from jaxda.problem.inputs import Inputs

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_SEASONS = "winter spring summer autumn fall"
_YEARS = 1900, 2100
#: By the words for a unit, the greatest number that it counts to. Years are allowed beside these.
_UNITS = {
    "weekend|workday|workingday": 1,
    "season|quarter|qtr|quartal|trimestre": 4,
    "weekday|wday|dow": 7,
    "month|mnth|mth|mon|mo|monat|mois|mes": 12,
    "week|wk|woche|semaine|semana": 53,
    "year|yr|jahr|année|año": 99,
    "day|doy|period|date": 366,
}
#: With one of these in its name, a column is an amount, as `hours_per_week` is.
_OF_AMOUNTS = re.compile(
    r"\b(per|a|last|past|prev|previous|prior|next|this|since|avg|mean|total)\b"
)
#: So many whole numbers, each about as common, are months, days or weeks under any name.
_CYCLES = (12, 31, 52, 53)
#: Years of birth or of building span more.
_MOST_YEARS = 30


def calendar_columns(known: Sequence[Summary], later: Summary) -> set[str]:
    """Those that are such by their names or values, and whose `later` values still fit."""
    found = set()
    for at, name in enumerate(later.numbers):
        old = np.concatenate([each.quantiles[at] for each in known])
        old, new = old[~np.isnan(old)], later.quantiles[at]
        if old.size and np.all(new % 1 == 0) and (_counts(name, old, new) or _is_cycle(old, new)):
            found.add(name)
    for name, shares in later.categories.items():
        if all(_are_calendar_words(each.categories[name]) for each in known):
            if _are_calendar_words(shares):
                found.add(name)
        elif _greatest(name) is not None:
            found.add(name)
    return found


def calendar_features(inputs: Inputs) -> np.ndarray:
    """The numbers of a table's features that stand for dates, or by name or values for periods."""
    if not isinstance(inputs.encoder, TableEncoder):
        return np.zeros(0, int)
    found = []
    for number, column in enumerate(inputs.encoder.columns, start=len(inputs.texts.columns)):
        categories = getattr(column, "categories", ())
        are_words = _are_calendar_words({text: 1 / len(categories) for text in categories})
        if column.kind == "date" or _greatest(column.name) or (categories and are_words):
            found.append(number)
    return np.flatnonzero(np.isin(inputs.owners, found))


def place_in_cycle(text: str) -> int | None:
    """Of the English name of a month, a weekday or a season, or of its first letters."""
    word = text.casefold().rstrip(".")
    for cycle in (_MONTHS, _WEEKDAYS, _SEASONS):
        for place, name in enumerate(cycle.split()):
            if len(word) >= 3 and name.startswith(word):
                return place
    return None


@functools.lru_cache(maxsize=4096)
def _greatest(name: str) -> int | None:
    """What the unit in this name counts to, if it has one."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).casefold()
    spaced = re.sub(r"(day|week|month|year)(?:of)?(week|month|year)", r"\1 \2", spaced)
    if _OF_AMOUNTS.search(spaced):
        return None
    found = [most for words, most in _UNITS.items() if re.search(rf"\b({words})\b", spaced)]
    return max(found, default=None)


def _counts(name: str, old: np.ndarray, new: np.ndarray) -> bool:
    """Whether both are numbers of the unit that the name gives, such as 3, 2024 or 202403."""
    greatest = _greatest(name)
    if greatest is None:
        return False
    both = np.r_[old, new]
    if old.min() >= 0 and min(old.min(), 1) <= new.min() and both.max() <= greatest:
        return True
    years = (both / scale for scale in (1, 10, 100, 10_000))
    return any(_YEARS[0] < x.min() < _YEARS[1] and np.ptp(x) <= _MOST_YEARS for x in years)


def _is_cycle(old: np.ndarray, new: np.ndarray) -> bool:
    values, counts = np.unique(old, return_counts=True)
    is_whole_cycle = len(values) in _CYCLES and np.array_equal(values, 1 + np.arange(len(values)))
    return bool(is_whole_cycle and counts.max() <= 2 * counts.mean() and np.isin(new, values).all())


def _are_calendar_words(shares: Mapping[str, float]) -> bool:
    """Nearly all of the values that are present, as `Mar`, `Mar-24`, `Q1` and `2024-W05` are."""
    others = sum(share for x, share in shares.items() if x != BLANK and not _is_calendar_word(x))
    return others < 0.05 * (1 - shares.get(BLANK, 0))


@functools.lru_cache(maxsize=4096)
def _is_calendar_word(text: str) -> bool:
    if re.fullmatch(r"(?i)(\d{4}\W?)?q[1-4](\W\d{4})?|\d{4}\W?[whm]\d\d?", text):
        return True
    return place_in_cycle(re.sub(r"[\d\W_]", "", text)) is not None
