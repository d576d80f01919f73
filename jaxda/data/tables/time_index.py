"""A saved row index is no feature, unless it holds times. Then it gets a name."""

import dataclasses
import itertools
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxda.data.folding import fold_name
from jaxda.data.tables import values
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.raw import RawTable

_UNNAMED = re.compile(r"|Unnamed: 0|__index_level_0__|__null_dask_index__")


def with_named_times(table: RawTable, options: TableOptions) -> RawTable:
    at = next((at for at, name in enumerate(table.columns) if _is_index(at, name)), None)
    if at is None or options.revision < 2 or table.columns[at] in options.ignore:
        return table
    _, cells = next(iter(table.chunks([at])), (None, None))
    if cells is None or not _are_times(cells[at]):
        return table
    columns = [*table.columns]
    columns[at] = _free_name(columns)
    note = f"the column of times that has no name is called {columns[at]!r}"
    return dataclasses.replace(table, columns=columns, notes=[*table.notes, note])


def with_index_as_column(frame: pd.DataFrame, options: TableOptions) -> pd.DataFrame:
    """As the frame's CSV file would be read, if its index holds times."""
    if not isinstance(frame.index, pd.DatetimeIndex) or options.revision < 2 or not options.header:
        return frame
    if frame.index.name is None:
        return frame.reset_index(names=_free_name(frame.columns))
    if fold_name(frame.index.name) in map(fold_name, frame.columns):
        return frame
    return frame.reset_index()


def _is_index(at: int, name: str) -> bool:
    return bool(_UNNAMED.fullmatch(name) and (name or at == 0))


def _are_times(cells: pa.Array) -> bool:
    if cells.type != values.TEXT:
        return pa.types.is_timestamp(cells.type)
    text = values.clean(cells[:200]).drop_null()
    readings = (values.parse_dates(text, day_first=order) for order in (True, False))
    return np.isfinite(np.fmax(*readings)).sum() > 0.9 * len(text)


def _free_name(names: Iterable[object]) -> str:
    taken = {*map(fold_name, names)}
    candidates = itertools.chain(["time"], (f"time {number}" for number in itertools.count(2)))
    return next(name for name in candidates if name not in taken)
