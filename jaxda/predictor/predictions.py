"""Writing predictions as a table."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from jaxda.data.labels import Label
from jaxda.data.tables import limits
from jaxda.data.tables.write import check_format, write_table
from jaxda.monitor.novelty import Novelty
from jaxda.problem.output import Output
from jaxda.problem.regression import Regression
from jaxda.runtime import hosts
from jaxda.store.files import replacing

Chunk = tuple[np.ndarray | None, np.ndarray]  # ids, and probabilities


@hosts.first_only
def write_predictions(path: Path, output: Output, chunks: Iterable[Chunk]) -> int:
    """Writes each row's id, prediction, and probabilities or interval. Returns their number.

    The suffix chooses the format. Rows without ids are numbered from 0, across the chunks.
    """
    check_format(path)
    names, columns = _layout(output)
    step = limits.chunk_rows(len(names) - 3)
    count = 0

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
def write_unfamiliar(folder: Path, novelty: Novelty, ids: np.ndarray | None) -> None:
    """Writes `unfamiliar.csv`, with the highest score first. `ids` are the whole file's."""
    path = folder / "unfamiliar.csv"
    order = np.argsort(-novelty.scores, kind="stable")
    rows = novelty.rows[order]
    figures = (x[order].round(4).astype(np.float32) for x in (novelty.scores, novelty.chances))
    own_ids = _column(rows if ids is None else ids[rows])
    table = pa.table([own_ids, *figures], ["id", "score", "chance"])
    with replacing(path) as file:
        write_table(file, path, table.column_names, [table])


def _layout(output: Output) -> tuple[list[str], Callable[[np.ndarray], list[Any]]]:
    """The columns' names, and all but the ids from what `Output.present` gives."""
    if isinstance(output, Regression):
        # A millionth of its spread, or of its small values, is beyond any model.
        size = min(output.scale, output.log_scale.knee) if output.log_scale else output.scale
        decimals = 6 - int(np.log10(size))
        return ["id", "prediction", "low", "high"], lambda rows: [*rows.round(decimals).T]
    labels = _column(output.labels)

    def columns(rows: np.ndarray) -> list[Any]:
        rows = rows.astype(np.float32)
        decided = output.decide(rows)
        return [labels.take(decided), rows[np.arange(len(rows)), decided], *rows.T]

    return ["id", "prediction", "confidence", *(f"p_{c}" for c in output.labels)], columns


def _column(values: Sequence[Label] | np.ndarray) -> pa.Array:
    """Numbers or booleans if all are of one type, and otherwise text."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf":
        return pa.array(values)
    if set(map(type, values)) in ({int}, {float}, {bool}):
        with contextlib.suppress(OverflowError):
            return pa.array(values)
    return pa.array([None if value is None else str(value) for value in values], pa.string())
