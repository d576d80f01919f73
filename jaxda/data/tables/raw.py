"""A table before its columns have types: its header, and the role of each column."""

import collections
import contextlib
import dataclasses
import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from jaxda.data.folding import MISSING, fold_name
from jaxda.data.tables import limits
from jaxda.data.tables.options import TableOptions
from jaxda.errors import InputError, unknown

HEAD_ROWS = 200

Row = tuple[int, list[str]]  # a line's number and its fields
Chunk = tuple[np.ndarray, dict[int, pa.Array]]  # line numbers, and cells by column position

_SAVED_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__|__null_dask_index__")
_NOT_THE_LABEL = ("id", "group", "weight", "ignore", "scores", "text")
_LABEL_WORDS = {"label", "class", "target", "y", "outcome", "category", "diagnosis", "result"}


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
        places: of the rows with these numbers, from 0 under the header. Skipped rows count. It
            holds once `chunks` has been read through.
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
    places: Callable[[np.ndarray], np.ndarray] = np.asarray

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


def _is_underline(fields: list[str]) -> bool:
    """As a database's shell draws under the names. Single dashes alone are missing values."""
    marks = [field.strip() for field in fields if field.strip()]
    return set("".join(marks)) in ({"-"}, {"="}) and max(map(len, marks)) > 1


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
    name: str, unit: str, head: Sequence[Row], *, header: bool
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
    notes = []
    if start:
        title = " ".join(head[0][1]).strip()[:60]
        notes.append(f"the header is on {unit} {line}; skipped what is above it ({title!r})")
    if start + 1 < len(head) and _is_underline(head[start + 1][1]):
        start += 1
    return names, start + 1, notes


@dataclasses.dataclass(frozen=True)
class Roles:
    """The label, the id, the features and so on, by position. Nameless columns must be empty."""

    label: int | None
    id: int | None
    group: int | None
    weight: int | None
    features: list[int]
    categorical: frozenset[int]
    nameless: list[int]
    notes: list[str]


def _positions(table: RawTable) -> dict[str, int]:
    positions: dict[str, int] = {}
    for at, name in enumerate(table.columns):
        if name and (first := positions.setdefault(fold_name(name), at)) != at:
            raise InputError(
                f"{table.name} has two columns named {name!r}, at positions {first} and {at} "
                "(letter case does not count); rename one, or set data.header=false "
                "if the file has no header"
            )
    return positions


def _named(options: TableOptions) -> list[tuple[str, str]]:
    """Each column that the options name, with the key that names it."""
    named = [(key, getattr(options, key)) for key in ("label", "id", "group", "weight")]
    for key in ("ignore", "categorical", "scores", "text"):
        named += [(key, name) for name in getattr(options, key)]
    for key, name in named:
        if not options.header and name is not None and not str(name).isdecimal():
            raise InputError(
                f"with data.header=false, data.{key} is a position from 0, not {name!r}"
            )
    return [(key, str(name)) for key, name in named if name is not None]


def assign_roles(table: RawTable, options: TableOptions) -> Roles:
    """Columns that the options name but the table lacks are passed over."""
    positions = _positions(table)
    found: dict[str, list[int]] = {key: [] for key in (*_NOT_THE_LABEL, "label")}
    found["categorical"] = list(table.categorical)
    for key, name in _named(options):
        if (at := positions.get(fold_name(name))) is not None:
            found[key].append(at)
    for key in _NOT_THE_LABEL:
        if set(found["label"]) & set(found[key]):
            raise InputError(f"data.label and data.{key} both name {options.label!r}")

    notes = []
    taken = {*found["label"], *found["ignore"]}
    if options.id is None and (at := positions.get("id")) is not None and at not in taken:
        found["id"] = [at]
        notes.append(f"column {table.columns[at]!r} is the id, and is not learned from")
    taken |= {*found["id"], *found["group"], *found["weight"]}
    for at, name in enumerate(table.columns):
        if at not in taken and (_SAVED_INDEX.fullmatch(name) or (at == 0 and not name)):
            taken.add(at)
            notes.append(f"left out column {name or at!r}, which looks like a saved row index")

    free = [at for at in range(len(table.columns)) if at not in taken]
    features = [at for at in free if table.columns[at]]
    if not features:
        raise InputError(
            f"{table.name} has no columns to learn from: its columns are {table.columns[:10]}"
        )
    label, id_, group, weight = (
        next(iter(found[key]), None) for key in ("label", "id", "group", "weight")
    )
    nameless = [at for at in free if not table.columns[at]]
    categorical = frozenset(found["categorical"])
    return Roles(label, id_, group, weight, features, categorical, nameless, notes)


def check_named_columns(table: RawTable, options: TableOptions) -> None:
    """Raises unless a label is named and the table has every column that the options name."""
    positions = _positions(table)
    names = [name for name in table.columns if name]
    hint = "; if that is several columns, set data.separator" if len(names) == 1 else ""
    if options.label is None:
        likely = [n for n in names if _LABEL_WORDS & set(re.split(r"[\W_]+", fold_name(n)))]
        shown = ", ".join(map(repr, names[:30])) + (", ..." if len(names) > 30 else "")
        raise InputError(
            f"say which column of {table.name} holds the labels, with --label or data.label: "
            f"perhaps {' or '.join(map(repr, likely[:3] or names[-1:]))}. "
            f"Its columns are {shown}{hint}"
        )
    for key, name in _named(options):
        if fold_name(name) in positions:
            continue
        if not options.header:
            raise InputError(
                f"{table.name} has columns 0 to {len(names) - 1}, but data.{key} is {name}{hint}"
            )
        if name.isdecimal():
            hint = "; a column is given by its position only with data.header=false"
        # The nearest name is sought in the letter case that the file uses.
        typed = name.upper() if "".join(names).isupper() else name
        raise InputError(f"{table.name}: data.{key}: {unknown('column', typed, names)}{hint}")
