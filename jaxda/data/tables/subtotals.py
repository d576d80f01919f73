"""Knowing subtotals by their values: each sums the run of rows between it and the last."""

import itertools
from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxda.data.tables.raw import Chunk
from jaxda.data.tables.totals import last_digit
from jaxda.data.tables.values import TEXT, as_text, clean, is_present, matches

_MOST_ROWS = 2**20  # of a spreadsheet, which is where subtotals come from
_COLUMNS = 8
_WINDOWS = 64, 1024, 16_384  # the rows in which a run's end is sought
_CHANCE_OF_ONE = 0.02  # that an example would fit as well
_CHANCE_OF_ALL = 1e-7

_TOTAL = (
    r"(?i)(^|\PL)((sub|sous)?tota(l|ls|le|les|al|ux)|sum|suma|somme|(zwischen)?summe|gesamt"
    r"|(gesamt)?ergebnis|итого?)($|\PL)|[合小总総][計计]"
)
_MEAN = (
    r"(?i)(^|\PL)(means?|averages?|avg|overall|mittel(wert)?|durchschnitt|moyenne|m[eé]dia"
    r"|promedio|gemiddelde|среднее|ø)($|\PL)|平均"
)


class Ledger:
    """A few of a table's columns of numbers, and the rows that look unlike examples."""

    def __init__(self, *, label: int | None, id_: int | None) -> None:
        self._label = label
        self._id = id_
        self._rows = 0
        self._lines: list[np.ndarray] = []
        self._numbers: dict[int, list[Mapping[str, np.ndarray]]] = {}
        self._named: dict[str, set[int]] = {_TOTAL: set(), _MEAN: set()}
        self._odd: dict[str, set[int]] = {"id": set(), "label": set()}

    def add(
        self,
        chunk: Chunk,
        readings: Mapping[int, Mapping[str, np.ndarray]],
        plain: Collection[int],
    ) -> None:
        """`readings` are each column's numbers by decimal mark, and `plain` ones have no word."""
        lines, cells = chunk
        if not self._rows:
            numeric = (at for at, numbers in readings.items() if numbers)
            self._numbers = {at: [] for at in itertools.islice(numeric, _COLUMNS)}
        self._rows += len(lines)
        if self._rows > _MOST_ROWS:
            self._numbers = {}
            return
        self._lines.append(lines)
        for at, parts in self._numbers.items():
            parts.append(readings[at])
        for at, column in cells.items():
            if column.type == TEXT and at not in plain:
                self._add_names(lines, column)
        if self._id is not None:
            self._note_odd("id", lines[~matches(as_text(cells[self._id]), r"\d")])
        if self._label is not None:
            text = clean(as_text(cells[self._label]))
            self._note_odd("label", lines[~is_present(text) | matches(text, r"[.,]\d*[1-9]")])

    def _add_names(self, lines: np.ndarray, text: pa.Array) -> None:
        short = text.filter(pc.less(pc.binary_length(text), 60)).unique()
        for pattern, named in self._named.items():
            if len(names := short.filter(matches(short, pattern))):
                named.update(lines[pc.is_in(text, names).to_numpy(zero_copy_only=False)].tolist())

    def _note_odd(self, role: str, lines: np.ndarray) -> None:
        self._odd[role].update(lines[:2].tolist())

    def is_marked(self, line: int) -> bool:
        """Whether a row is called a summary, or alone lacks an id or a label like the others'."""
        return self._is_named(line) or {line} in self._odd.values()

    def _is_named(self, line: int) -> bool:
        # A word that many rows have is a category.
        return any(line in x and 2 * len(x) < self._rows for x in self._named.values())

    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        """The lines, and their numbers."""
        lines = np.concatenate(self._lines)
        columns = [np.zeros((len(lines), 0))]
        for parts in self._numbers.values():
            if mark := next(iter(parts[-1]), None):  # the marks only ever get fewer
                columns.append(np.concatenate([part[mark] for part in parts]))
        numbers = np.column_stack(columns)
        numbers[np.isinf(numbers)] = np.nan
        return lines, numbers[:, ~np.isnan(numbers).all(axis=0)]

    def subtotals(self) -> list[int]:
        """The lines that sum the rows above or below them, or are named and average them."""
        lines, numbers = self._table()
        if not numbers.size:
            return []
        for averages in (False, True)[: 1 + bool(self._named[_MEAN])]:
            # A grand total may come before the first run.
            for step, start in itertools.product((1, -1), (0, 1)):
                with np.errstate(all="ignore"):
                    rows = _Runs(numbers[::step][start:], averages=averages).ends()
                found = lines[::step][start:][rows].tolist()
                if found := [line for line in found if not averages or self._is_named(line)]:
                    return sorted(found)
        return []

    def named_totals(self) -> list[int]:
        """The lines that are called totals, and are far above the rest in most columns."""
        if not self._named[_TOTAL]:
            return []
        lines, numbers = self._table()
        is_named = np.isin(lines, list(self._named[_TOTAL]))
        if is_named.mean() > 0.4:
            return []
        unnamed = np.abs(numbers[~is_named])
        largest = np.fmax.reduce(unnamed)
        sizes = np.abs(numbers[is_named])
        is_large = 2 * (sizes > 2 * largest).sum(axis=1) > np.isfinite(sizes).sum(axis=1)
        return lines[is_named][is_large].tolist()


class _Runs:
    """Cuts rows of numbers into runs, each of which ends in its sum, or if `averages`, its mean."""

    def __init__(self, numbers: np.ndarray, *, averages: bool) -> None:
        self._numbers = numbers
        self._averages = averages
        self._sample = numbers[:: 1 + len(numbers) // 1000]
        self._digit = np.fmin.reduce(last_digit(self._sample), initial=1)
        gaps = np.diff(np.sort(self._sample, axis=0), axis=0)
        self._spacing = np.fmin.reduce(np.where(gaps > 0, gaps, np.nan), initial=np.inf)

    def ends(self) -> list[int]:
        """Nothing, unless together they fit too well for chance."""
        ends: list[int] = []
        sums = np.zeros((0, self._numbers.shape[1]))  # of the rows since each run began
        sizes = np.zeros((0, 1))
        start = copies = 0
        chance = 1.0
        while start < len(self._numbers):
            # A total of several runs follows the last one's own.
            if not self._averages and self._is_among(self._numbers[start], sums, sizes):
                end = start
            elif found := self._end_of_run(start):
                end = found[0]
                chance *= found[1]
                copies = 0
            elif self._is_copied(start) and copies < 20:  # a run of one row
                end = start + 1
                copies += 1
            else:
                break
            if end > start:
                sums = np.vstack([sums[-1000:], np.zeros(sums.shape[1])])
                sums += np.nansum(self._numbers[start:end], axis=0)
                sizes = np.vstack([sizes[-1000:], [0]]) + end - start
            ends.append(end)
            start = end + 1
        if start < len(self._numbers) - 1:  # so the last copies are no part of the pattern
            ends = ends[: len(ends) - copies]
        if 2 * start < len(self._numbers):  # a pattern that soon stops needs far more evidence
            chance **= 0.5
        return ends if chance < _CHANCE_OF_ALL else []

    def _is_copied(self, row: int) -> bool:
        pair = self._numbers[row : row + 2]
        if len(pair) < 2 or np.isnan(pair[1]).all():
            return False
        return bool((pair[0] == pair[1])[~np.isnan(pair[1])].all())

    def _slack(self, expected: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The numbers that were added up may have been rounded since."""
        is_fine = self._digit < np.abs(expected) / sizes / 100
        rounding = 0.501 * self._averages + np.where(is_fine, np.sqrt(sizes) * 0.6, 0)
        return self._digit * rounding + 1e-6 * np.abs(expected)

    def _is_among(self, row: np.ndarray, sums: np.ndarray, sizes: np.ndarray) -> bool:
        """Whether most of the row's numbers are those of one of the `sums`."""
        fits = (np.abs(row - sums) <= self._slack(sums, sizes)) & (row != 0)
        return bool((2 * fits.sum(axis=1) > (np.abs(row) > 0).sum()).any())

    def _end_of_run(self, start: int) -> tuple[int, float] | None:
        """The first row that sums two or more from `start`, and the chance of so good a fit."""
        for window in _WINDOWS[: 2 if self._is_copied(start) else None]:
            block = self._numbers[start : start + window]
            rows = block[1:]
            sizes = np.cumsum(np.abs(block[:-1]) > 0, axis=0)
            sums = np.nancumsum(block[:-1], axis=0)
            means = sums / np.cumsum(np.isfinite(block[:-1]), axis=0)
            expected = means if self._averages else sums
            slack = self._slack(expected, sizes)
            fits = (np.abs(rows - expected) <= slack) & (sizes > 1) & (rows != block[:-1])
            # A key, such as the year, may be repeated, and a rate may be averaged.
            is_neutral = (rows == block[:-1]) | (np.abs(rows - means) <= self._digit)
            misfits = np.isfinite(rows) & ~fits & ~is_neutral
            for at in np.flatnonzero(fits.sum(axis=1) >= np.maximum(1, misfits.sum(axis=1)))[:50]:
                chance = self._chance(rows[at], block[: at + 1], fits[at], slack[at])
                if chance * 4 ** misfits[at].sum() < _CHANCE_OF_ONE:
                    return start + 1 + int(at), chance
            if start + window >= len(self._numbers):
                break
        return None

    def _chance(
        self, row: np.ndarray, run: np.ndarray, fits: np.ndarray, slack: np.ndarray
    ) -> float:
        """That an example has these numbers, which is less the more they exceed the run's."""
        sizes = (np.abs(run) > 0).sum(axis=0)
        times = sizes if self._averages else sizes * np.abs(row) / np.nansum(np.abs(run), axis=0)
        by_precision = np.maximum(self._spacing, 2 * slack) / np.abs(row) * (2 / times) ** 2
        # Where signs differ, the sum stays among the examples, and meets many of them.
        by_precision *= sizes / times
        repeats = (np.abs(self._sample - row) <= slack).sum(axis=0) - 1
        chances = np.minimum(1, np.maximum(by_precision, repeats / len(self._sample)))[fits]
        # Columns may move together, so the best counts in full and the others for little.
        best, *others = np.sort(chances)
        return float(max(best, 1e-4 / len(run) ** 2) * np.maximum(others, 0.3).prod())
