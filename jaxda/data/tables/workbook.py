"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import python_calamine as calamine

from jaxda.data.folding import fold_name
from jaxda.data.tables import limits
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.raw import HEAD_ROWS, Chunk, RawTable, find_header, parsing
from jaxda.data.tables.typed import slices
from jaxda.data.tables.values import TEXT
from jaxda.errors import InputError, unknown


def _choose_sheet(path: Path, book: Any, wanted: str | int | None) -> Any:
    names = [s.name for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    if wanted is not None and len(names) > 1:
        for name in names:
            if fold_name(name) == fold_name(wanted):
                return book.get_sheet_by_name(name)
        raise InputError(f"{path}: {unknown('data.sheet', str(wanted), names)}")
    sheets = [book.get_sheet_by_name(name) for name in names]
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1]
    tables = tables or [sheet for sheet in sheets if sheet.height]
    if not tables:
        raise InputError(f"{path} is empty")
    if len(tables) > 1:
        shown = ", ".join(repr(sheet.name) for sheet in tables)
        raise InputError(f"{path} has tables on the sheets {shown}; choose one with data.sheet")
    return tables[0]


def _cell_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _sheet_column(cells: list[Any]) -> pa.Array:
    if all(cell == "" or type(cell) in (int, float) for cell in cells):
        return pa.array([None if cell == "" else float(cell) for cell in cells], pa.float64())
    return pa.array(map(_cell_text, cells), TEXT)


def _fill_merged(rows: dict[int, list[Any]], sheet: Any) -> None:
    """A cell that spans several rows is stored in the first alone, but is meant for each."""
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        at = left - sheet.start[1]
        if 0 <= at < len(first := rows.get(top + 1, [])):
            for number in range(top + 2, bottom + 2):
                if number in rows:
                    rows[number][at] = first[at]


def open_workbook(path: Path, options: TableOptions) -> RawTable:
    if (size := path.stat().st_size) > limits.MAX_WORKBOOK_BYTES:
        raise InputError(
            f"{path} is {size / 1e6:.0f} MB, and the limit for a workbook is "
            f"{limits.MAX_WORKBOOK_BYTES / 1e6:.0f} MB; save the sheet as CSV or Parquet"
        )
    with (
        parsing(path, "a workbook", calamine.CalamineError),
        calamine.CalamineWorkbook.from_path(path) as book,
    ):
        sheet = _choose_sheet(path, book, options.sheet)
        several = len(book.sheet_names) > 1
        numbered = enumerate(sheet.to_python(), sheet.start[0] + 1 if sheet.start else 1)
    rows = [(number, row) for number, row in numbered if any(str(c).strip() for c in row)]
    head = [(number, [_cell_text(cell) for cell in row]) for number, row in rows[:HEAD_ROWS]]
    names, start, notes = find_header(str(path), "row", head, options.header)
    body = rows[start:]
    _fill_merged(dict(body), sheet)
    numbers = np.array([number for number, _ in body], np.int64)
    columns = [_sheet_column([row[at] for _, row in body]) for at in range(len(names))]
    if several:
        notes.append(f"reading the sheet {sheet.name!r}")
    if body and (empty := numbers[-1] - numbers[0] + 1 - len(body)):
        notes.append(f"skipped {empty:,} empty rows")

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        return slices(numbers, {at: columns[at] for at in positions})

    return RawTable(str(path), names, chunks, lambda _: len(body), notes=notes)
