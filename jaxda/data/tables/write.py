"""Writing a table in the format that its name asks for. Text is never run by a spreadsheet."""

import contextlib
import gzip
import itertools
import json
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc

from jaxda.data.tables.options import CODECS, JSON_SUFFIXES, PARQUET_SUFFIXES, split_suffixes
from jaxda.errors import InputError

_SHEET_ROWS = 1_048_576
# Any other name gets CSV, but these promise something else.
_UNWRITTEN = (
    *(".xls", ".xlsm", ".xlsb", ".ods", ".json", ".html", ".xml", ".feather", ".arrow"),
    *(".npy", ".npz", ".mat", ".h5", ".hdf5", ".pkl", ".zst", ".7z", ".tar", ".tgz"),
)


def csv_fields(values: Iterable[Any]) -> pa.Array:
    """CSV fields. An apostrophe goes before what a spreadsheet would run as a formula."""
    text = pa.array(["" if value is None else str(value) for value in values], pa.string())
    formula = pc.match_substring_regex(text, r"^(\s*[=+\-@]|[\t\r])")
    number = pc.match_substring_regex(text, r"^-(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$")
    text = pc.if_else(pc.and_not(formula, number), pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, r'[",;\t\r\n]'), quoted, text)


def check_format(path: Path) -> None:
    suffix, packing = split_suffixes(path)
    if suffix in _UNWRITTEN or (packing and suffix in (".xlsx", *PARQUET_SUFFIXES)):
        raise InputError(
            f"cannot write {path} as {suffix}{packing}; name it .xlsx or .parquet, or else .csv, "
            ".tsv or .jsonl, to which .gz, .bz2, .xz or .zip may be added"
        )


def write_table(file: IO[bytes], path: Path, names: list[str], parts: Iterable[pa.Table]) -> None:
    """Writes the parts, whose columns have these `names`, to a `file` that will be at `path`."""
    suffix, _ = split_suffixes(path)
    if suffix == ".xlsx":
        _write_workbook(file, path, names, parts)
    elif suffix in PARQUET_SUFFIXES:
        _write_parquet(file, parts)
    else:
        with _packed(file, path) as packed:
            packed.writelines(text.encode() for text in _text(suffix, names, parts))


@contextlib.contextmanager
def _packed(file: IO[bytes], path: Path) -> Iterator[IO[bytes]]:
    _, packing = split_suffixes(path)
    with contextlib.ExitStack() as stack:
        if packing == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED))
            file = stack.enter_context(archive.open(path.stem, "w", force_zip64=True))
        elif packing == ".gz":  # which stores a name, and would take that of the partial file
            file = stack.enter_context(gzip.GzipFile(path.stem, "wb", fileobj=file))  # type: ignore
        elif packing:
            file = stack.enter_context(CODECS[packing](file, "wb"))
        yield file


def _text(suffix: str, names: list[str], parts: Iterable[pa.Table]) -> Iterator[str]:
    if suffix in JSON_SUFFIXES:
        for part in parts:
            for row in _rows(part):
                yield json.dumps(dict(zip(names, row, strict=True)), ensure_ascii=False) + "\n"
        return
    separator = "\t" if suffix in (".tsv", ".tab") else ","
    yield separator.join(csv_fields(names).to_pylist()) + "\n"
    for part in parts:
        lines = pc.binary_join_element_wise(*map(_fields, part.columns), separator)
        yield "\n".join([*lines.to_pylist(), ""])


def _fields(column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_float32(column.type) or pa.types.is_integer(column.type):
        return column.cast(pa.string()).fill_null("")
    coded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return csv_fields(coded.dictionary.to_pylist()).take(coded.indices)


def _rows(part: pa.Table) -> Iterator[tuple[Any, ...]]:
    columns = []
    for column in part.columns:
        if pa.types.is_float32(column.type):  # so that 0.9 does not become 0.899999976
            column = column.cast(pa.string()).cast(pa.float64())
        columns.append(column.to_pylist())
    return zip(*columns, strict=True)


def _write_parquet(file: IO[bytes], parts: Iterable[pa.Table]) -> None:
    import pyarrow.parquet as pq

    with contextlib.ExitStack() as stack:
        writer = None
        for part in parts:
            writer = writer or stack.enter_context(pq.ParquetWriter(file, part.schema))
            writer.write_table(part.cast(writer.schema))


def _write_workbook(
    file: IO[bytes], path: Path, names: list[str], parts: Iterable[pa.Table]
) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "use_zip64": True, "nan_inf_to_errors": True}
    try:
        with xlsxwriter.Workbook(file, options) as book:
            sheet = book.add_worksheet()
            rows = itertools.chain([names], itertools.chain.from_iterable(map(_rows, parts)))
            for number, row in enumerate(rows):
                if number == _SHEET_ROWS:
                    raise InputError(
                        f"{path} would have more than the {_SHEET_ROWS:,} rows of a sheet; "
                        "name it .csv or .parquet"
                    )
                for at, cell in enumerate(row):
                    # Excel keeps 15 digits of a number, and an id may have more.
                    if isinstance(cell, str) or (isinstance(cell, int) and abs(cell) >= 10**15):
                        sheet.write_string(number, at, str(cell))
                    else:
                        sheet.write(number, at, cell)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError, which tells a full disk from a wrong path
