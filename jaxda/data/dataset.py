"""What every reader returns."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from jaxda.errors import InputError


class Rows(Protocol):
    """Examples that can be fetched by number: an array, or files decoded on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> Any: ...

    def __getitem__(self, rows: Any, /) -> Any:
        """The examples at a slice or an integer array, as one array."""


class NumericLabels(NamedTuple):
    """Labels as numbers: NaN for a missing one, and infinity for one that is no number.

    `fault` says why they can't be trusted, if they can't.
    """

    values: np.ndarray
    unit: str = ""
    fault: str = ""


@dataclasses.dataclass(frozen=True)
class Dataset:
    """Examples as the user stored them, before any preprocessing.

    Attributes:
        name: the path or benchmark name, for messages.
        inputs: a NumPy array, a SciPy CSR array, a DataFrame or an `Images`.
        labels: the user's own labels. An object array holds None where one is missing.
        ids: the user's own ids, or images' relative paths.
        groups: rows that share a value stay on one side of a validation split.
        open_width: the file states no width, as in svmlight, so zero columns may be appended.
        window: the steps and sensors that each row of a matrix was flattened from.
        first_row: where a chunk of an array starts in the whole, for messages.
        weights: how much each row counts, as it was read: NaN where that is no number.
        domains, sources: for pooled sources, each row's number among them, and their names.
        numeric_labels: a table's labels as its own file spells numbers.
    """

    name: str
    inputs: Any
    labels: np.ndarray | None = None
    ids: np.ndarray | None = None
    groups: np.ndarray | None = None
    open_width: bool = False
    window: tuple[int, ...] | None = None
    first_row: int = 0
    weights: np.ndarray | None = None
    domains: np.ndarray | None = None
    sources: tuple[str, ...] = ()
    numeric_labels: NumericLabels | None = None

    def __len__(self) -> int:
        return self.inputs.shape[0] if hasattr(self.inputs, "shape") else len(self.inputs)

    def take(self, rows: slice | np.ndarray) -> "Dataset":
        """Some of the examples. Images stay undecoded."""
        if self.kind == "table":
            inputs = self.inputs.iloc[rows]
        elif hasattr(self.inputs, "ndim"):
            inputs = self.inputs[rows]
        else:
            inputs = self.inputs.take(rows)
        taken = {}
        for field in ("labels", "ids", "groups", "weights", "domains"):
            if (values := getattr(self, field)) is not None:
                taken[field] = values[rows]
        if numeric := self.numeric_labels:
            taken["numeric_labels"] = numeric._replace(values=numeric.values[rows])
        return dataclasses.replace(self, inputs=inputs, **taken)

    @property
    def kind(self) -> Literal["table", "matrix", "images"]:
        if hasattr(self.inputs, "columns"):
            return "table"
        return "matrix" if getattr(self.inputs, "ndim", None) == 2 else "images"

    @property
    def contents(self) -> str:
        """The kind, for a message."""
        if self.window:
            return f"windows of shape {self.window}"
        return {"table": "a table", "matrix": "a matrix", "images": "images"}[self.kind]


def joined_if_all(parts: Sequence[np.ndarray | None]) -> np.ndarray | None:
    """Several data sets' ids, groups or labels end to end, or None if any has none."""
    present = [part for part in parts if part is not None]
    return np.concatenate(present) if len(present) == len(parts) else None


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
    is_dense = isinstance(matrix, np.ndarray)
    finite = np.isfinite(matrix if is_dense else matrix.data)
    if finite.all():
        return None
    at = int(finite.argmin())
    if is_dense:
        return divmod(at, matrix.shape[1])
    row = np.searchsorted(matrix.indptr, at, side="right") - 1
    return int(row), int(matrix.indices[at])
