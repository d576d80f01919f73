"""Reading a table into a `Dataset` whose columns are numbers, times or categories of text."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxda.data.dataset import Dataset
from jaxda.data.tables.cells import Origin, quoted
from jaxda.data.tables.delimited import open_delimited
from jaxda.data.tables.labels import to_groups, to_ids, to_labels
from jaxda.data.tables.options import EXCEL_SUFFIXES, PARQUET_SUFFIXES, TableOptions
from jaxda.data.tables.raw import RawTable
from jaxda.data.tables.roles import assign_roles, check_named_columns
from jaxda.data.tables.survey import survey
from jaxda.data.tables.typed import open_frame, open_parquet, open_workbook
from jaxda.data.tables.values import as_text, clean, fold_name
from jaxda.errors import InputError

_log = logging.getLogger(__name__)


def read_table(path: Path, options: TableOptions) -> Dataset:
    """The whole table. The label, id, group and ignored columns may be absent."""
    return _Reader(_open(path, options), options, limited=True).whole()


def iter_table(path: Path, options: TableOptions) -> Iterator[Dataset]:
    """The table's features and ids, in chunks that are typed as `read_table` types the whole."""
    return _Reader(_open(path, options), options, limited=False).pieces()


def from_frame(frame: pd.DataFrame, options: TableOptions, name: str) -> Dataset:
    """As `read_table`, for a DataFrame, which is left unchanged."""
    return _Reader(open_frame(frame, options, name), options, limited=False).whole()


def require_label(path: Path, options: TableOptions) -> None:
    """Raises an InputError unless the table has labels, and every column the options name."""
    table = _open(path, options)
    check_named_columns(table, options)
    label = assign_roles(table, options).label
    assert label is not None
    for _, cells in table.chunks([label]):
        if len(clean(as_text(cells[label])).drop_null()):
            return
    raise InputError(f"{path} has no values in its label column, {table.columns[label]!r}")


def _open(path: Path, options: TableOptions) -> RawTable:
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path} is not a file" if path.exists() else f"{path} does not exist")
    if path.suffix.lower() in PARQUET_SUFFIXES:
        return open_parquet(path, options)
    if path.suffix.lower() in EXCEL_SUFFIXES:
        return open_workbook(path, options)
    return open_delimited(path, options)


class _Reader:
    """The second pass over a table, which converts its cells to the surveyed types."""

    def __init__(self, table: RawTable, options: TableOptions, limited: bool) -> None:
        self.table = table
        self.roles = assign_roles(table, options)
        self.rows, self.types = survey(table, self.roles, options.decimal, limited)
        declared = frozenset(fold_name(table.columns[at]) for at in self.roles.categorical)
        self.origin = Origin(declared, positional=not options.header)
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

    def pieces(self) -> Iterator[Dataset]:
        id_ = self.roles.id
        for lines, cells in self.table.chunks([*self.types, *([] if id_ is None else [id_])]):
            columns = {at: kind.convert(cells[at]) for at, kind in self.types.items()}
            ids = None if id_ is None else to_ids(cells[id_])
            yield Dataset(self.table.name, self._frame(lines, columns), ids=ids)

    def whole(self) -> Dataset:
        roles, name = self.roles, self.table.name
        # Numbers go straight to their place, since joining chunks would double the memory.
        filled = {at: np.empty(self.rows, t.dtype) for at, t in self.types.items() if t.dtype}
        kept = [*self.types, roles.label, roles.id, roles.group]
        parts: dict[int, list[pa.Array]] = {
            at: [] for at in kept if at is not None and at not in filled
        }
        lines, start = np.empty(self.rows, np.int64), 0
        for numbers, cells in self.table.chunks([*filled, *parts]):
            rows = slice(start, start := start + len(numbers))
            lines[rows] = numbers
            for at, column in filled.items():
                column[rows] = self.types[at].convert(cells[at])
            for at, part in parts.items():
                part.append(self.types[at].convert(cells[at]) if at in self.types else cells[at])
        if start != self.rows:
            raise InputError(f"{name} changed while it was being read; run the command again")

        label, ids, group = (
            None if at is None else pa.concat_arrays(parts[at])
            for at in (roles.label, roles.id, roles.group)
        )
        frame = self._frame(
            lines,
            {at: filled[at] if at in filled else pa.chunked_array(parts[at]) for at in self.types},
        )
        parts.clear()
        pa.default_memory_pool().release_unused()
        return Dataset(
            name,
            frame,
            None if label is None else to_labels(name, label, self.table.typed),
            None if ids is None else to_ids(ids),
            None if group is None else to_groups(name, group),
        )
