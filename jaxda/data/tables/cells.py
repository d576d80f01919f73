"""A column of a table that has been read, seen as numbers, dates or text."""

import dataclasses
import functools
import logging
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxda.data.dataset import Dataset
from jaxda.data.tables import values
from jaxda.errors import InputError

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Origin:
    """What a frame's values do not show. It is kept in `frame.attrs["origin"]`.

    The frame's index holds each row's line in its file, under the name "line" or "row".

    Attributes:
        categorical: folded names of the columns declared to be categories.
        positional: whether the names are positions, for want of a header.
        said: warnings given so far. A file's chunks share it, so that each is given once.
    """

    categorical: frozenset[str] = frozenset()
    positional: bool = False
    said: set[str] = dataclasses.field(default_factory=set)

    def __deepcopy__(self, memo: Any) -> "Origin":
        return self  # pandas copies attrs for every column taken from a frame


def origin(dataset: Dataset) -> Origin:
    return dataset.inputs.attrs.get("origin") or Origin()


def warn_once(dataset: Dataset, topic: str, message: str) -> None:
    if topic not in (said := origin(dataset).said):
        said.add(topic)
        _log.warning("%s: %s", dataset.name, message)


def column_names(dataset: Dataset) -> dict[str, Any]:
    """The frame's own column names, by their folded form."""
    return {values.fold_name(name): name for name in dataset.inputs.columns}


def quoted(names: list[Any], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


class Cells:
    """One column. A conversion that fails names the file, the line and the value."""

    def __init__(self, dataset: Dataset, name: Any) -> None:
        self.dataset, self.name = dataset, str(name)
        self.series: pd.Series = dataset.inputs[name]
        self.holds_numbers = self.series.dtype.kind in "fiu"
        self.holds_times = self.series.dtype.kind == "M"

    @functools.cached_property
    def coded(self) -> tuple[np.ndarray, pa.Array]:
        """Each row's index among the distinct values, −1 where missing, and those as text."""
        codes, distinct = pd.factorize(self.series)
        if isinstance(distinct, pd.CategoricalIndex):
            distinct = distinct.categories.take(distinct.codes)
        text = values.as_text(pa.array(distinct))
        return codes, text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text

    def refuse(self, rows: np.ndarray, problem: str) -> None:
        """Raises for the first of the masked rows, if there is one."""
        if not rows.any():
            return
        row, index = rows.argmax(), self.series.index
        file, line = index[row] if index.nlevels > 1 else (self.dataset.name, index[row])
        codes, text = self.coded
        raise InputError(
            f"{file}, {index.names[-1] or 'row'} {line}: {text[codes[row]].as_py()[:60]!r} "
            f"in column {self.name!r} {problem}"
        )

    def by_row(self, of_distinct: np.ndarray, missing: Any) -> np.ndarray:
        return np.append(of_distinct, missing)[self.coded[0]]

    def numbers(self) -> np.ndarray:
        if self.holds_numbers:
            numbers = self.series.to_numpy(np.float64, na_value=np.nan)
        else:
            text = self.coded[1]
            readings = (values.parse_numbers(text, decimal) for decimal in ".,")
            parsed, unreadable = min(readings, key=lambda reading: reading[1].sum())
            if values.matches(text, "(?i)^(true|false)$").all():
                return self.by_row(values.matches(text, "(?i)^true$"), np.nan)
            self.refuse(
                self.by_row(unreadable, False),
                "is not a plain number, in a column of numbers; correct it, leave it empty, "
                "or train with the column in data.categorical or data.ignore",
            )
            numbers = self.by_row(parsed, np.nan)
        self.refuse(np.isinf(numbers), "is infinite; give a finite number, or leave it empty")
        return numbers

    @functools.cached_property
    def _dates(self) -> dict[bool, np.ndarray]:
        return {order: values.parse_dates(self.coded[1], order) for order in (True, False)}

    def day_first(self) -> bool | None:
        """Whether the day comes before the month, if any date settles it."""
        if self.holds_times or self.holds_numbers:
            return None
        failures = {order: np.isnan(seconds).sum() for order, seconds in self._dates.items()}
        return None if failures[True] == failures[False] else bool(failures[True] < failures[False])

    def seconds(self, day_first: bool | None) -> np.ndarray:
        if self.holds_times:
            return values.to_seconds(self.series)
        fix = "write dates as 2024-01-31, or train with the column in data.ignore"
        if day_first is None and (day_first := self.day_first()) is None:
            one, other = self._dates[True], self._dates[False]
            differ = self.by_row(np.abs(one - other) > 0, False)
            self.refuse(differ, f"may have the day or the month first; {fix}")
            seconds, form = np.fmax(one, other), "with a four-digit year"
        else:
            seconds = self._dates[day_first]
            form = f"with the {'day' if day_first else 'month'} first, like the others"
        self.refuse(self.by_row(np.isnan(seconds), False), f"is not a date {form}; {fix}")
        return self.by_row(seconds, np.nan)
