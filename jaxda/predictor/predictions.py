"""Writing predictions as a table."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from jaxda.data.labels import Label
from jaxda.data.tables import limits
from jaxda.data.tables.write import check_format, write_table
from jaxda.problem.quantity import Output, Quantity
from jaxda.runtime import hosts
from jaxda.store.files import replacing

Chunk = tuple[np.ndarray | None, np.ndarray]  # ids, and probabilities


@hosts.first_only
def write_predictions(path: Path, output: Output, chunks: Iterable[Chunk]) -> int:
    """Writes each row's id, prediction, and probabilities or interval. Returns their number.

    The suffix chooses the format. Rows without ids are numbered from 0, across the chunks.
    """
    check_format(path)
    classes = output.labels
    names = ["id", "prediction", "confidence", *(f"p_{c}" for c in classes)]
    if isinstance(output, Quantity):
        names[2:] = "low", "high"
    labels, step, count = _column(classes), limits.chunk_rows(len(names) - 3), 0

    def columns(part: np.ndarray) -> list[Any]:
        if isinstance(output, Quantity):  # a millionth of its spread is beyond any model
            return [*part.round(6 - int(np.log10(output.scale))).T]
        part = part.astype(np.float32)
        decided = output.decide(part)
        return [labels.take(decided), part[np.arange(len(part)), decided], *part.T]

    def parts() -> Iterator[pa.Table]:
        nonlocal count
        for ids, probabilities in chunks:
            ids = count + np.arange(len(probabilities)) if ids is None else ids
            for start in range(0, len(ids), step):
                rows = slice(start, start + step)
                yield pa.table([_column(ids[rows]), *columns(probabilities[rows])], names)
            count += len(ids)

    with replacing(path) as file:
        write_table(file, path, names, parts())
    return count


@hosts.first_only
def write_unfamiliar(path: Path, ids: np.ndarray, scores: np.ndarray, chances: np.ndarray) -> None:
    """Writes `id,score,chance`, with the highest score first."""
    order = np.argsort(-scores, kind="stable")
    figures = (x[order].round(4).astype(np.float32) for x in (scores, chances))
    table = pa.table([_column(ids[order]), *figures], ["id", "score", "chance"])
    with replacing(path) as file:
        write_table(file, path, table.column_names, [table])


def _column(values: Sequence[Label] | np.ndarray) -> pa.Array:
    """Numbers or booleans if all are of one type, and otherwise text."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf":
        return pa.array(values)
    if set(map(type, values)) in ({int}, {float}, {bool}):
        with contextlib.suppress(OverflowError):
            return pa.array(values)
    return pa.array([None if value is None else str(value) for value in values], pa.string())
