"""Opens the tables whose cells have types: DataFrames, Parquet files and workbooks."""

import contextlib
import datetime
import re
import urllib.parse
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxda.data.folding import fold_name
from jaxda.data.tables import limits
from jaxda.data.tables.options import PARQUET_SUFFIXES, TableOptions
from jaxda.data.tables.raw import HEAD_ROWS, Chunk, RawTable, find_header, parsing
from jaxda.data.tables.values import TEXT
from jaxda.errors import InputError, unknown

_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
# Spark's and Hive's times. In nanoseconds, the usual 9999-12-31 would wrap round to 1816.
_INT96: dict[str, Any] = {"coerce_int96_timestamp_unit": "us"}
# These keep the files of deleted and replaced rows, and a log says which files count.
_LOGS = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}

Batches = Callable[[int, list[str]], Iterable[pa.RecordBatch]]  # given their size and columns


def _simplify(cells: pa.Array, where: str) -> pa.Array:
    """One of Arrow's many types as integers, floats, booleans, times or text."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return _simplify(cells.dictionary_decode(), where)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or pa.types.is_float32(kind):
        return cells
    if pa.types.is_floating(kind):
        return cells.cast(pa.float64())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return cells.cast(pa.timestamp("us"), safe=False)
    if pa.types.is_duration(kind):
        ticks = cells.cast(pa.int64()).to_numpy(zero_copy_only=False)
        return pa.array(ticks / _TICKS_PER_SECOND[kind.unit], from_pandas=True)
    try:
        return cells.cast(TEXT)
    except pa.ArrowException:
        raise InputError(
            f"{where} holds {kind}, not single numbers, dates or text; "
            "spread it over several columns, or add it to data.ignore"
        ) from None


def from_series(series: pd.Series, where: str) -> pa.Array:
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    if series.dtype.kind == "c":
        raise InputError(f"{where} holds complex numbers; split it, or add it to data.ignore")
    values = series.cat.categories if series.dtype == "category" else series
    if not isinstance(values.dtype, pd.PeriodDtype | pd.IntervalDtype):
        with contextlib.suppress(pa.ArrowException, OverflowError, TypeError):
            cells = pa.array(series, from_pandas=True)
            whole = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
            return _simplify(whole, where)
    # Mixed types, and those that Arrow lacks, mean what their text means.
    return pa.array([str(cell) for cell in series], TEXT, mask=series.isna().to_numpy())


def _slices(numbers: np.ndarray, cells: dict[int, pa.Array]) -> Iterator[Chunk]:
    step = limits.chunk_rows(len(cells))
    for start in range(0, len(numbers), step):
        rows = slice(start, start + step)
        yield numbers[rows], {at: column[rows] for at, column in cells.items()}


def column_titles(names: Sequence[Any], *, header: bool) -> list[str]:
    return [str(name if header else at).strip() for at, name in enumerate(names)]


def open_frame(frame: pd.DataFrame, options: TableOptions, name: str) -> RawTable:
    limits.check_columns(name, frame.shape[1])
    roles = {fold_name(role) for role in (options.id or "id", options.group, options.label) if role}
    wanted = roles - {fold_name(column) for column in frame.columns}
    levels = [level for level in frame.index.names if level and fold_name(level) in wanted]
    if levels and options.header:
        frame = frame.reset_index(levels)
    names = column_titles(list(frame.columns), header=options.header)

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        cells = {
            at: from_series(frame.iloc[:, at], f"{name}: column {names[at]!r}") for at in positions
        }
        return _slices(np.arange(len(frame)), cells)

    declared = frozenset(at for at, dtype in enumerate(frame.dtypes) if dtype == "category")
    return RawTable(name, names, chunks, lambda _: len(frame), typed=True, categorical=declared)


def _parquet_file(path: Path) -> tuple[pa.Schema, int, Batches]:
    import pyarrow.parquet as pq

    def batches(size: int, columns: list[str]) -> Iterator[pa.RecordBatch]:
        # Without a buffer size, Arrow loads a whole row group, which may be the whole file.
        with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False, **_INT96) as file:
            yield from file.iter_batches(size, columns=columns)

    with pq.ParquetFile(path, **_INT96) as file:
        return file.schema_arrow, file.metadata.num_rows, batches


def _refuse_versioned(path: Path) -> None:
    """The folder may be such a table, or one of its partitions."""
    for folder in (path.resolve(), *path.resolve().parents):
        for log, kind in _LOGS.items():
            if any(folder.glob(log)):
                raise InputError(
                    f"{folder} is a {kind} table, whose files may hold deleted and replaced rows; "
                    f"read it with a {kind} library, and save its rows as plain Parquet"
                )
        if "=" not in folder.name and folder.name != "data":
            return


def _partitioning(path: Path, parts: list[str]) -> Any:
    """Whole numbers where that loses nothing, and else text: `zip=01234` is no 1234."""
    import pyarrow.dataset as ds

    types: dict[str, pa.DataType] = {}
    for folder in dict.fromkeys(x for p in parts for x in Path(p).relative_to(path).parts[:-1]):
        name, is_partition, value = map(urllib.parse.unquote, folder.partition("="))
        if is_partition and types.get(name) != pa.string():
            is_whole = re.fullmatch(r"0|-?[1-9][0-9]{0,8}|__HIVE_DEFAULT_PARTITION__", value)
            types[name] = pa.int32() if is_whole else pa.string()
    return ds.partitioning(pa.schema(types), flavor="hive")


def _parquet_folder(path: Path) -> tuple[pa.Schema, int, Batches]:
    """A subfolder such as `year=2024` gives its rows a column."""
    import pyarrow.dataset as ds

    _refuse_versioned(path)
    parts = [
        str(part)
        for part in path.rglob("*")
        if part.suffix.lower() in PARQUET_SUFFIXES
        and part.is_file()
        and not any(name.startswith((".", "_")) for name in part.relative_to(path).parts)
    ]
    parts.sort(key=lambda part: re.sub(r"\d+", lambda digits: digits[0].zfill(20), part))
    layout = {
        "format": ds.ParquetFileFormat(**_INT96),
        "partitioning": _partitioning(path, parts),
        "partition_base_dir": str(path),
    }
    first = ds.dataset(parts, **layout)
    schemas = [first.schema, *(part.physical_schema for part in first.get_fragments())]
    dataset = ds.dataset(parts, pa.unify_schemas(schemas, promote_options="permissive"), **layout)

    def batches(size: int, columns: list[str]) -> Iterator[pa.RecordBatch]:
        for part in dataset.get_fragments():
            yield from part.to_batches(dataset.schema, columns, batch_size=size)

    return dataset.schema, dataset.count_rows(), batches


def open_parquet(path: Path, options: TableOptions) -> RawTable:
    """A Parquet file, or a folder of them as Spark, Dask and Arrow write it."""
    with parsing(path, "Parquet", pa.ArrowException):
        schema, rows, batches = _parquet_folder(path) if path.is_dir() else _parquet_file(path)
    limits.check_columns(str(path), len(schema))

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        fields = {at: schema.names[at] for at in positions}
        first = 0
        with parsing(path, "Parquet", pa.ArrowException):
            for batch in filter(len, batches(limits.chunk_rows(len(fields)), [*fields.values()])):
                cells = {
                    at: _simplify(batch[field], f"{path}: column {field!r}")
                    for at, field in fields.items()
                }
                yield first + np.arange(len(batch)), cells
                first += len(batch)

    # Parquet itself remembers only the categories that are text.
    saved = (schema.pandas_metadata or {}).get("columns", [])
    named = {column.get("field_name") for column in saved if column["pandas_type"] == "categorical"}
    declared = frozenset(
        at
        for at, field in enumerate(schema)
        if pa.types.is_dictionary(field.type) or field.name in named
    )
    names = column_titles(schema.names, header=options.header)
    return RawTable(str(path), names, chunks, lambda _: rows, typed=True, categorical=declared)


def _choose_sheet(path: Path, book: Any, wanted: str | int | None) -> Any:
    import python_calamine as calamine

    def load(name: str) -> Any:
        return book.get_sheet_by_name(name, load_merged_cells=path.suffix.lower() != ".ods")

    every = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in every]
    if wanted is not None and len(names) > 1:
        for name in names:
            if fold_name(name) == fold_name(wanted):
                return load(name)
        raise InputError(f"{path}: {unknown('data.sheet', str(wanted), names)}")
    # Hidden sheets hold lists and add-ins' settings. The table is the one that a person sees.
    visible = {s.name for s in every if s.visible == calamine.SheetVisibleEnum.Visible}
    sheets = [sheet for sheet in map(load, names) if sheet.height]
    sheets = [sheet for sheet in sheets if sheet.name in visible and sheet.height > 1] or sheets
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1] or sheets
    if not tables:
        raise InputError(f"{path} is empty")
    if len(tables) > 1:
        shown = ", ".join(repr(sheet.name) for sheet in tables)
        raise InputError(f"{path} has tables on the sheets {shown}; choose one with data.sheet")
    return tables[0]


def _cell_text(cell: Any) -> str:
    if isinstance(cell, datetime.timedelta):  # as the sheet shows it, with hours past 24
        hours, rest = divmod(abs(cell), datetime.timedelta(hours=1))
        return "-" * (cell.days < 0) + str(hours) + str(rest).removeprefix("0")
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
    """An Excel or OpenDocument workbook."""
    import python_calamine as calamine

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
    names, start, notes = find_header(str(path), "row", head, header=options.header)
    body = rows[start:]
    top = rows[start - 1][0] + 1 if start else 1
    _fill_merged(dict(body), sheet)
    numbers = np.array([number for number, _ in body], np.int64)
    columns = [_sheet_column([row[at] for _, row in body]) for at in range(len(names))]
    if several:
        notes.append(f"reading the sheet {sheet.name!r}")
    if body and (empty := numbers[-1] - numbers[0] + 1 - len(body)):
        notes.append(f"skipped {empty:,} empty rows")

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        return _slices(numbers, {at: columns[at] for at in positions})

    return RawTable(
        str(path), names, chunks, lambda _: len(body), notes=notes, places=lambda n: n - top
    )
