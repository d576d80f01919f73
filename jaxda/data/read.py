"""The way in to every reader.

A data entry is a path, a named benchmark such as `amazon:books/train`, or `tfds:NAME/SPLIT`.
"""

import re
from collections.abc import Iterator
from pathlib import Path

from jaxda.data.benchmarks.catalogue import BENCHMARKS
from jaxda.data.benchmarks.read import read_benchmark
from jaxda.data.dataset import Dataset
from jaxda.data.formats import in_chunks, iter_path, read_path
from jaxda.data.tables.options import TableOptions
from jaxda.runtime.buckets import local_entry


def read(entry: str, options: TableOptions | None = None) -> Dataset:
    """The examples at `entry`. `options` apply to tables alone."""
    options = options or TableOptions()
    if not is_named(entry):
        return read_path(local_entry(entry), options)
    if entry.startswith("tfds:"):
        from jaxda.data.tfds import read_tfds

        return read_tfds(entry)
    return read_benchmark(entry, options)


def read_chunks(entry: str, options: TableOptions | None = None) -> Iterator[Dataset]:
    """The same examples in the same order, a bounded number at a time.

    Where a chunk's `ids` is None, the ids are row numbers that run on from the chunk before.
    """
    if is_named(entry):
        return in_chunks(read(entry, options))
    return iter_path(local_entry(entry), options or TableOptions())


def is_named(entry: str) -> bool:
    """Whether `entry` names a benchmark or a TFDS set, rightly or not, instead of a path."""
    # One letter before the colon is a Windows drive, and slashes after it make an address.
    if not (match := re.match(r"([A-Za-z][\w-]+):(?!//)", entry)):
        return False
    path = Path(entry)
    return match[1] in (*BENCHMARKS, "tfds") or not (path.suffix or path.exists())
