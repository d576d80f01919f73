"""What every reader returns."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np


class Rows(Protocol):
    """Examples that can be fetched by number: an array, or files decoded on demand."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> Any: ...

    def __getitem__(self, rows: Any, /) -> Any:
        """The examples at a slice or an integer array, as one array."""


class Amounts(NamedTuple):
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
        amounts: a table's labels as its own file spells numbers.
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
    amounts: Amounts | None = None

    def __len__(self) -> int:
        return len(self.inputs) if not hasattr(self.inputs, "shape") else self.inputs.shape[0]

    def take(self, rows: slice | np.ndarray) -> "Dataset":
        """Some of the examples. Images stay undecoded."""
        whole = self.inputs.iloc if self.kind == "table" else self.inputs
        inputs = whole[rows] if hasattr(self.inputs, "ndim") else whole.take(rows)
        each = {
            key: getattr(self, key) for key in ("labels", "ids", "groups", "weights", "domains")
        }
        taken = {key: values[rows] for key, values in each.items() if values is not None}
        if self.amounts:
            taken["amounts"] = self.amounts._replace(values=self.amounts.values[rows])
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
