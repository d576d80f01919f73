"""What a column's cells show of how it is written, gathered a chunk at a time."""

import dataclasses

import numpy as np
import pyarrow as pa

from jaxda.data.tables import dates
from jaxda.data.tables.numerals import LIKE_EXPONENT, ZERO_PADDED, Numerals, parse_numbers
from jaxda.data.tables.totals import Tally
from jaxda.data.tables.values import TEXT, clean, is_gap, is_present, matches

_GLANCE = 64  # cells; a failure on these saves parsing a whole chunk

Readings = dict[str, np.ndarray]  # the cells' numbers, by the decimal mark that gives them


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

    def add(self, lines: np.ndarray, cells: pa.Array) -> None:
        if pa.types.is_timestamp(cells.type) or pa.types.is_boolean(cells.type):
            self.times = pa.types.is_timestamp(cells.type)
            self.tallies, self.plain = {}, False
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
            self.day_first += dates.day_first_votes(clean(text.unique()))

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
        """Of numbers with units, or with some words among them. None, if most cells are words."""
        coded = text.dictionary_encode(null_encoding="encode")
        distinct, rows = clean(coded.dictionary), coded.indices.to_numpy()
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
        before, self.tallies = self.tallies, {}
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
