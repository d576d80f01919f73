"""How one column becomes features, and fitting that to its values."""

import collections
import functools
import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
import pydantic

from jaxda.data.folding import fold_code, fold_value, is_number
from jaxda.data.tables import identifiers, limits, spread
from jaxda.data.tables.cells import Cells, DateOrders, quoted, warn_once
from jaxda.data.tables.cycles import Cycle, fit_cycles
from jaxda.data.tables.identifiers import ID_NAME
from jaxda.data.tables.kinds import is_declared
from jaxda.data.tables.values import LIKE_EXPONENT, matches
from jaxda.errors import InputError

_log = logging.getLogger(__name__)

# In standard deviations. It keeps a wild value finite in float32, even when squared.
CLIP = 1e6
#: Stands for the categories that a model does not list.
RARE = "(rare)"

# For each row, a feature's position within the column's own features, and its value.
Entry = tuple[int | np.ndarray, np.ndarray]
_CENTURY = 36_525 * 86_400  # seconds


class Scaled(pydantic.BaseModel, frozen=True, extra="forbid"):
    """A number or a date, standardised. A missing one is the mean, and sets the indicator.

    Attributes:
        day_first: the order for any file that does not show its own.
        date_orders: the same, but only for a file whose dates are written alike.
        unit: what stands beside the source's numbers.
        bounds: a value beyond them counts as the nearer one.
        squash: draws in the tails. The mean and the scale are those of its output.
        cycles: a date's waves, which follow its trend and the indicator. The bounds spare them.
        latest: a date with a year of two digits that would be later is a century earlier.
    """

    kind: Literal["number", "date"]
    name: str
    mean: float
    scale: float
    indicator: bool
    day_first: bool | None = None
    date_orders: DateOrders = ()
    unit: str = ""
    bounds: tuple[float, float] | None = None
    squash: spread.Squash | None = None
    cycles: tuple[Cycle, ...] = ()
    latest: float | None = None

    @property
    def width(self) -> int:
        return 1 + self.indicator + sum(cycle.width for cycle in self.cycles)

    @property
    def entries_per_row(self) -> int:
        return self.width

    def values(self, cells: Cells) -> np.ndarray:
        """The numbers, or the dates in seconds since 1970, with NaN where one is missing."""
        if self.kind == "number":
            return cells.numbers(self.unit)
        seconds = cells.seconds(self.day_first, self.date_orders)
        if self.latest is None:
            return seconds
        return seconds - _CENTURY * (cells.lack_century() & (seconds > self.latest))

    def entries(self, cells: Cells) -> Iterator[Entry]:
        numbers = self.values(cells)
        missing = np.isnan(numbers)
        if missing.any() and not self.indicator:
            message = f"column {self.name!r} has missing values; the source's mean stands in"
            warn_once(cells.dataset, f"missing {self.name}", message)
        yield 0, np.where(missing, 0, self.scaled(numbers))
        if self.indicator:
            yield 1, missing
        waves = (wave for cycle in self.cycles for wave in cycle.waves(numbers).T)
        for position, wave in enumerate(waves, start=1 + self.indicator):
            yield position, np.where(missing, 0, wave)

    @property
    def is_rounded(self) -> bool:
        """Large files hold such columns in float32. Rounding always makes size irrelevant."""
        is_moderate = abs(self.mean) / 100 < self.scale and 1e-30 < self.scale < 1e30
        return self.kind == "number" and is_moderate

    def scaled(self, numbers: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            if self.is_rounded:
                numbers = numbers.astype(np.float32).astype(np.float64)
            if self.bounds:
                numbers = np.clip(numbers, *self.bounds)
            if self.squash:
                numbers = self.squash(numbers)
            return np.clip((numbers - self.mean) / self.scale, -CLIP, CLIP)


class OneHot(pydantic.BaseModel, frozen=True, extra="forbid"):
    """A feature per category, then one for missing values. An unseen category sets none.

    Attributes:
        codes: whether a category such as 1E2 is a code, and not one way to write 100.
        digested: the values are identifiers, and the categories are their digests.
        partial: rare values were left out, and count as unseen.
    """

    kind: Literal["category"] = "category"
    name: str
    categories: tuple[str, ...]
    indicator: bool
    codes: bool = False
    digested: bool = False
    partial: bool = False

    @property
    def width(self) -> int:
        return len(self.categories) + self.indicator

    @property
    def entries_per_row(self) -> int:
        return 1

    def spellings(self, cells: Cells) -> np.ndarray:
        """Each of the distinct values as `categories` spells it, or in a form that may be kept."""
        own = cells.coded[1].to_pylist()
        if self.digested:
            return np.array([*map(identifiers.digest, own)], object)
        shown = np.where(self._are_withheld(cells), RARE, np.array(own, object))
        pairs = zip(self._positions(own), shown, strict=True)
        return np.array([self.categories[at] if at >= 0 else x for at, x in pairs], object)

    def _are_withheld(self, cells: Cells) -> np.ndarray:
        """Which of the distinct values are so rare that training may have left them out."""
        return self.partial & (_row_counts(cells) < identifiers.FEWEST_ROWS)

    def _positions(self, spellings: list[str]) -> np.ndarray:
        if self.digested:
            known, _ = _lookup(self.categories, str)
            return np.array([known.get(identifiers.digest(s), -1) for s in spellings], np.int32)
        fold = fold_code if self.codes else fold_value
        exact, folded = _lookup(self.categories, fold)
        found = [exact[s] if s in exact else folded.get(fold(s), -1) for s in spellings]
        return np.array(found, np.int32)

    def entries(self, cells: Cells) -> Iterator[Entry]:
        if not self.digested:
            _check_comparable(cells, self.categories)
        spellings = cells.coded[1].to_pylist()
        found = self._positions(spellings)
        cells.refuse(
            cells.by_row(found == -2, False),
            "could be any of several categories; spell it as the source does",
        )
        is_unseen = (found < 0) & ~self._are_withheld(cells)
        if unseen := [spellings[at] for at in np.flatnonzero(is_unseen)]:
            message = f"column {self.name!r} has categories not seen in training: {quoted(unseen)}"
            warn_once(cells.dataset, f"unseen {self.name}", message)
        positions = cells.by_row(found, len(self.categories) if self.indicator else -1)
        yield np.maximum(positions, 0), positions >= 0


@functools.lru_cache(maxsize=256)
def _lookup(
    categories: tuple[str, ...], fold: Callable[[str], str]
) -> tuple[dict[str, int], dict[str, int]]:
    """Positions by spelling, and by folded value, with −2 where several share one."""
    folded: dict[str, int] = {}
    for at, key in enumerate(map(fold, categories)):
        folded[key] = -2 if key in folded else at
    return {category: at for at, category in enumerate(categories)}, folded


def _row_counts(cells: Cells) -> np.ndarray:
    """How many rows have each of the distinct values."""
    codes, distinct = cells.coded
    return np.bincount(codes[codes >= 0], minlength=len(distinct))


def _check_comparable(cells: Cells, categories: Sequence[str]) -> None:
    """A column of 0 and 1 where the source has F and M is recoded, not two new categories."""
    if (cells.holds_numbers or cells.holds_times) and not any(map(is_number, categories)):
        cells.refuse(
            cells.coded[0] >= 0,
            f"is not text like the source's {quoted(list(categories), 3)}; "
            "write the column the same way in both files",
        )


def _fit_scaled(
    kind: Literal["number", "date"], source: Cells, target: Cells, *, robust: bool, revision: int
) -> Scaled:
    fitted: dict[str, Any] = {}
    if kind == "number":
        fitted["unit"] = source.unit
    elif orders := source.date_orders() + target.date_orders():
        fitted = {"date_orders": orders} if robust else {"day_first": orders[0][1]}
    unscaled = Scaled(kind=kind, name=source.name, mean=0, scale=1, indicator=False, **fitted)
    if kind == "date" and revision >= 2:
        fitted["latest"] = _end_of_century(unscaled, source, target)
        unscaled = unscaled.model_copy(update={"latest": fitted["latest"]})
    numbers = unscaled.values(source)
    others = unscaled.values(target)
    present = numbers[~np.isnan(numbers)]
    if robust:
        fitted["squash"], mean, scale = spread.robust_moments(present)
    else:
        mean, scale = spread.moments(present)
    if robust and (kind == "date" or (spread.are_serial(present) and spread.are_in_order(present))):
        fitted["bounds"] = present.min(), present.max()
    if robust and revision >= 2 and kind == "date":
        # The years 1900 and 9999 stand for "unknown" and "never", and span nothing.
        ordinary = present[~np.isin(present, spread.wild_values(present))]
        fitted["bounds"] = ordinary.min(), ordinary.max()
        fitted["cycles"] = fit_cycles(ordinary)
    gaps = len(present) < len(numbers) or bool(np.isnan(others).any())
    return Scaled(kind=kind, name=source.name, mean=mean, scale=scale, indicator=gaps, **fitted)


def _end_of_century(column: Scaled, *files: Cells) -> float | None:
    """Years of two digits lie on a circle, which is cut where they leave the widest gap."""
    seconds = np.concatenate([column.values(cells)[cells.lack_century()] for cells in files])
    seconds = np.unique(seconds[~np.isnan(seconds)])
    gaps = np.diff(seconds)
    if not gaps.size or gaps.max() <= _CENTURY - np.ptp(seconds):
        return None
    return float(seconds[gaps.argmax()] + gaps.max() / 2)


def _fit_one_hot(source: Cells, target: Cells, *, robust: bool, private: bool) -> OneHot:
    declared = is_declared(source)
    codes = robust and any(matches(c.coded[1], LIKE_EXPONENT).any() for c in (source, target))
    fold = fold_code if codes else fold_value
    _check_comparable(target, source.coded[1].to_pylist())
    count = max(len(source.coded[1]), len(target.coded[1]))
    groups: dict[str, list[str]] = collections.defaultdict(list)
    if count <= limits.MAX_CATEGORIES:
        for spelling in source.coded[1].to_pylist():
            groups[fold(spelling)].append(spelling)
        for spelling in target.coded[1].to_pylist():
            groups.setdefault(fold(spelling), [spelling])
    if (count := max(count, len(groups))) > limits.MAX_CATEGORIES:
        raise InputError(
            f"column {source.name!r} has at least {count:,} categories in {source.dataset.name} "
            f"and {target.dataset.name}, and the limit is {limits.MAX_CATEGORIES:,}; "
            "merge the rare ones, or name the column in data.ignore or data.group"
        )
    ours, theirs = ({*map(fold, c.coded[1].to_pylist())} for c in (source, target))
    if theirs and not ours & theirs:
        _log.warning("column %r: the source and the target share no category", source.name)
    if not declared and (merged := [group for group in groups.values() if len(group) > 1]):
        _log.warning(
            "column %r: %s count as one category; data.categorical would keep them apart",
            source.name,
            quoted(merged[0]),
        )
    # Not their sum, since the target may repeat the source's rows.
    counts = _group_counts(source, groups, fold) | _group_counts(target, groups, fold)
    missing = any((cells.coded[0] < 0).any() for cells in (source, target))
    column = functools.partial(OneHot, name=source.name, indicator=missing, codes=codes)
    if private and identifiers.are_identifiers(source.name, counts):
        every = [*source.coded[1].to_pylist(), *target.coded[1].to_pylist()]
        return column(categories=tuple(sorted({*map(identifiers.digest, every)})), digested=True)
    withheld = identifiers.withheld(counts) if private else set()
    kept = [key for key in sorted(groups) if min(groups[key]) not in withheld]
    if declared:
        categories = [spelling for key in kept for spelling in sorted(groups[key])]
    else:
        categories = [min(groups[key]) for key in kept]
    return column(categories=tuple(categories), partial=bool(withheld))


def _group_counts(
    cells: Cells, groups: dict[str, list[str]], fold: Callable[[str], str]
) -> collections.Counter[str]:
    """The rows of each group of spellings, by its first."""
    counts = collections.Counter[str]()
    for spelling, rows in zip(cells.coded[1].to_pylist(), _row_counts(cells), strict=True):
        counts[min(groups[fold(spelling)])] += rows
    return counts


def fit_column(
    kind: str, source: Cells, target: Cells, *, robust: bool, revision: int, private: bool
) -> Scaled | OneHot:
    """If `private`, identifiers and rare values are not kept as text."""
    if kind == "category":
        return _fit_one_hot(source, target, robust=robust, private=private)
    if kind == "date":
        return _fit_scaled("date", source, target, robust=robust, revision=revision)
    if ID_NAME.search(source.name) and source.series.is_unique:
        _log.warning(
            "column %r is learned from as a number; if it is an id, name it in data.id",
            source.name,
        )
    return _fit_scaled("number", source, target, robust=robust, revision=revision)
