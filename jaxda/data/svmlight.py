"""The svmlight (LIBSVM) format: `label index:value index:value ...`, one row a line."""

import bz2
import gzip
import io
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from jaxda.data.dataset import Dataset, first_non_finite
from jaxda.data.labels import as_labels
from jaxda.errors import InputError, reading

MAX_INDEX = 2**24
_CHUNK_ROWS = 8192
_CHUNK_CHARACTERS = 2**24
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open}


class _Line(NamedTuple):
    number: int
    label: float
    pairs: str


def read_svmlight(path: Path) -> Dataset:
    """The whole file. Column i holds index i, whether the file counts from 0 or from 1."""
    matrices, labels = zip(*_blocks(path), strict=True)
    width = max(matrix.shape[1] for matrix in matrices)
    inputs = sparse.vstack([widen(matrix, width) for matrix in matrices], format="csr")
    return _dataset(path, inputs, np.concatenate(labels))


def iter_svmlight(path: Path) -> Iterator[Dataset]:
    """The file in pieces, each as wide as its own largest index."""
    return (_dataset(path, *block) for block in _blocks(path))


def widen(matrix: sparse.csr_array, width: int) -> sparse.csr_array:
    """Append zero columns, without copying."""
    return sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), (matrix.shape[0], width))


def _dataset(path: Path, inputs: sparse.csr_array, labels: np.ndarray) -> Dataset:
    return Dataset(str(path), inputs, as_labels(labels, str(path)), open_width=True)


def _blocks(path: Path) -> Iterator[tuple[sparse.csr_array, np.ndarray]]:
    lines: list[_Line] = []
    characters = 0
    for line in _lines(path):
        if len(lines) == _CHUNK_ROWS or characters > _CHUNK_CHARACTERS:
            yield _block(path, lines)
            lines, characters = [], 0
        lines.append(line)
        characters += len(line.pairs)
    if not lines:
        raise InputError(f"{path} holds no rows")
    yield _block(path, lines)


def _lines(path: Path) -> Iterator[_Line]:
    opener = _OPENERS.get(path.suffix.lower(), open)
    with reading(path, "an svmlight file"), opener(path, "rt", encoding="utf-8-sig") as file:
        for number, text in enumerate(file, 1):
            match text.partition("#")[0].strip().split(maxsplit=1):
                case [first, *rest] if ":" in first:
                    yield _Line(number, math.nan, " ".join([first, *rest]))
                case [first, *rest]:
                    yield _Line(number, _label(first, f"{path}, line {number}"), "".join(rest))


def _label(text: str, where: str) -> float:
    try:
        label = float(text)
    except ValueError:
        raise InputError(
            f"{where}: the label {text[:40]!r} is not a single number; "
            "a row reads `label index:value ...`, and a comment starts with #"
        ) from None
    if math.isinf(label):
        raise InputError(f"{where}: the label is {text}")
    return label


def _block(path: Path, lines: list[_Line]) -> tuple[sparse.csr_array, np.ndarray]:
    try:
        return _parse(lines), np.array([line.label for line in lines])
    except ValueError as error:
        if len(lines) == 1:
            raise InputError(f"{path}, line {lines[0].number}: {error}") from error
        # The parser names no line, so halve the block until the faulty one stands alone.
        _block(path, lines[: len(lines) // 2])
        _block(path, lines[len(lines) // 2 :])
        raise


def _parse(lines: list[_Line]) -> sparse.csr_array:
    from sklearn.datasets import load_svmlight_file

    too_wide = f"an index is over the limit of {MAX_INDEX:,}; renumber or hash the features"
    text = io.BytesIO("".join(f"0 {line.pairs}\n" for line in lines).encode())
    try:
        parsed, _ = load_svmlight_file(text, dtype=np.float32, zero_based=True)
    except OverflowError as error:
        raise ValueError(too_wide) from error
    except ValueError as error:
        raise ValueError(f"expected `index:value` pairs in rising order ({error})") from error
    if parsed.shape[1] > MAX_INDEX + 1:
        raise ValueError(too_wide)
    # scikit-learn always gives 64-bit indices, which would take twice the memory of the values.
    parts = parsed.data, parsed.indices.astype(np.int32), parsed.indptr.astype(np.int32)
    matrix = sparse.csr_array(parts, parsed.shape)
    if where := first_non_finite(matrix):
        raise ValueError(
            f"index {where[1]} is {matrix[where]} in float32; every value must be finite"
        )
    return matrix
