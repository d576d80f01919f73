"""JSON Lines: an object on each line, whose keys are the columns."""

import functools
import itertools
import json
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxda.data.tables import limits
from jaxda.data.tables.options import TableOptions
from jaxda.data.tables.raw import Chunk, RawTable
from jaxda.data.tables.text_files import count_lines, open_text
from jaxda.data.tables.typed import column_titles, from_series
from jaxda.errors import InputError

_log = logging.getLogger(__name__)
_HEAD_RECORDS = 10_000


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
    head = itertools.islice(_records(path, options.encoding), _HEAD_RECORDS)
    keys = list(dict.fromkeys(key for _, record in head for key in record))
    limits.check_columns(str(path), len(keys))
    known = set(keys)

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        records = _records(path, options.encoding)
        while block := list(itertools.islice(records, limits.chunk_rows(len(keys)))):
            for late in sorted({key for _, record in block for key in record} - known):
                known.add(late)
                _log.warning("%s: left out %r, which the first rows do not have", path, late)
            cells = {}
            for at in positions:
                series = pd.Series([record.get(keys[at]) for _, record in block], dtype=object)
                cells[at] = from_series(series, f"{path}: column {keys[at]!r}")
            yield np.array([number for number, _ in block]), cells

    count = functools.partial(count_lines, path)
    return RawTable(str(path), column_titles(keys, options.header), chunks, count, "line", True)
