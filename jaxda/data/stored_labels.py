"""Labels, from the types that files store to those that users mean."""

import re
from collections.abc import Sequence

import numpy as np

from jaxda.errors import InputError, reading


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
