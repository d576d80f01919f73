"""Parquet files, and folders of them as Spark, Dask and Arrow write them."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from jaxda.data.tables import limits
from jaxda.data.tables.options import PARQUET_SUFFIXES, TableOptions
from jaxda.data.tables.raw import Chunk, RawTable, parsing
from jaxda.data.tables.typed import column_titles, simplify

Batches = Callable[[int, list[str]], Iterable[pa.RecordBatch]]  # given their size and columns


def _file(path: Path) -> tuple[pa.Schema, int, Batches]:
    def batches(size: int, columns: list[str]) -> Iterator[pa.RecordBatch]:
        # Without a buffer size, Arrow loads a whole row group, which may be the whole file.
        with pq.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            yield from file.iter_batches(size, columns=columns)

    with pq.ParquetFile(path) as file:
        return file.schema_arrow, file.metadata.num_rows, batches


def _folder(path: Path) -> tuple[pa.Schema, int, Batches]:
    """A subfolder such as `year=2024` gives its rows a column."""
    import pyarrow.dataset as ds

    parts = [
        str(part)
        for part in path.rglob("*")
        if part.suffix.lower() in PARQUET_SUFFIXES
        and part.is_file()
        and not any(name.startswith((".", "_")) for name in part.relative_to(path).parts)
    ]
    parts.sort(key=lambda part: re.sub(r"\d+", lambda digits: digits[0].zfill(20), part))
    layout = {"partitioning": "hive", "partition_base_dir": str(path)}
    schemas = [ds.dataset(parts, **layout).schema, *map(pq.read_schema, parts)]
    dataset = ds.dataset(parts, pa.unify_schemas(schemas, promote_options="permissive"), **layout)

    def batches(size: int, columns: list[str]) -> Iterator[pa.RecordBatch]:
        for part in dataset.get_fragments():
            yield from part.to_batches(dataset.schema, columns, batch_size=size)

    return dataset.schema, dataset.count_rows(), batches


def open_parquet(path: Path, options: TableOptions) -> RawTable:
    with parsing(path, "Parquet", pa.ArrowException):
        schema, rows, batches = _folder(path) if path.is_dir() else _file(path)
    limits.check_columns(str(path), len(schema))

    def chunks(positions: Sequence[int]) -> Iterator[Chunk]:
        fields = {at: schema.names[at] for at in positions}
        first = 0
        with parsing(path, "Parquet", pa.ArrowException):
            for batch in filter(len, batches(limits.chunk_rows(len(fields)), [*fields.values()])):
                cells = {
                    at: simplify(batch[field], f"{path}: column {field!r}")
                    for at, field in fields.items()
                }
                yield first + np.arange(len(batch)), cells
                first += len(batch)

    # Parquet itself remembers only the categories that are text.
    saved = (schema.pandas_metadata or {}).get("columns", [])
    named = {column.get("field_name") for column in saved if column["pandas_type"] == "categorical"}
    declared = frozenset(
        at
        for at, field in enumerate(schema)
        if pa.types.is_dictionary(field.type) or field.name in named
    )
    names = column_titles(schema.names, options.header)
    return RawTable(str(path), names, chunks, lambda _: rows, typed=True, categorical=declared)
