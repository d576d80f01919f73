"""A column of a table that has been read, seen as numbers, dates or text."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxda.data.dataset import Dataset
from jaxda.data.folding import fold_name
from jaxda.data.tables import values
from jaxda.data.tables.schema import ColumnType
from jaxda.data.tables.values import Numerals, changes_size, is_currency
from jaxda.errors import InputError

_log = logging.getLogger(__name__)

DateOrders = tuple[tuple[str, bool], ...]  # a `values.date_style`, and whether it had the day first


@dataclasses.dataclass(frozen=True)
class Origin:
    """What a frame's values do not show. It is kept in `frame.attrs["origin"]`.

    The frame's index holds each row's line in its file, under the name "line" or "row".

    Attributes:
        categorical: folded names of the columns declared to be categories.
        positional: whether the names are positions, for want of a header.
        merges_labels: whether labels that differ only in letter case are one class.
        has_classes: whether the label is declared to be categories.
        is_numbered: whether the ids are only the rows' places in the file.
        written: how the whole file writes each column of text, by its folded name.
        files: for pooled sources, each one's own origin, by the name in the index's first level.
        said: warnings given so far. A file's chunks share it, so that each is given once.
    """

    categorical: frozenset[str] = frozenset()
    positional: bool = False
    merges_labels: bool = False
    has_classes: bool = False
    is_numbered: bool = False
    written: dict[str, ColumnType] = dataclasses.field(default_factory=dict)
    files: dict[str, "Origin"] = dataclasses.field(default_factory=dict)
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
    return {fold_name(name): name for name in dataset.inputs.columns}


def quoted(names: list[Any], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


class Cells:
    """One column. A conversion that fails names the file, the line and the value."""

    def __init__(self, dataset: Dataset, name: Any) -> None:
        self.dataset = dataset
        self.name = str(name)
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

    @functools.cached_property
    def gaps(self) -> np.ndarray:
        """Which of the distinct values mark a missing number or date."""
        return values.is_gap(self.coded[1])

    @functools.cached_property
    def numerals(self) -> Numerals:
        return Numerals.split(self.coded[1])

    @property
    def _written(self) -> ColumnType:
        return origin(self.dataset).written.get(fold_name(self.name), ColumnType())

    def refuse(self, rows: np.ndarray, problem: str) -> None:
        """Raises for the first of the masked rows, if there is one."""
        if not rows.any():
            return
        row = rows.argmax()
        index = self.series.index
        file, line = index[row] if index.nlevels > 1 else (self.dataset.name, index[row])
        codes, text = self.coded
        raise InputError(
            f"{file}, {index.names[-1] or 'row'} {line}: {text[codes[row]].as_py()[:60]!r} "
            f"in column {self.name!r} {problem}"
        )

    def by_row(self, of_distinct: np.ndarray, missing: Any) -> np.ndarray:
        return np.concatenate([of_distinct, [missing]])[self.coded[0]]

    def count(self, of_distinct: np.ndarray) -> int:
        """How many rows have one of the masked values."""
        return int(self.by_row(of_distinct, False).sum())

    def _files(self) -> Iterator[tuple[Any, "Cells"]]:
        """Each pooled source's rows and cells, since each writes numbers and dates its own way."""
        files = origin(self.dataset).files
        if not files or self.holds_numbers or self.holds_times:
            yield slice(None), self
            return
        for name, own in files.items():
            rows = self.series.index.get_level_values(0) == name
            frame = self.series[rows].to_frame(self.name)
            frame.attrs["origin"] = own
            yield rows, Cells(Dataset(name, frame), self.name)

    def _by_file(self, convert: Callable[["Cells"], np.ndarray]) -> np.ndarray:
        converted = np.empty(len(self.series))
        for rows, cells in self._files():
            converted[rows] = convert(cells)
        return converted

    @functools.cached_property
    def unit(self) -> str:
        """What stands beside most of the numbers, or a currency beside some; else nothing."""
        if self.holds_numbers:
            return ""
        units = self.numerals.units
        if not (dressed := units != "").any():
            return ""
        usual = pd.Series(self.by_row(units, "")[self.by_row(dressed, False)]).mode()[0]
        bare = self.numerals.readable & ~dressed & values.matches(self.coded[1], "[1-9]")
        if is_currency(usual) or self.count(dressed) >= self.count(bare):
            return usual
        return ""

    def numbers(self, unit: str | None = None) -> np.ndarray:
        """NaN where missing. They must be in the source's `unit`, if that is given."""
        if self.holds_numbers:
            numbers = self.series.to_numpy(np.float64, na_value=np.nan)
        else:
            numbers = self._by_file(Cells._parsed)
        self.refuse(np.isinf(numbers), "is infinite; give a finite number, or leave it empty")
        self._check_units(numbers, self.unit if unit is None else unit)
        return numbers

    def _parsed(self) -> np.ndarray:
        text = self.coded[1]
        written = self._written
        if (self.gaps | values.matches(text, "(?i)^(true|false)$")).all():
            return self.by_row(np.where(self.gaps, np.nan, values.matches(text, "^[tT]")), np.nan)
        readings = map(self.numerals.numbers, written.decimal or ".,")
        parsed = min(readings, key=lambda numbers: np.isnan(numbers).sum())
        self.refuse(
            self.by_row(np.isnan(parsed) & ~self.gaps, False),
            "is not a plain number, in a column of numbers; correct it, leave it empty, "
            "or train with the column in data.categorical or data.ignore",
        )
        if written.doubt:
            raise InputError(written.doubt)
        return self.by_row(parsed, np.nan)

    def _check_units(self, numbers: np.ndarray, unit: str) -> None:
        if not unit and self.unit and not changes_size(self.unit):
            unit = self.unit
            message = (
                f"column {self.name!r} is in {unit!r}; the source's numbers are taken to be too"
            )
            warn_once(self.dataset, f"unit {self.name}", message)
        fix = (
            f"is not {f'in {unit!r}' if unit else 'a plain number'}, as the column's other values "
            "are; write them all in one unit, or train with it in data.categorical or data.ignore"
        )
        bare = np.abs(numbers) > 0
        if not self.holds_numbers:
            units = self.numerals.units
            self.refuse(self.by_row((units != "") & (units != unit), False), fix)
            bare &= self.by_row(units == "", False)
        if changes_size(unit):
            self.refuse(bare, fix)

    @functools.cached_property
    def _dates(self) -> dict[bool, np.ndarray]:
        day_first = values.parse_dates(self.coded[1], day_first=True)
        if values.date_style(self.coded[1]) is None:
            return {True: day_first, False: day_first}
        return {True: day_first, False: values.parse_dates(self.coded[1], day_first=False)}

    def are_dates(self) -> np.ndarray:
        """Which of the distinct values are dates, in either order."""
        return ~np.isnan(np.fmax(*self._dates.values()))

    def lack_century(self) -> np.ndarray:
        """Which rows have a year of two digits. `seconds` takes those for 1950 to 2049."""
        if self.holds_times or self.holds_numbers:
            return np.zeros(len(self.series), bool)
        return self.by_row(values.lacks_century(self.coded[1]), False)

    def date_orders(self) -> DateOrders:
        """Those of the files that show whether their day comes before their month."""
        if self.holds_times or self.holds_numbers:
            return ()
        orders = [(values.date_style(c.coded[1]), c._written.day_first) for _, c in self._files()]
        return tuple((style, order) for style, order in orders if style and order is not None)

    def seconds(self, day_first: bool | None, orders: DateOrders = ()) -> np.ndarray:
        """Dates in their file's order, else in one of `orders` written alike, or `day_first`."""
        if self.holds_times:
            return values.to_seconds(self.series)
        return self._by_file(lambda cells: cells._own_seconds(day_first, orders))

    def _own_seconds(self, day_first: bool | None, orders: DateOrders) -> np.ndarray:
        text = self.coded[1]
        style = values.date_style(text) or ""
        # 10/11/2024 may come from a file that would write 1/2/2024, but not the other way round.
        if len(alike := {order for known, order in orders if style.endswith(known)}) == 1:
            (day_first,) = alike
        if self._written.day_first is not None:
            day_first = self._written.day_first
        if day_first is None:
            self.refuse(
                self.by_row(np.abs(self._dates[True] - self._dates[False]) > 0, False),
                "may have the day or the month first; set data.day_first to true or false",
            )
            seconds = np.fmax(*self._dates.values())
            form = ""
        else:
            seconds = self._dates[day_first]
            form = f" with the {'day' if day_first else 'month'} first, like the others"
        self.refuse(
            self.by_row(np.isnan(seconds) & ~self.gaps, False),
            f"is not a date{form}; write it as 2024-01-31, or train with the column in data.ignore",
        )
        return self.by_row(seconds, np.nan)
