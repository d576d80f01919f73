"""A first pass over a table, which fixes each column's type for all of its chunks."""

import dataclasses
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxda.data.tables import limits
from jaxda.data.tables.raw import Chunk, RawTable
from jaxda.data.tables.roles import Roles
from jaxda.data.tables.values import TEXT, as_text, clean, matches, parse_numbers
from jaxda.errors import InputError

COMPACT_CELLS = 10_000_000  # larger tables hold in float32 the columns that fit it
_TOTAL = re.compile(r"(grand )?(totals?|sum)\b\W*", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class ColumnType:
    """How a column is held: as NumPy's `dtype`, or as categories of text if that is None."""

    dtype: Any = None
    decimal: str = "."

    def convert(self, cells: pa.Array) -> Any:
        if self.dtype is None:
            return clean(as_text(cells)).dictionary_encode()
        if cells.type == TEXT:
            return parse_numbers(cells, self.decimal)[0].astype(self.dtype)
        return cells.to_numpy(zero_copy_only=False).astype(self.dtype)


@dataclasses.dataclass
class _Evidence:
    """What the cells seen so far say about a column."""

    decimals: list[str]  # the marks with which every cell is a number
    marked: tuple[int, str] | None = None  # the first number with a point or a comma
    zero_padded: bool = False
    times: bool = False
    exact: bool = True  # in float32
    largest: float = 0.0
    offset: float = 0.0
    spread: float = 0.0

    def add(self, lines: np.ndarray, cells: pa.Array) -> None:
        if pa.types.is_boolean(cells.type):
            self.decimals = []
        if not self.decimals:
            return
        if pa.types.is_timestamp(cells.type):
            self.times = True
        elif cells.type == TEXT:
            self._add_text(lines, cells)
        else:
            self._add_numbers(cells.to_numpy(zero_copy_only=False).astype(np.float64))

    def _add_text(self, lines: np.ndarray, text: pa.Array) -> None:
        if self.marked is None:
            distinct = clean(text.unique())
            self.zero_padded |= bool(matches(distinct, r"^0\d+$").any())
            if matches(distinct, "[.,]").any():
                row = matches(text, "[.,]").argmax()
                self.marked = int(lines[row]), text[row].as_py().strip()
        values = None
        for decimal in list(self.decimals):
            if self.marked or values is None:  # without a mark, the two readings are the same
                values, unreadable = parse_numbers(text, decimal)
            if unreadable.any():
                self.decimals.remove(decimal)
            else:
                self._add_numbers(values)

    def _add_numbers(self, values: np.ndarray) -> None:
        values = values[np.isfinite(values)]
        if not len(values):
            return
        sample = np.unique(values[:: 1 + len(values) // 256])
        quarter = len(sample) // 4
        self.largest = max(self.largest, np.abs(values).max())
        self.offset = max(self.offset, abs(sample[len(sample) // 2]))
        with np.errstate(over="ignore"):
            self.exact &= bool((values.astype(np.float32) == values).all())
            self.spread = max(self.spread, sample[-1 - quarter] - sample[quarter])

    def fits_float32(self) -> bool:
        """False for values such as timestamps, whose differences are small beside their size."""
        return self.exact or (1e-30 < self.largest < 1e30 and self.offset <= 50 * self.spread)


def _decimal(table: RawTable, at: int, seen: _Evidence, known: set[str], given: str | None) -> str:
    """A column's decimal mark: by its own values, the option, other columns, or the format."""
    if len(seen.decimals) == 1 or seen.marked is None:
        return seen.decimals[0]
    line, value = seen.marked
    if given or len(known) == 1:
        return given or next(iter(known))
    if not known and table.decimal and table.decimal in value:
        return table.decimal
    raise InputError(
        f"{table.at(line)}: {value!r} in column {table.columns[at]!r} may have a decimal mark or "
        'a thousands separator; set data.decimal to "." or ",", whichever marks decimals'
    )


def _check_nameless(table: RawTable, at: int, lines: np.ndarray, cells: pa.Array) -> None:
    text = as_text(cells)
    for row in np.flatnonzero(matches(text, r"\S"))[:1]:
        raise InputError(
            f"{table.at(lines[row])}: {text[row].as_py()!r} is in the column at position {at}, "
            "which has no name; name it in a header of one row, or delete it"
        )


def _check_total(table: RawTable, last: Chunk) -> None:
    """A spreadsheet's row of sums would pass for one more example."""
    lines, cells = last
    for at in sorted(cells):
        if cells[at].type == TEXT and _TOTAL.fullmatch((word := cells[at][-1].as_py()) or ""):
            alone = pc.sum(pc.equal(cells[at], word)).as_py() == 1
            if alone and any(not clean(as_text(c[-1:]))[0].is_valid for c in cells.values()):
                raise InputError(
                    f"{table.at(lines[-1])}: {word!r} looks like a row of totals; delete the "
                    "row, or move it up if it is an example"
                )


def survey(
    table: RawTable, roles: Roles, decimal: str | None, limited: bool
) -> tuple[int, dict[int, ColumnType]]:
    """The number of rows and the features' types. If `limited`, the table must fit in memory."""
    evidence = {
        at: _Evidence([] if at in roles.categorical else [".", ","]) for at in roles.features
    }
    others = {roles.label, roles.id, roles.group, *roles.nameless}
    rows, last = 0, None
    if limited:
        limits.check_cells(table.name, table.rows * len(evidence))
    for last in table.chunks([*evidence, *(at for at in others if at is not None)]):
        lines, cells = last
        rows += len(lines)
        if limited:
            limits.check_cells(table.name, rows * len(evidence))
        for at, seen in evidence.items():
            seen.add(lines, cells[at])
        for at in roles.nameless:
            _check_nameless(table, at, lines, cells[at])
    if last is None:
        raise InputError(f"{table.name} has no rows")
    if not table.typed:
        _check_total(table, last)

    known = {seen.decimals[0] for seen in evidence.values() if len(seen.decimals) == 1}
    compact = rows * len(evidence) > COMPACT_CELLS
    types = {}
    for at, seen in evidence.items():
        if seen.times:
            types[at] = ColumnType("datetime64[us]")
        elif not seen.decimals or (seen.zero_padded and not seen.marked):
            types[at] = ColumnType()
        else:
            single = compact and seen.fits_float32()
            mark = _decimal(table, at, seen, known, decimal)
            types[at] = ColumnType(np.float32 if single else np.float64, mark)
    return rows, types
