"""Writing predictions as CSV that is safe to open in a spreadsheet."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxda.data.labels import Label
from jaxda.data.tables import limits
from jaxda.runtime import hosts
from jaxda.store.files import replacing

Chunk = tuple[np.ndarray | None, np.ndarray]  # ids, and probabilities


def csv_fields(values: Iterable[Any]) -> pa.Array:
    """CSV fields. An apostrophe goes before what a spreadsheet would run as a formula."""
    text = pa.array(["" if value is None else str(value) for value in values], pa.string())
    formula = pc.match_substring_regex(text, r"^(\s*[=+\-@]|[\t\r])")
    number = pc.match_substring_regex(text, r"^-(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$")
    text = pc.if_else(pc.and_not(formula, number), pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, r'[",;\t\r\n]'), quoted, text)


@hosts.first_only
def write_predictions(path: Path, classes: Sequence[Label], chunks: Iterable[Chunk]) -> int:
    """Writes `id,prediction,confidence,p_LABEL...`, and returns the number of rows.

    Rows without ids are numbered from 0, across the chunks.
    """
    header = csv_fields(["id", "prediction", "confidence", *(f"p_{c}" for c in classes)])
    labels, step, count = csv_fields(classes), limits.chunk_rows(len(classes)), 0
    with replacing(path) as file:
        file.write(f"{','.join(header.to_pylist())}\n".encode())
        for ids, probabilities in chunks:
            ids = count + np.arange(len(probabilities)) if ids is None else ids
            for start in range(0, len(ids), step):
                rows = slice(start, start + step)
                file.write(_lines(ids[rows], probabilities[rows].astype(np.float32), labels))
            count += len(ids)
    return count


def _lines(ids: np.ndarray, probabilities: np.ndarray, labels: pa.Array) -> bytes:
    numbers = (probabilities.max(axis=1), *probabilities.T)
    lines = pc.binary_join_element_wise(
        csv_fields(ids),
        labels.take(probabilities.argmax(axis=1)),
        *(pa.array(column).cast(pa.string()) for column in numbers),
        ",",
    )
    return "\n".join([*lines.to_pylist(), ""]).encode()
