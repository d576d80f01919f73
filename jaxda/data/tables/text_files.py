"""Opens CSV, TSV and JSON Lines files, which may be compressed, as chunks of cells."""

import contextlib
import csv
import functools
import io
import itertools
import json
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxda.data.tables import limits
from jaxda.data.tables.options import CODECS, TableOptions, file_key, split_suffixes
from jaxda.data.tables.raw import HEAD_ROWS, Chunk, RawTable, Row, find_header, usual_width
from jaxda.data.tables.typed_files import column_titles, from_series
from jaxda.data.tables.values import TEXT
from jaxda.errors import InputError

_BLOCK_BYTES = 1 << 22

_SEPARATORS = "\t;|,"

#: A long text fits, and a quote that is never closed is still found before memory runs out.
_LONGEST_FIELD = 1 << 24


def _unpacked(path: Path, file: IO[bytes]) -> IO[bytes]:
    _, packing = split_suffixes(path)
    if packing in CODECS:
        return CODECS[packing](file)
    if not packing:
        return file
    archive = zipfile.ZipFile(file)
    names = [n for n in archive.namelist() if not (n.endswith("/") or Path(n).name.startswith("."))]
    if len(names) != 1:
        raise InputError(f"{path} holds {len(names)} files; unpack it, and name the table")
    try:
        return archive.open(names[0])
    except RuntimeError as error:  # a password, or a rare kind of compression
        raise InputError(f"cannot read {path}: {error}; unpack it first") from None


@contextlib.contextmanager
def _open_bytes(path: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The file as it is stored, and its content."""
    try:
        with path.open("rb") as file, _unpacked(path, file) as content:
            yield file, content
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {path}: {error}") from None


@contextlib.contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    try:
        "".encode(encoding)
    except LookupError:
        raise InputError(f"unknown data.encoding {encoding!r}; try cp1252 or utf-16") from None
    try:
        with (
            _open_bytes(path) as (_, content),
            io.TextIOWrapper(content, encoding, newline="") as f,
        ):
            yield f
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding.removesuffix('-sig')} text ({error}); save it as UTF-8, or "
            f"name its encoding, such as cp1252 or utf-16, in data.files.{file_key(path)}.encoding "
            "(data.encoding is for all files)"
        ) from None


def count_lines(path: Path, limit: float) -> int:
    """A lower estimate of the number of lines, which is exact where they are about `limit`."""
    size = path.stat().st_size
    lines = 0
    with _open_bytes(path) as (file, content):
        while lines <= limit and (block := content.read(_BLOCK_BYTES)):
            lines += block.count(b"\n") or block.count(b"\r")
            estimate = lines * size // file.tell()
            if estimate > 2 * limit:
                return estimate // 2
            if estimate < limit / 2 and file.tell() > _BLOCK_BYTES / 4:  # a codec reads ahead
                break
    return lines


def _head(lines: list[str], separator: str) -> list[Row]:
    """The non-empty rows, parsed leniently: the separator may be wrong, and the last row cut."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows = []
    line = 1
    with contextlib.suppress(csv.Error):
        for fields in reader:
            if "".join(fields).strip():
                rows.append((line, fields))
            line = reader.line_num + 1
    return rows


def _detect_separator(path: Path, lines: list[str], preferred: str | None) -> str:
    """The separator that gives the most rows the same number of fields."""
    # One setting serves the source and the target, so it yields to a file that lacks it.
    if preferred and usual_width(_head(lines, preferred))[0] > 1:
        return preferred
    shapes = {separator: usual_width(_head(lines, separator)) for separator in _SEPARATORS}
    agreeing = {separator: rows for separator, (width, rows) in shapes.items() if width > 1}
    best = [separator for separator, rows in agreeing.items() if rows == max(agreeing.values())]
    if len(best) < 2:
        return best[0] if best else ","
    line, fields = _head(lines, best[0])[-1]
    only_decimal_commas = best[1:] == [","] and all(
        re.fullmatch(r"[^,]*|\s*[+-]?[\d. ]*,\d+\s*", field) for field in fields
    )
    if only_decimal_commas or (best[0] == "\t" and ".csv" not in path.name.lower()):
        return best[0]
    raise InputError(
        f"{path}, line {line}: {lines[line - 1].strip()[:60]!r} can be split at "
        f"{' or '.join(map(repr, best))}; set data.separator to the right one"
    )


def _split_plain(lines: pa.Array, separator: str) -> tuple[np.ndarray, pa.Array]:
    """The offsets and fields of the non-empty lines. Without quotes, Arrow can split them."""
    filled = pc.not_equal(pc.utf8_ltrim(lines, separator + " \t\r\n\u00a0"), "")
    text = pc.ascii_rtrim(lines.filter(filled), "\r\n")
    return np.flatnonzero(filled), pc.split_pattern(text, separator)


def _split_quoted(
    path: Path, first: int, lines: list[str], rest: Iterable[str], separator: str, *, padded: bool
) -> tuple[np.ndarray, pa.Array, np.ndarray]:
    """As `_split_plain`, and the offsets of lines on which a row goes on, perhaps into `rest`."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_FIELD))
    reader = csv.reader(
        itertools.chain(lines, rest), delimiter=separator, skipinitialspace=padded, strict=True
    )
    offsets = []
    rows = []
    continued: list[int] = []
    while (offset := reader.line_num) < len(lines):
        try:
            fields = next(reader)
        except csv.Error as error:
            raise InputError(
                f"{path}, line {first + offset}: cannot split {lines[offset].strip()[:60]!r} "
                f'({error}); close every quote, and write a quote inside quotes as ""'
            ) from None
        continued += range(offset + 1, reader.line_num)
        if any(map(str.strip, fields)):
            offsets.append(offset)
            rows.append(fields)
    return np.array(offsets, np.int64), pa.array(rows, pa.list_(TEXT)), np.array(continued, int)


def open_delimited(path: Path, options: TableOptions) -> RawTable:
    with open_text(path, options.encoding) as file:
        lines = list(itertools.islice(file, HEAD_ROWS))
    hint = re.match(r'"?sep=([^"\r\n])"?[,;\s]*$', "".join(lines[:1]))  # Excel's convention
    if hint:
        separator = hint[1]
        lines[0] = "\n"
    else:
        separator = _detect_separator(path, lines, options.separator)
    head = _head(lines, separator)
    names, start, notes = find_header(str(path), "line", head, header=options.header)
    if start == len(head):
        raise InputError(f"{path} has a header but no rows")
    skip = head[start][0] - 1
    width = len(names)
    sample = lines[skip]
    padded = separator == " " or 0 < sample.count(separator + " ") >= width - 1
    top = _line_after(head[start - 1]) if start else 1 + bool(hint)
    continued = np.zeros(0, int)  # the lines on which no row starts

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        nonlocal continued
        found = []
        with open_text(path, options.encoding) as file:
            first = 1 + len(list(itertools.islice(file, skip)))
            empty = 0
            while block := list(itertools.islice(file, limits.chunk_rows(width))):
                text = pa.array(block, TEXT)
                if padded or '"' in "".join(block):
                    offsets, rows, more = _split_quoted(
                        path, first, block, file, separator, padded=padded
                    )
                    found.append(first + more)
                    used = more.max(initial=len(block) - 1) + 1
                else:
                    offsets, rows = _split_plain(text, separator)
                    used = len(block)
                numbers = first + offsets
                first += used
                empty += pc.sum(pc.equal(pc.ascii_ltrim(text, separator + ' \t\r\n"'), "")).as_py()
                if len(offsets):
                    _check_widths(path, numbers, rows, width, separator)
                    cells = rows.flatten()
                    starts = np.arange(len(rows)) * width
                    yield numbers, {at: cells.take(starts + at) for at in positions}
        continued = np.concatenate([continued[:0], *found])
        if empty and (note := f"skipped {empty:,} empty rows") not in notes:
            notes.append(note)

    def count(limit: int) -> int:
        share = (len(head) - start) / (len(lines) - skip)  # of lines that start a row
        if share < 1:
            share /= 2  # later rows may take more lines than the first
        return int(share * (count_lines(path, skip + limit / share) - skip))

    def places(numbers: np.ndarray) -> np.ndarray:
        return numbers - top - np.searchsorted(continued, numbers)

    # Where fields end at semicolons, 1.234 is as likely to be a thousand as one.
    decimal = None if separator == ";" else "."
    return RawTable(
        str(path), names, chunks, count, unit="line", decimal=decimal, notes=notes, places=places
    )


def _line_after(row: Row) -> int:
    line, fields = row
    return line + 1 + len(re.findall(r"\r\n?|\n", " ".join(fields)))


def _check_widths(
    path: Path, numbers: np.ndarray, rows: pa.Array, width: int, separator: str
) -> None:
    for row in np.flatnonzero(pc.list_value_length(rows).to_numpy() != width)[:1]:
        fields = rows[row].as_py()
        raise InputError(
            f"{path}, line {numbers[row]}: {separator.join(fields)[:60]!r} has {len(fields)} "
            f"fields where the table has {width}; complete or delete the line, put quotes "
            f"around values that contain {separator!r}, or set data.separator"
        )


def _records(path: Path, encoding: str) -> Iterator[tuple[int, dict[str, Any]]]:
    with open_text(path, encoding) as file:
        for number, line in enumerate(file, 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise InputError(
                    f"{path}, line {number}: {line.strip()[:60]!r} is not a whole JSON object; "
                    'write one row on each line, as in {"age": 31, "city": "Oslo"}'
                )
            yield number, record


def open_json_lines(path: Path, options: TableOptions) -> RawTable:
    found: dict[str, Any] = {}
    for _, record in _records(path, options.encoding):  # a key may first appear on the last line
        found |= record
        limits.check_columns(str(path), len(found))
    keys = list(found)

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        records = _records(path, options.encoding)
        while block := list(itertools.islice(records, limits.chunk_rows(len(keys)))):
            cells = {}
            for at in positions:
                series = pd.Series([record.get(keys[at]) for _, record in block], dtype=object)
                cells[at] = from_series(series, f"{path}: column {keys[at]!r}")
            yield np.array([number for number, _ in block]), cells

    count = functools.partial(count_lines, path)
    names = column_titles(keys, header=options.header)
    return RawTable(
        str(path), names, chunks, count, unit="line", typed=True, places=lambda n: n - 1
    )
