"""Reading a table into a `Dataset` whose columns are numbers, times or categories of text."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxda.data.dataset import Dataset
from jaxda.data.folding import fold_name
from jaxda.data.tables.cells import Origin, quoted
from jaxda.data.tables.labels import (
    merge_spellings,
    to_groups,
    to_ids,
    to_labels,
    to_numeric_labels,
)
from jaxda.data.tables.options import (
    EXCEL_SUFFIXES,
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    TableOptions,
    file_key,
    split_suffixes,
)
from jaxda.data.tables.raw import RawTable, assign_roles, check_named_columns
from jaxda.data.tables.schema import Scan
from jaxda.data.tables.text_files import open_delimited, open_json_lines
from jaxda.data.tables.time_index import with_index_as_column, with_named_times
from jaxda.data.tables.typed_files import open_frame, open_parquet, open_workbook
from jaxda.data.tables.values import as_text, clean
from jaxda.errors import InputError

_log = logging.getLogger(__name__)


def read_table(path: Path, options: TableOptions) -> Dataset:
    """The whole table. The label, id, group and ignored columns may be absent."""
    return _Reader(*open_table(path, options), limited=True).whole()


def iter_table(path: Path, options: TableOptions) -> Iterator[Dataset]:
    """The table's features and ids, in chunks that are typed as `read_table` types the whole."""
    return _Reader(*open_table(path, options), limited=False).pieces()


def from_frame(
    frame: pd.DataFrame, options: TableOptions, name: str, *, every_row: bool = True
) -> Dataset:
    """As `read_table`, for a DataFrame, which is left unchanged.

    Unless `every_row` is needed, totals are left out. The index tells which rows are kept.
    """
    table = with_named_times(
        open_frame(with_index_as_column(frame, options), options, name), options
    )
    return _Reader(table, options, limited=False, every_row=every_row).whole()


def read_rows(table: RawTable, options: TableOptions) -> Dataset:
    """Every row of an opened table, even one that looks like a total."""
    return _Reader(table, options, limited=True, every_row=True).whole()


def require_label(path: Path, options: TableOptions) -> None:
    """Raises an InputError unless the table has labels, and every column the options name."""
    table, options = open_table(path, options)
    check_named_columns(table, options)
    label = assign_roles(table, options).label
    assert label is not None
    for _, cells in table.chunks([label]):
        if len(clean(as_text(cells[label])).drop_null()):
            return
    raise InputError(f"{path} has no values in its label column, {table.columns[label]!r}")


def open_table(path: Path, options: TableOptions) -> tuple[RawTable, TableOptions]:
    """The table, and the options for this very file."""
    path = Path(path)
    options = options.for_files(file_key(path))
    return with_named_times(_open_file(path, options), options), options


def _open_file(path: Path, options: TableOptions) -> RawTable:
    suffix, _ = split_suffixes(path)
    if path.is_dir() or (path.is_file() and suffix in PARQUET_SUFFIXES):
        return open_parquet(path, options)
    if not path.is_file():
        raise InputError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
    if suffix in EXCEL_SUFFIXES:
        return open_workbook(path, options)
    if suffix in JSON_SUFFIXES:
        return open_json_lines(path, options)
    return open_delimited(path, options)


def decimal_of(table: RawTable, options: TableOptions) -> str | None:
    """The mark to assume. A format with types has written its numbers with a point."""
    return "." if table.typed or table.unit != "line" else options.decimal or table.decimal


def _joined(parts: list[pa.Array]) -> pa.Array:
    if len({part.type for part in parts}) > 1:  # JSON has a type for each cell
        parts = list(map(as_text, parts))
    return pa.concat_arrays(parts)


class _Reader:
    """The second pass over a table, which converts its cells to the types that `Scan` found."""

    def __init__(
        self, table: RawTable, options: TableOptions, *, limited: bool, every_row: bool = False
    ) -> None:
        self.roles = assign_roles(table, options)
        scan = Scan(table, self.roles, limited=limited)
        while not every_row and (lines := scan.summary_lines()):
            for line in lines:
                _log.warning("%s: left out, as it sums up the other rows", table.at(line))
            table = table.without(lines)
            scan = Scan(table, self.roles, limited=limited)
        if not every_row:
            scan.refuse_named_totals()
        self.table = table
        self.rows = scan.rows
        self.types = scan.types(options)
        self.decimal = decimal_of(table, options)
        declared = frozenset(fold_name(table.columns[at]) for at in self.roles.categorical)
        has_classes = self.roles.label in self.roles.categorical
        has_gaps = table.places(np.array([scan.last_line]))[0] >= scan.rows
        written = {fold_name(table.columns[at]): t for at, t in self.types.items() if not t.dtype}
        self.origin = Origin(
            categorical=declared,
            positional=not options.header,
            merges_labels=options.robust and not has_classes,
            has_classes=has_classes,
            is_numbered=bool(has_gaps) and self.roles.id is None,
            written=written,
        )
        notes = table.notes + self.roles.notes
        if commas := [table.columns[at] for at, kind in self.types.items() if kind.decimal == ","]:
            notes.append(f"read the comma as the decimal mark in {quoted(commas)}")
        for note in notes:
            _log.info("%s: %s", table.name, note)

    def _frame(self, lines: np.ndarray, columns: dict[int, Any]) -> pd.DataFrame:
        named = {
            self.table.columns[at]: c if isinstance(c, np.ndarray) else c.to_pandas().array
            for at, c in columns.items()
        }
        frame = pd.DataFrame(named, index=pd.Index(lines, name=self.table.unit), copy=False)
        frame.attrs["origin"] = self.origin
        return frame

    def _ids(self, lines: np.ndarray, cells: pa.Array | None) -> np.ndarray | None:
        """The rows' own, or else their places, unless counting the rows gives those."""
        if cells is not None:
            return to_ids(cells)
        return self.table.places(lines) if self.origin.is_numbered else None

    def pieces(self) -> Iterator[Dataset]:
        id_ = self.roles.id
        for lines, cells in self.table.chunks([*self.types, *([] if id_ is None else [id_])]):
            columns = {at: kind.convert(cells[at]) for at, kind in self.types.items()}
            ids = self._ids(lines, None if id_ is None else cells[id_])
            yield Dataset(self.table.name, self._frame(lines, columns), ids=ids)

    def whole(self) -> Dataset:
        roles = self.roles
        name = self.table.name
        # Numbers go straight to their place, since joining chunks would double the memory.
        filled = {at: np.empty(self.rows, t.dtype) for at, t in self.types.items() if t.dtype}
        kept = [*self.types, roles.label, roles.id, roles.group, roles.weight]
        parts: dict[int, list[pa.Array]] = {
            at: [] for at in kept if at is not None and at not in filled
        }
        lines = np.empty(self.rows, np.int64)
        start = 0
        for numbers, cells in self.table.chunks([*filled, *parts]):
            rows = slice(start, start + len(numbers))
            start = rows.stop
            lines[rows] = numbers
            for at, column in filled.items():
                column[rows] = self.types[at].convert(cells[at])
            for at, part in parts.items():
                part.append(self.types[at].convert(cells[at]) if at in self.types else cells[at])
        if start != self.rows:
            raise InputError(f"{name} changed while it was being read; run the command again")

        label, ids, group, weight = (
            None if at is None else _joined(parts[at])
            for at in (roles.label, roles.id, roles.group, roles.weight)
        )
        frame = self._frame(
            lines,
            {at: filled[at] if at in filled else pa.chunked_array(parts[at]) for at in self.types},
        )
        parts.clear()
        pa.default_memory_pool().release_unused()
        labels = None if label is None else to_labels(label, typed=self.table.typed)
        numeric_labels = None
        if labels is not None:
            labels = merge_spellings(name, labels, merge=self.origin.merges_labels)
            numeric_labels = to_numeric_labels(label, self.decimal)
        return Dataset(
            name,
            frame,
            labels,
            ids=self._ids(lines, ids),
            groups=None if group is None else to_groups(name, group),
            weights=None if weight is None else to_numeric_labels(weight, self.decimal).values,
            numeric_labels=numeric_labels,
        )
