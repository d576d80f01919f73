"""A table before its columns have types, and finding its header among the first rows."""

import collections
import contextlib
import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from jaxda.data.folding import MISSING
from jaxda.data.tables import limits
from jaxda.errors import InputError

HEAD_ROWS = 200

Row = tuple[int, list[str]]  # a line's number and its fields
Chunk = tuple[np.ndarray, dict[int, pa.Array]]  # line numbers, and cells by column position


@dataclasses.dataclass
class RawTable:
    """An opened file or frame.

    Attributes:
        columns: the names as written, empty where there is none.
        chunks: reads the columns at the given positions, from the start each time.
        count: given the most rows allowed, a quick lower estimate of their number.
        unit: what a row's number is called in messages.
        typed: whether the format stores types, so that the label "1" differs from 1.
        decimal: the mark to assume where nothing in the file tells, if one is safe.
        categorical: positions of the columns that the format itself declares as categories.
        notes: what was skipped, to be logged by whoever reads the rows.
    """

    name: str
    columns: list[str]
    chunks: Callable[[Sequence[int]], Iterator[Chunk]]
    count: Callable[[int], int]
    unit: str = "row"
    typed: bool = False
    decimal: str | None = "."
    categorical: frozenset[int] = frozenset()
    notes: list[str] = dataclasses.field(default_factory=list)

    def at(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def without(self, lines: Sequence[int]) -> "RawTable":
        def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
            for numbers, cells in self.chunks(positions):
                if (kept := ~np.isin(numbers, lines)).any():
                    yield numbers[kept], {at: column.filter(kept) for at, column in cells.items()}

        return dataclasses.replace(self, chunks=chunks)


@contextlib.contextmanager
def parsing(path: Path, kind: str, fault: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (OSError, fault) as error:
        raise InputError(f"cannot read {path} as {kind}: {error}") from None


def usual_width(rows: Sequence[Row]) -> tuple[int, int]:
    """The commonest number of fields, and how many rows have it."""
    counts = collections.Counter(len(fields) for _, fields in rows)
    return max(counts.items(), key=lambda item: item[::-1], default=(0, 0))


def _filled(fields: list[str]) -> set[int]:
    return {position for position, field in enumerate(fields) if field.strip()}


def _is_title(fields: list[str], used: set[int]) -> bool:
    filled = _filled(fields)
    if filled >= used or (filled and used - filled == {0}):  # a saved index has no name
        return False
    return len(filled) < len(used) and len(filled) <= max(2, len(used) // 2)


def _is_data(names: list[str], below: Sequence[Row]) -> bool:
    """Whether a supposed header holds only numbers, and values that recur under it."""
    numbers = []
    for position, name in enumerate(names):
        if re.fullmatch(r"[+-]?\d*[.,]?\d+([eE][+-]?\d+)?", name):
            numbers.append(float(name.replace(",", ".")))
        elif name not in MISSING and all(
            fields[position].strip() != name for _, fields in below if position < len(fields)
        ):
            return False
    # Positions, years and wavelengths are numbers too, but they come in order.
    ordered = sorted(numbers) == list(range(len(numbers))) or (
        len(numbers) > 2 and all(a < b for a, b in itertools.pairwise(numbers))
    )
    return bool(numbers) and not (ordered and len(numbers) == len(_filled(names)))


def find_header(
    name: str, unit: str, head: Sequence[Row], header: bool
) -> tuple[list[str], int, list[str]]:
    """The column names, how many of the non-empty rows `head` precede the data, and notes."""
    if not head:
        raise InputError(f"{name} is empty")
    width, _ = usual_width(head)
    limits.check_columns(name, width)
    if not header:
        return [str(position) for position in range(width)], 0, []
    used = set().union(*(_filled(fields) for _, fields in head if len(fields) == width))
    start = next((i for i, (_, fields) in enumerate(head) if not _is_title(fields, used)), 0)
    line, fields = head[start]
    names = [field.strip() for field in fields]
    if _is_data(names, head[start + 1 :]):
        fix = f"give {unit} {head[0][0]} a name for every column, or" if start else "if so,"
        raise InputError(
            f"{name}, {unit} {line}: {', '.join(names[:5])} looks like data, not column names; "
            f"{fix} set data.header=false and give columns by their position, from 0"
        )
    # A separator at the end of each line may be on the header alone, or on all but it.
    names += [""] * (width - len(names))
    while len(names) > width and not names[-1]:
        names.pop()
    title = " ".join(head[0][1]).strip()[:60]
    notes = [f"the header is on {unit} {line}; skipped what is above it ({title!r})"]
    return names, start + 1, notes if start else []
