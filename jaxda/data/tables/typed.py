"""DataFrames, and what they share with the other formats whose cells have types."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxda.data.folding import fold_name
from jaxda.data.tables import limits
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.raw import Chunk, RawTable
from jaxda.data.tables.values import TEXT
from jaxda.errors import InputError

_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def simplify(cells: pa.Array, where: str) -> pa.Array:
    """One of Arrow's many types as integers, floats, booleans, times or text."""
    kind = cells.type
    if pa.types.is_dictionary(kind):
        return simplify(cells.dictionary_decode(), where)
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
            return simplify(whole, where)
    # Mixed types, and those that Arrow lacks, mean what their text means.
    return pa.array([str(cell) for cell in series], TEXT, mask=series.isna().to_numpy())


def slices(numbers: np.ndarray, cells: dict[int, pa.Array]) -> Iterator[Chunk]:
    step = limits.chunk_rows(len(cells))
    for start in range(0, len(numbers), step):
        rows = slice(start, start + step)
        yield numbers[rows], {at: column[rows] for at, column in cells.items()}


def column_titles(names: Sequence[Any], header: bool) -> list[str]:
    return [str(name if header else at).strip() for at, name in enumerate(names)]


def open_frame(frame: pd.DataFrame, options: TableOptions, name: str) -> RawTable:
    limits.check_columns(name, frame.shape[1])
    roles = {fold_name(role) for role in (options.id or "id", options.group, options.label) if role}
    wanted = roles - {fold_name(column) for column in frame.columns}
    levels = [level for level in frame.index.names if level and fold_name(level) in wanted]
    if levels and options.header:
        frame = frame.reset_index(levels)
    names = column_titles(list(frame.columns), options.header)

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        cells = {
            at: from_series(frame.iloc[:, at], f"{name}: column {names[at]!r}") for at in positions
        }
        return slices(np.arange(len(frame)), cells)

    declared = frozenset(at for at, dtype in enumerate(frame.dtypes) if dtype == "category")
    return RawTable(name, names, chunks, lambda _: len(frame), typed=True, categorical=declared)
