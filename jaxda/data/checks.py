"""Checks and conversions that the readers share."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxda.errors import InputError


@contextlib.contextmanager
def reading(path: Path | str, kind: str) -> Iterator[None]:
    """Blame the file for whatever a parser raises on it.

    Parsers report damage with any exception at all, from `IndexError` to `zlib.error`, so keep
    the block down to the parser's own calls.
    """
    try:
        yield
    except (InputError, MemoryError):
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}") from error
    except Exception as error:
        raise InputError(f"{path} is cut short, damaged or not {kind}: {error}") from error


def as_matrix(values: Any, name: str, first_row: int = 0) -> Any:
    """A finite float32 array, or a CSR array if `values` is sparse."""
    from scipy import sparse

    if values.dtype.kind not in "biuf":
        raise InputError(f"{name}: the inputs must be real numbers, not {values.dtype}")
    with np.errstate(over="ignore"):
        if sparse.issparse(values):
            matrix = sparse.csr_array(values, dtype=np.float32)
        else:
            matrix = np.array(values, np.float32, order="C")
    if where := first_non_finite(matrix):
        row, column = where
        raise InputError(
            f"{name}: row {first_row + row}, column {column} (counting from 0) is "
            f"{matrix[row, column]} in float32; every value must be finite"
        )
    return matrix


def first_non_finite(matrix: Any) -> tuple[int, int] | None:
    """The row and column of the first NaN or infinity in an array or a CSR array."""
    dense = isinstance(matrix, np.ndarray)
    finite = np.isfinite(matrix if dense else matrix.data)
    if finite.all():
        return None
    at = int(finite.argmin())
    if dense:
        return divmod(at, matrix.shape[1])
    return int(np.searchsorted(matrix.indptr, at, side="right")) - 1, int(matrix.indices[at])


def as_labels(values: np.ndarray, name: str) -> np.ndarray | None:
    """Stored labels as users mean them: whole numbers are integers, and NaN is no label."""
    values = np.asarray(values).ravel()
    match values.dtype.kind:
        case "b" | "U":
            return values
        case "S":
            with reading(name, "text"):
                return np.strings.decode(values, "utf-8")
        case "i" | "u":
            return values.astype(np.int64)
        case "f":
            return _float_labels(values, name)
    raise InputError(f"{name}: the labels must be numbers or text, not {values.dtype}")


def _float_labels(values: np.ndarray, name: str) -> np.ndarray | None:
    if (infinite := np.flatnonzero(np.isinf(values))).size:
        raise InputError(f"{name}: the label of row {infinite[0]} (counting from 0) is infinite")
    known = ~np.isnan(values)
    present = values[known].astype(np.float64)
    whole = np.all((present == present.round()) & (np.abs(present) < 2**53))
    return _with_gaps(present.astype(np.int64) if whole else present, known)


def labels_from_names(names: Sequence[str | None]) -> np.ndarray | None:
    """Labels written as text. If all spell integers they become integers; "007" stays text."""
    present = np.array([name for name in names if name is not None], str)
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in np.unique(present)):
        present = present.astype(np.int64)
    return _with_gaps(present, np.array([name is not None for name in names]))


def _with_gaps(present: np.ndarray, known: np.ndarray) -> np.ndarray | None:
    if not known.any():
        return None
    if known.all():
        return present
    labels = np.full(len(known), None)
    labels[known] = present.tolist()
    return labels
