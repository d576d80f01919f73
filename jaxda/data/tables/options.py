"""The `[data]` keys that say how to read a table."""

from typing import Annotated, Literal

import pydantic

TEXT_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
PARQUET_SUFFIXES = (".parquet", ".pq")
EXCEL_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
# Some have two dots, so match with `path.name.lower().endswith(TABLE_SUFFIXES)`.
TABLE_SUFFIXES = TEXT_SUFFIXES + PARQUET_SUFFIXES + EXCEL_SUFFIXES

Column = pydantic.StrictStr | pydantic.StrictInt


OneOrMore = pydantic.BeforeValidator(lambda x: x if isinstance(x, list | tuple) else [x])
Columns = Annotated[tuple[Column, ...], OneOrMore]


class TableOptions(pydantic.BaseModel, frozen=True, extra="forbid"):
    """Which columns play which part, and overrides for files that are ambiguous.

    Attributes:
        label: the column to predict.
        id: the column carried to the predictions. By default, one named "id".
        group: rows that share its value stay on one side of a validation split.
        ignore: columns to leave out.
        categorical: columns whose values are categories, even if they look like numbers.
        header: if false, the first row is data and columns are positions from 0.
        separator: the character between a text file's fields. By default, detected.
        decimal: the decimal mark. By default, detected.
        encoding: a text file's encoding.
        sheet: the name of a workbook's sheet. By default, the only one with data.
        robust: keep outliers, counters and later dates from misleading the model.
    """

    label: Column | None = None
    id: Column | None = None
    group: Column | None = None
    ignore: Columns = ()
    categorical: Columns = ()
    header: bool = True
    separator: Annotated[str, pydantic.Field(pattern=r"^[\t !#-~]$")] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8-sig"
    sheet: Column | None = None
    robust: bool = False
