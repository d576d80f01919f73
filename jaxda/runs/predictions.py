"""Writing predictions as CSV that is safe to open in a spreadsheet."""

import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxda.data.tables import limits
from jaxda.errors import InputError


def csv_fields(values: Iterable[Any]) -> pa.Array:
    """CSV fields. An apostrophe goes before what a spreadsheet would run as a formula."""
    text = pa.array(["" if value is None else str(value) for value in values], pa.string())
    formula = pc.match_substring_regex(text, r"^(\s*[=+\-@]|[\t\r])")
    number = pc.match_substring_regex(text, r"^-(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$")
    text = pc.if_else(pc.and_not(formula, number), pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, r'[",;\t\r\n]'), quoted, text)


class PredictionWriter:
    """Writes `id,prediction,confidence,p_LABEL...`. The file appears only if all goes well."""

    def __init__(self, path: Path, classes: Iterable[Any]) -> None:
        self._path, self._classes, self._rows = Path(path), list(classes), 0
        self._partial = self._path.parent / f".{self._path.name}.{uuid.uuid4().hex[:8]}.tmp"

    def __enter__(self) -> Self:
        if self._path.is_dir():
            raise InputError(f"cannot write {self._path}: it is a folder")
        header = csv_fields(["id", "prediction", "confidence", *(f"p_{c}" for c in self._classes)])
        try:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self._partial.open("x", encoding="utf-8", newline="")
        except OSError as error:
            raise InputError(f"cannot write {self._path}: {error.strerror}") from None
        self._file.write(",".join(header.to_pylist()) + "\n")
        return self

    def write(self, ids: np.ndarray | None, probabilities: np.ndarray) -> None:
        """Appends rows. Without ids, they are numbered from 0 across calls."""
        probabilities = np.asarray(probabilities, np.float32)
        if ids is None:
            ids = np.arange(self._rows, self._rows + len(probabilities))
        if probabilities.shape != (len(ids), len(self._classes)):
            raise ValueError(
                f"expected probabilities of shape {(len(ids), len(self._classes))}, "
                f"not {probabilities.shape}"
            )
        labels, step = csv_fields(self._classes), limits.chunk_rows(len(self._classes))
        for start in range(0, len(ids), step):
            block = probabilities[start : start + step]
            lines = pc.binary_join_element_wise(
                csv_fields(ids[start : start + step]),
                labels.take(block.argmax(axis=1)),
                *(pa.array(column).cast(pa.string()) for column in (block.max(axis=1), *block.T)),
                ",",
            )
            self._file.write("\n".join(lines.to_pylist()) + "\n")
        self._rows += len(ids)

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            self._file.close()
            if kind is None:
                self._partial.replace(self._path)
        finally:
            self._partial.unlink(missing_ok=True)
