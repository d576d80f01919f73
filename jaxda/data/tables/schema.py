"""Infers each column's type in a first pass over a table, so that all its chunks agree."""

import dataclasses
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxda.data.tables import limits, totals
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.raw import Chunk, RawTable, Roles
from jaxda.data.tables.subtotals import Ledger
from jaxda.data.tables.totals import Tally
from jaxda.data.tables.values import (
    LIKE_EXPONENT,
    TEXT,
    ZERO_PADDED,
    Numerals,
    as_text,
    clean,
    day_first_votes,
    is_gap,
    is_present,
    matches,
    parse_numbers,
)
from jaxda.errors import InputError

COMPACT_CELLS = 10_000_000  # larger tables hold in float32 the columns that fit it
_TOTAL = re.compile(r"(grand )?(totals?|sum)\b\W*", re.IGNORECASE)

_GLANCE = 64  # cells; a failure on these saves parsing a whole chunk

Readings = dict[str, np.ndarray]  # the cells' numbers, by the decimal mark that gives them


@dataclasses.dataclass(frozen=True)
class ColumnType:
    """How a column is held, and how it is written.

    Text stays text, since only a model knows whether "72 kg" is a number or a category.

    Attributes:
        dtype: NumPy's, or None for categories of text.
        decimal: the decimal mark, if one reads all of its numbers.
        doubt: the error to give if text is taken for numbers, whose mark could be either.
        day_first: the order in its dates, if the file or an option shows it.
    """

    dtype: Any = None
    decimal: str | None = None
    doubt: str | None = None
    day_first: bool | None = None

    def convert(self, cells: pa.Array) -> Any:
        if self.dtype is None:
            return clean(as_text(cells)).dictionary_encode()
        if cells.type == TEXT:
            return parse_numbers(cells, self.decimal or ".")[0].astype(self.dtype)
        return cells.to_numpy(zero_copy_only=False).astype(self.dtype)


@dataclasses.dataclass
class Evidence:
    """What the cells seen so far say about a column.

    Attributes:
        tallies: one for each decimal mark with which all of its numbers can be read.
        plain: whether it holds nothing but numbers, with no unit and no word among them.
        marked: the line and the text of the first number with a point or a comma.
        coded: whether a cell before that one looks like a code: 007 or 1E2.
        unmarked: the largest number without a mark, while the decimal mark is in doubt.
        padded: whether a number with a mark ends in 0, meanwhile.
        day_first: the votes of its dates for the day before the month.
        latest: the numbers in the last cells that were added.
    """

    tallies: dict[str, Tally] = dataclasses.field(
        default_factory=lambda: dict.fromkeys(".,", Tally())
    )
    plain: bool = True
    marked: tuple[int, str] | None = None
    coded: bool = False
    unmarked: float = 0.0
    padded: bool = False
    day_first: int = 0
    times: bool = False
    exact: bool = True  # in float32
    largest: float = 0.0
    offset: float = 0.0
    spread: float = 0.0
    latest: Readings = dataclasses.field(default_factory=dict)

    def add(self, lines: np.ndarray, cells: pa.Array) -> None:
        if pa.types.is_timestamp(cells.type) or pa.types.is_boolean(cells.type):
            self.times = pa.types.is_timestamp(cells.type)
            self._add_readings({})
            self.plain = False
        elif cells.type == TEXT:
            self._add_text(lines, cells)
        elif self.tallies:
            numbers = cells.to_numpy(zero_copy_only=False).astype(np.float64)
            self._add_readings(dict.fromkeys(self.tallies, numbers))

    def _add_text(self, lines: np.ndarray, text: pa.Array) -> None:
        if self.tallies:
            if self.marked is None:
                self._seek_mark(lines, text)
            readings = self._plain_readings(text) if self.plain else {}
            self.plain = bool(readings)
            readings = readings or self._dressed_readings(text)
            if len(readings) == 2:
                self._weigh_marks(text, readings)
            self._add_readings(readings)
        if not self.plain:
            self.day_first += day_first_votes(clean(text.unique()))

    def _seek_mark(self, lines: np.ndarray, text: pa.Array) -> None:
        distinct = clean(text.unique())
        self.coded |= bool(matches(distinct, f"{ZERO_PADDED}|{LIKE_EXPONENT}").any())
        if matches(distinct, r"[.,]\d|\d[.,]").any():
            row = matches(text, r"[.,]\d|\d[.,]").argmax()
            self.marked = int(lines[row]), text[row].as_py().strip()

    def _plain_readings(self, text: pa.Array) -> Readings:
        # Without a mark, the two readings are the same.
        marks = list(self.tallies) if self.marked else ["."]
        readings = {}
        for mark in marks:
            if len(self.tallies) == 2 and parse_numbers(text[:_GLANCE], mark)[1].any():
                continue
            numbers, unreadable = parse_numbers(text, mark)
            if not unreadable.any():
                readings[mark] = numbers
        if readings and not self.marked:
            return dict.fromkeys(self.tallies, readings["."])
        return readings

    def _dressed_readings(self, text: pa.Array) -> Readings:
        """Reads numbers with units, or with some words among them. Empty if most are words."""
        coded = text.dictionary_encode(null_encoding="encode")
        distinct = clean(coded.dictionary)
        rows = coded.indices.to_numpy()
        numerals = Numerals.split(distinct)
        readings = {mark: numerals.numbers(mark) for mark in ".,"}
        read = ~np.isnan(np.fmax(*readings.values()))
        words = is_present(distinct) & ~read & ~is_gap(distinct)
        if words[rows].sum() > max(_GLANCE, read[rows].sum()):
            return {}
        sound = [mark for mark in self.tallies if not np.isnan(readings[mark][read]).any()]
        return {mark: readings[mark][rows] for mark in sound}

    def _weigh_marks(self, text: pa.Array, readings: Readings) -> None:
        unmarked = readings["."][readings["."] == readings[","]]
        self.unmarked = np.abs(unmarked).max(initial=self.unmarked)
        self.padded |= bool(self.marked and matches(text, r"\.\d\d0").any())

    def _add_readings(self, readings: Readings) -> None:
        before = self.tallies
        self.latest = readings
        self.tallies = {}
        for mark, numbers in readings.items():
            if self.tallies and not self.marked:
                self.tallies[mark] = self.tallies["."]
            else:
                self.tallies[mark] = before[mark].plus(numbers)
                self._add_sizes(numbers)

    def _add_sizes(self, values: np.ndarray) -> None:
        values = values[np.isfinite(values)]
        if not len(values):
            return
        sample = np.unique(values[:: 1 + len(values) // 256])
        quarter = len(sample) // 4
        self.largest = max(self.largest, np.abs(values).max())
        self.offset = max(self.offset, abs(sample[len(sample) // 2]))
        with np.errstate(over="ignore"):
            self.exact = self.exact and bool((values.astype(np.float32) == values).all())
            self.spread = max(self.spread, sample[-1 - quarter] - sample[quarter])

    def fits_float32(self) -> bool:
        """False for values such as timestamps, whose differences are small beside their size."""
        return self.exact or (1e-30 < self.largest < 1e30 and self.offset <= 50 * self.spread)

    def points_may_group(self) -> bool:
        """Whether 1.250 stands beside 950, as it would if the point marked thousands."""
        return 100 <= self.unmarked < 10_000 or (self.padded and 0 < self.unmarked < 100)


class Scan:
    """One pass over a table. If `limited`, the table must fit in memory."""

    def __init__(self, table: RawTable, roles: Roles, *, limited: bool) -> None:
        self.table = table
        self.rows = 0
        self._seen = {at: Evidence() for at in roles.features if at not in roles.categorical}
        self._features = roles.features
        self._edges = np.zeros(0, int)
        width = len(roles.features)
        if limited:
            limits.check_cells(table.name, table.count(limits.MAX_CELLS // width) * width)
        self._ledger = Ledger(label=roles.label, id_=roles.id)
        numeric = dict(self._seen)
        if roles.label is not None:
            numeric = {roles.label: Evidence()} | numeric
        others = {roles.label, roles.id, roles.group, *roles.nameless}
        if not table.columns[0]:  # a saved index, which may name a total
            others.add(0)
        for chunk in table.chunks([*roles.features, *(at for at in others if at is not None)]):
            self._last = chunk
            lines, cells = chunk
            self.rows += len(lines)
            self._edges = totals.edges(np.concatenate([self._edges, lines]))
            if limited:
                limits.check_cells(table.name, self.rows * width)
            for at, seen in numeric.items():
                seen.add(lines, cells[at])
            plain = {at for at, seen in numeric.items() if seen.plain}
            self._ledger.add(chunk, {at: seen.latest for at, seen in numeric.items()}, plain)
            for at in roles.nameless:
                _check_nameless(table, at, lines, cells[at])
        if not self.rows:
            raise InputError(f"{table.name} has no rows")
        self.last_line = int(self._edges[-1])

    def summary_lines(self) -> list[int]:
        """The lines that hold sums or averages of the others."""
        for marks in (".,", ",."):
            tallies = [
                seen.tallies.get(marks[0]) or seen.tallies[marks[1]]
                for seen in self._seen.values()
                if seen.tallies
            ]
            found = totals.summary_rows(tallies, lambda at: self._ledger.is_marked(self._edges[at]))
            if found:
                return self._edges[found].tolist()
        return self._ledger.subtotals()

    def refuse_named_totals(self) -> None:
        for line in self._ledger.named_totals()[:1]:
            raise InputError(
                f"{self.table.at(line)} is called a total and is larger than the other rows, but "
                "is not the sum of those beside it; delete it, or rename it if it is an example"
            )

    def types(self, options: TableOptions) -> dict[int, ColumnType]:
        if not self.table.typed:
            _check_total(self.table, self._last)
        settled = [seen for seen in self._seen.values() if len(seen.tallies) == 1]
        marks = {mark for seen in settled if seen.plain for mark in seen.tallies}
        marks = marks or {mark for seen in settled for mark in seen.tallies}
        decimal = options.decimal or _agreed(marks)
        day_first = options.day_first
        if day_first is None:
            day_first = _agreed({s.day_first > 0 for s in self._seen.values() if s.day_first})
        types = dict.fromkeys(self._features, ColumnType())
        for at, seen in self._seen.items():
            mark, doubt = self._decimal(at, decimal, assume=not marks)
            order = seen.day_first > 0 if seen.day_first else day_first
            types[at] = ColumnType(self._dtype(seen), mark, doubt, order)
            if doubt and types[at].dtype:
                raise InputError(doubt)
        return types

    def _dtype(self, seen: Evidence) -> Any:
        if seen.times:
            return "datetime64[us]"
        if not seen.plain or (seen.coded and not seen.marked):
            return None
        if self.rows * len(self._features) > COMPACT_CELLS and seen.fits_float32():
            return np.float32
        return np.float64

    def _decimal(
        self, at: int, known: str | None, *, assume: bool
    ) -> tuple[str | None, str | None]:
        """A column's decimal mark, by its own values, by what is `known`, or by the format."""
        seen = self._seen[at]
        table = self.table
        if len(seen.tallies) < 2 or seen.marked is None:
            return next(iter(seen.tallies), None), None
        if known:
            return known, None
        line, value = seen.marked
        if assume and table.decimal and table.decimal in value and not seen.points_may_group():
            return table.decimal, None
        return None, (
            f"{table.at(line)}: {value!r} in column {table.columns[at]!r} may have a decimal mark "
            'or a thousands separator; set data.decimal to "." or ",", whichever marks decimals'
        )


def _agreed(opinions: set[Any]) -> Any:
    return next(iter(opinions)) if len(opinions) == 1 else None


def _check_nameless(table: RawTable, at: int, lines: np.ndarray, cells: pa.Array) -> None:
    text = as_text(cells)
    for row in np.flatnonzero(matches(text, r"\S"))[:1]:
        raise InputError(
            f"{table.at(lines[row])}: {text[row].as_py()!r} is in the column at position {at}, "
            "which has no name; name it in a header of one row, or delete it"
        )


def _check_total(table: RawTable, last: Chunk) -> None:
    """A row that is called a total may no longer add up, if rows were deleted."""
    lines, cells = last
    for at in sorted(cells):
        if cells[at].type != TEXT:
            continue
        word = cells[at][-1].as_py() or ""
        if not _TOTAL.fullmatch(word):
            continue
        is_alone = pc.sum(pc.equal(cells[at], word)).as_py() == 1
        has_empty_cell = any(not clean(as_text(c[-1:]))[0].is_valid for c in cells.values())
        if is_alone and has_empty_cell:
            raise InputError(
                f"{table.at(lines[-1])}: {word!r} looks like a row of totals; delete the "
                "row, or move it up if it is an example"
            )
