"""How a table is read: the suffix of its file, and the keys of `[data]`."""

import bz2
import gzip
import lzma
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic

#: The keys of `[data]` that name data, each for its role in a run.
ROLES = ("source", "target", "test", "validation")
CODECS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
PACKINGS = (*CODECS, ".zip")
DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab")
JSON_SUFFIXES = (".jsonl", ".ndjson")
PARQUET_SUFFIXES = (".parquet", ".pq")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = DELIMITED_SUFFIXES + JSON_SUFFIXES + PARQUET_SUFFIXES + EXCEL_SUFFIXES

Column = pydantic.StrictStr | pydantic.StrictInt
Separator = Annotated[str, pydantic.Field(pattern=r"^[\t !#-~]$")]

OneOrMore = pydantic.BeforeValidator(lambda x: x if isinstance(x, list | tuple) else [x])
Columns = Annotated[tuple[Column, ...], OneOrMore]


def split_suffixes(path: Path) -> tuple[str, str]:
    """The format's suffix and the packing's, in lower case: ".csv" and ".gz" for a.CSV.gz."""
    last = path.suffix.lower()
    if last in PACKINGS:
        return Path(path.stem).suffix.lower(), last
    return last, ""


def file_key(path: Path) -> str:
    """What `data.files` calls a file: its name up to the first dot, which would end a key."""
    return path.name.partition(".")[0]


class FileOptions(pydantic.BaseModel, frozen=True, extra="forbid"):
    """Those of `TableOptions` that may differ from file to file."""

    header: bool | None = None
    separator: Separator | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    encoding: str | None = None
    sheet: Column | None = None


class TableOptions(pydantic.BaseModel, frozen=True, extra="forbid"):
    """Which columns play which part, and overrides for files that are ambiguous.

    Attributes:
        label: the column to predict.
        id: the column carried to the predictions. By default, one named "id".
        group: rows that share its value stay on one side of a validation split.
        ignore: columns to leave out.
        categorical: columns whose values are categories, even if they look like numbers.
        scores: columns that hold the output of the user's own model.
        text: columns of prose.
        weight: the column that says how much each source row counts in training.
        array: what an array of three axes holds. By default, its shape and values tell.
        header: if false, the first row is data and columns are positions from 0.
        separator: the character between a text file's fields. By default, detected.
        decimal: the decimal mark. By default, detected.
        day_first: whether 01/02/2024 is in February. By default, detected.
        encoding: a text file's encoding.
        sheet: the name of a workbook's sheet. By default, the only one with data.
        files: options for some files alone, by their role in a run or by their `file_key`.
        robust: keep outliers, counters and later dates from misleading the model.
        revision: of the rules by which rows are encoded. Runs of 0.2.0 and before have 1.
    """

    label: Column | None = None
    id: Column | None = None
    group: Column | None = None
    ignore: Columns = ()
    categorical: Columns = ()
    scores: Columns = ()
    text: Columns = ()
    weight: Column | None = None
    array: Literal["signals", "images"] | None = None
    header: bool = True
    separator: Separator | None = None
    decimal: Literal[".", ","] | None = None
    day_first: bool | None = None
    encoding: str = "utf-8-sig"
    sheet: Column | None = None
    files: dict[str, FileOptions] = {}
    robust: bool = True
    revision: Literal[1, 2] = 2

    def __hash__(self) -> int:
        return hash(self.model_dump_json())  # pydantic's own fails on `files`

    def for_files(self, key: str) -> Self:
        """With `files[key]` laid over the others."""
        own = self.files.get(key, FileOptions())
        return self.model_copy(update=own.model_dump(exclude_none=True))

    def for_role(self, role: str) -> Self:
        """As `for_files`. What is for other roles goes, as a source may be called target.csv."""
        named = {key: own for key, own in self.files.items() if key not in ROLES}
        return self.for_files(role).model_copy(update={"files": named})

    def overridden(self, changes: dict[str, Any]) -> Self:
        """With `changes` laid over these, and over those for single files too."""
        files = {key: own.model_dump(exclude=set(changes)) for key, own in self.files.items()}
        return self.model_validate(self.model_dump() | {"files": files} | changes)
