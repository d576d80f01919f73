"""How one column becomes features, and choosing that from its values."""

import collections
import functools
import logging
import re
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
import pydantic

from jaxda.data.tables import limits, spread, values
from jaxda.data.tables.cells import Cells, origin, quoted, warn_once
from jaxda.errors import InputError

_log = logging.getLogger(__name__)
UNIQUE = "different in nearly every row"
COUNTER = "a counter, which later rows would outgrow"

# In standard deviations. It keeps a wild value finite in float32, even when squared.
CLIP = 1e6
_ID_NAME = re.compile(r"(?i:(^|[\W_])id)$|[a-z]I[dD]$")

# For each row, a feature's position within the column's own features, and its value.
Entry = tuple[int | np.ndarray, np.ndarray]


class Scaled(pydantic.BaseModel, frozen=True, extra="forbid"):
    """A number or a date, standardised. A missing one is the mean, and sets the indicator.

    Attributes:
        bounds: a value beyond them counts as the nearer one.
        squash: draws in the tails. The mean and the scale are those of its output.
    """

    kind: Literal["number", "date"]
    name: str
    mean: float
    scale: float
    indicator: bool
    day_first: bool | None = None
    bounds: tuple[float, float] | None = None
    squash: spread.Squash | None = None

    @property
    def width(self) -> int:
        return 1 + self.indicator

    @property
    def entries_per_row(self) -> int:
        return self.width

    def entries(self, cells: Cells) -> Iterator[Entry]:
        numbers = cells.seconds(self.day_first) if self.kind == "date" else cells.numbers()
        missing = np.isnan(numbers)
        if missing.any() and not self.indicator:
            message = f"column {self.name!r} has missing values; the source's mean stands in"
            warn_once(cells.dataset, f"missing {self.name}", message)
        with np.errstate(over="ignore"):
            # Large files hold such columns in float32. Rounding always makes size irrelevant.
            if (
                self.kind == "number"
                and abs(self.mean) / 100 < self.scale
                and 1e-30 < self.scale < 1e30
            ):
                numbers = numbers.astype(np.float32).astype(np.float64)
            if self.bounds:
                numbers = np.clip(numbers, *self.bounds)
            if self.squash:
                numbers = self.squash(numbers)
            scaled = np.clip((numbers - self.mean) / self.scale, -CLIP, CLIP)
        yield 0, np.where(missing, 0, scaled)
        if self.indicator:
            yield 1, missing


class OneHot(pydantic.BaseModel, frozen=True, extra="forbid"):
    """A feature per category, then one for missing values. An unseen category sets none."""

    kind: Literal["category"] = "category"
    name: str
    categories: tuple[str, ...]
    indicator: bool

    @property
    def width(self) -> int:
        return len(self.categories) + self.indicator

    @property
    def entries_per_row(self) -> int:
        return 1

    def entries(self, cells: Cells) -> Iterator[Entry]:
        _check_comparable(cells, self.categories)
        exact, folded = _lookup(self.categories)
        spellings = cells.coded[1].to_pylist()
        found = np.array(
            [exact[s] if s in exact else folded.get(values.fold_value(s), -1) for s in spellings],
            np.int32,
        )
        cells.refuse(
            cells.by_row(found == -2, False),
            "could be any of several categories; spell it as the source does",
        )
        if unseen := [spellings[at] for at in np.flatnonzero(found < 0)]:
            message = f"column {self.name!r} has categories not seen in training: {quoted(unseen)}"
            warn_once(cells.dataset, f"unseen {self.name}", message)
        positions = cells.by_row(found, len(self.categories) if self.indicator else -1)
        yield np.maximum(positions, 0), positions >= 0


@functools.lru_cache(maxsize=256)
def _lookup(categories: tuple[str, ...]) -> tuple[dict[str, int], dict[str, int]]:
    """Positions by spelling, and by folded value, with −2 where several share one."""
    folded: dict[str, int] = {}
    for at, key in enumerate(map(values.fold_value, categories)):
        folded[key] = -2 if key in folded else at
    return {category: at for at, category in enumerate(categories)}, folded


def _check_comparable(cells: Cells, categories: Sequence[str]) -> None:
    """A column of 0 and 1 where the source has F and M is recoded, not two new categories."""
    if (cells.holds_numbers or cells.holds_times) and not any(map(values.is_number, categories)):
        cells.refuse(
            cells.coded[0] >= 0,
            f"is not text like the source's {quoted(list(categories), 3)}; "
            "write the column the same way in both files",
        )


def _fit_scaled(
    kind: Literal["number", "date"], source: Cells, target: Cells, robust: bool
) -> Scaled:
    day_first = None
    if kind == "date":
        day_first = source.day_first()
        day_first = target.day_first() if day_first is None else day_first
    numbers, others = (
        cells.seconds(day_first) if kind == "date" else cells.numbers()
        for cells in (source, target)
    )
    present = numbers[~np.isnan(numbers)]
    squash, bounds = None, None
    if robust:
        squash, mean, scale = spread.robust_moments(present)
    else:
        mean, scale = spread.moments(present)
    if robust and (kind == "date" or (spread.are_serial(present) and spread.are_in_order(present))):
        bounds = present.min(), present.max()
    return Scaled(
        kind=kind,
        name=source.name,
        mean=mean,
        scale=scale,
        indicator=len(present) < len(numbers) or bool(np.isnan(others).any()),
        day_first=day_first,
        bounds=bounds,
        squash=squash,
    )


def _fit_one_hot(source: Cells, target: Cells, declared: bool) -> OneHot:
    _check_comparable(target, source.coded[1].to_pylist())
    count = max(len(source.coded[1]), len(target.coded[1]))
    groups: dict[str, list[str]] = collections.defaultdict(list)
    if count <= limits.MAX_CATEGORIES:
        for spelling in source.coded[1].to_pylist():
            groups[values.fold_value(spelling)].append(spelling)
        for spelling in target.coded[1].to_pylist():
            groups.setdefault(values.fold_value(spelling), [spelling])
    if (count := max(count, len(groups))) > limits.MAX_CATEGORIES:
        raise InputError(
            f"column {source.name!r} has at least {count:,} categories in {source.dataset.name} "
            f"and {target.dataset.name}, and the limit is {limits.MAX_CATEGORIES:,}; "
            "merge the rare ones, or name the column in data.ignore or data.group"
        )
    ours, theirs = ({*map(values.fold_value, c.coded[1].to_pylist())} for c in (source, target))
    if theirs and not ours & theirs:
        _log.warning(
            "column %r: the source and the target share no category; consider data.ignore",
            source.name,
        )
    if not declared and (merged := [group for group in groups.values() if len(group) > 1]):
        _log.warning(
            "column %r: %s count as one category; data.categorical would keep them apart",
            source.name,
            quoted(merged[0]),
        )
    categories = [
        s for key in sorted(groups) for s in sorted(groups[key])[: None if declared else 1]
    ]
    missing = any((cells.coded[0] < 0).any() for cells in (source, target))
    return OneHot(name=source.name, categories=tuple(categories), indicator=missing)


def _declared(cells: Cells) -> bool:
    return values.fold_name(cells.name) in origin(cells.dataset).categorical


def kind_of(cells: Cells) -> str:
    """A source column's kind: number, date or category, or else why it is of no use."""
    present = int(cells.series.count())
    if not present:
        return "empty"
    if cells.holds_numbers or cells.holds_times:
        if present == len(cells.series) and cells.series.min() == cells.series.max():
            if cells.holds_numbers:
                cells.numbers()  # infinity is an error even here
            return "constant"
        return "date" if cells.holds_times else "number"
    text = cells.coded[1]
    if len(text) == 1 and present == len(cells.series):
        return "constant"
    if _declared(cells):
        return "category"
    if cells.by_row(values.resembles_date(text), False).sum() > present / 2:
        return "date"
    # Numbers with a few words among them are a damaged column of numbers. A handful of values
    # that all recur, such as 2, 3, 4 and "more", are categories, and so are codes such as 007.
    numeric = values.resembles_number(text)
    words = cells.by_row(~numeric, False).sum()
    few_words = words <= max(1, present / 10) and words < present / 2
    many_numbers = numeric.sum() > max(10, len(text) / 2)
    codes = values.matches(text, r"^0\d+$").any() and not values.matches(text, "[.,]").any()
    if (few_words or many_numbers) and not codes:
        return "number"
    return UNIQUE if len(text) > max(20, 0.9 * present) else "category"


def is_counter(source: Cells, target: Cells | None) -> bool:
    """Whether a column of numbers only tells the rows apart."""
    numbers, index = source.numbers(), source.series.index
    if index.nlevels > 1:  # each of several sources may count from 1
        numbers = numbers[index.codes[0] == np.bincount(index.codes[0]).argmax()]
    numbers = numbers[~np.isnan(numbers)]
    if not spread.are_serial(numbers):
        return False
    if _ID_NAME.search(source.name) or spread.are_evenly_spaced(numbers):
        return True
    # With gaps it may be a measure that the file is sorted by, unless the target counts on.
    return (
        target is not None
        and bool(target.series.count())
        and (np.nanmin(target.numbers()) > numbers.max())
    )


def fit_column(kind: str, source: Cells, target: Cells, robust: bool) -> Scaled | OneHot:
    if kind == "category":
        return _fit_one_hot(source, target, _declared(source))
    if kind == "number" and _ID_NAME.search(source.name) and source.series.is_unique:
        _log.warning(
            "column %r is learned from as a number; if it is an id, name it in data.id",
            source.name,
        )
    return _fit_scaled("date" if kind == "date" else "number", source, target, robust)
