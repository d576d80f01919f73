"""The sizes past which a table is refused."""

from jaxda.errors import InputError

MAX_COLUMNS = 10_000
MAX_CELLS = 250_000_000  # of one file read for training: 1 GB, and as much again once encoded
MAX_CATEGORIES = 10_000  # of one column
MAX_WORKBOOK_BYTES = 30_000_000  # a sheet cannot be read in pieces

CHUNK_CELLS = 2_000_000
CHUNK_ROWS = 32_768


def chunk_rows(columns: int) -> int:
    return max(1, min(CHUNK_ROWS, CHUNK_CELLS // max(1, columns)))


def check_columns(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit for a table is {MAX_COLUMNS:,}; "
            "save the numbers as a matrix in an .npz or svmlight file, or pass an array"
        )


def check_cells(name: str, cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            f"{name} has more than {MAX_CELLS:,} cells, the limit for a table held in memory; "
            "train on a sample of its rows, or leave columns out with data.ignore. "
            "`jaxda predict` takes any number of rows"
        )
