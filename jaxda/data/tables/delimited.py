"""CSV and TSV files, as chunks of text cells with their line numbers."""

import contextlib
import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxda.data.tables import limits
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.raw import HEAD_ROWS, Chunk, RawTable, Row, find_header, usual_width
from jaxda.data.tables.text_files import count_lines, open_text
from jaxda.data.tables.values import TEXT
from jaxda.errors import InputError

_SEPARATORS = "\t;|,"

#: A long text fits, and a quote that is never closed is still found before memory runs out.
_LONGEST_FIELD = 1 << 24


def _head(lines: list[str], separator: str) -> list[Row]:
    """The non-empty rows, parsed leniently: the separator may be wrong, and the last row cut."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, line = [], 1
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
    path: Path, first: int, lines: list[str], rest: Iterable[str], separator: str, padded: bool
) -> tuple[np.ndarray, pa.Array, int]:
    """As `_split_plain`, and the number of lines used: a quoted field may go on into `rest`."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_FIELD))
    reader = csv.reader(
        itertools.chain(lines, rest), delimiter=separator, skipinitialspace=padded, strict=True
    )
    offsets, rows = [], []
    while (offset := reader.line_num) < len(lines):
        try:
            fields = next(reader)
        except csv.Error as error:
            raise InputError(
                f"{path}, line {first + offset}: cannot split {lines[offset].strip()[:60]!r} "
                f'({error}); close every quote, and write a quote inside quotes as ""'
            ) from None
        if any(map(str.strip, fields)):
            offsets.append(offset)
            rows.append(fields)
    return np.array(offsets, np.int64), pa.array(rows, pa.list_(TEXT)), reader.line_num


def open_delimited(path: Path, options: TableOptions) -> RawTable:
    with open_text(path, options.encoding) as file:
        lines = list(itertools.islice(file, HEAD_ROWS))
    if lines and (hint := re.match(r'"?sep=([^"\r\n])"?[,;\s]*$', lines[0])):  # Excel's convention
        separator, lines[0] = hint[1], "\n"
    else:
        separator = _detect_separator(path, lines, options.separator)
    head = _head(lines, separator)
    names, start, notes = find_header(str(path), "line", head, options.header)
    if start == len(head):
        raise InputError(f"{path} has a header but no rows")
    skip, width = head[start][0] - 1, len(names)
    sample = lines[skip]
    padded = separator == " " or 0 < sample.count(separator + " ") >= width - 1

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        with open_text(path, options.encoding) as file:
            first, empty = 1 + len(list(itertools.islice(file, skip))), 0
            while block := list(itertools.islice(file, limits.chunk_rows(width))):
                text = pa.array(block, TEXT)
                if padded or '"' in "".join(block):
                    offsets, rows, used = _split_quoted(path, first, block, file, separator, padded)
                else:
                    (offsets, rows), used = _split_plain(text, separator), len(block)
                numbers = first + offsets
                first += used
                empty += pc.sum(pc.equal(pc.ascii_ltrim(text, separator + ' \t\r\n"'), "")).as_py()
                if len(offsets):
                    _check_widths(path, numbers, rows, width, separator)
                    cells, starts = rows.flatten(), np.arange(len(rows)) * width
                    yield numbers, {at: cells.take(starts + at) for at in positions}
        if empty and (note := f"skipped {empty:,} empty rows") not in notes:
            notes.append(note)

    def count(limit: int) -> int:
        share = (len(head) - start) / (len(lines) - skip)  # of lines that start a row
        if share < 1:
            share /= 2  # later rows may take more lines than the first
        return int(share * (count_lines(path, skip + limit / share) - skip))

    # Where fields end at semicolons, 1.234 is as likely to be a thousand as one.
    decimal = None if separator == ";" else "."
    return RawTable(str(path), names, chunks, count, "line", decimal=decimal, notes=notes)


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
