"""A first pass over a table, which fixes each column's type for all of its chunks."""

import dataclasses
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxda.data.tables import limits, totals
from jaxda.data.tables.evidence import Evidence
from jaxda.data.tables.numerals import parse_numbers
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.raw import Chunk, RawTable
from jaxda.data.tables.roles import Roles
from jaxda.data.tables.values import TEXT, as_text, clean, matches
from jaxda.errors import InputError

COMPACT_CELLS = 10_000_000  # larger tables hold in float32 the columns that fit it
_TOTAL = re.compile(r"(grand )?(totals?|sum)\b\W*", re.IGNORECASE)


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


class Survey:
    """What one pass shows. If `limited`, the table must fit in memory."""

    def __init__(self, table: RawTable, roles: Roles, limited: bool) -> None:
        self.table, self.rows = table, 0
        self._seen = {at: Evidence() for at in roles.features if at not in roles.categorical}
        self._features = roles.features
        self._edges = np.zeros(0, int)
        width = len(roles.features)
        if limited:
            limits.check_cells(table.name, table.count(limits.MAX_CELLS // width) * width)
        others = {roles.label, roles.id, roles.group, *roles.nameless}
        for chunk in table.chunks([*roles.features, *(at for at in others if at is not None)]):
            self._last = lines, cells = chunk
            self.rows += len(lines)
            self._edges = totals.edges(np.concatenate([self._edges, lines]))
            if limited:
                limits.check_cells(table.name, self.rows * width)
            for at, seen in self._seen.items():
                seen.add(lines, cells[at])
            for at in roles.nameless:
                _check_nameless(table, at, lines, cells[at])
        if not self.rows:
            raise InputError(f"{table.name} has no rows")

    def summary_lines(self) -> list[int]:
        """The lines that hold sums or averages of the others."""
        for marks in (".,", ",."):
            tallies = [
                seen.tallies.get(marks[0]) or seen.tallies[marks[1]]
                for seen in self._seen.values()
                if seen.tallies
            ]
            if found := totals.summary_rows(tallies):
                return self._edges[found].tolist()
        return []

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

    def _decimal(self, at: int, known: str | None, assume: bool) -> tuple[str | None, str | None]:
        """A column's decimal mark, by its own values, by what is `known`, or by the format."""
        seen, table = self._seen[at], self.table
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
        if cells[at].type == TEXT and _TOTAL.fullmatch((word := cells[at][-1].as_py()) or ""):
            alone = pc.sum(pc.equal(cells[at], word)).as_py() == 1
            if alone and any(not clean(as_text(c[-1:]))[0].is_valid for c in cells.values()):
                raise InputError(
                    f"{table.at(lines[-1])}: {word!r} looks like a row of totals; delete the "
                    "row, or move it up if it is an example"
                )
