"""Rows of numbers, which need only be of one width."""

import logging
from collections.abc import Sequence
from typing import Any, Literal, Self

import pydantic
import scipy.sparse

from jaxda.data import counts, split
from jaxda.data.dataset import Dataset
from jaxda.data.signals import flattened
from jaxda.errors import InputError

_log = logging.getLogger(__name__)

# Past either of these, rows that are mostly zeros are sparse.
_DENSE_WIDTH = 2000
_DENSE_CELLS = 100_000_000


class MatrixEncoder(pydantic.BaseModel, frozen=True, extra="forbid"):
    """Checks the width. An svmlight file has none of its own, and is given this one.

    Attributes:
        window: the steps and sensors of each example, if they are flattened to make its row.
        counts, sparse: whether the rows count words, and whether `encode` gives a CSR array. The
            values decide both. With None, both hold for rows that come as a sparse matrix.
    """

    kind: Literal["matrix"] = "matrix"
    width: int
    window: tuple[int, ...] | None = None
    counts: bool | None = None
    sparse: bool | None = None

    @classmethod
    def fit(cls, datasets: Sequence[Dataset], *, scores: int = 0, by_values: bool = True) -> Self:
        """One feature space for all of a run's files, of which the first is the source.

        Args:
            scores: how many of the last features hold the output of the user's own model.
        """
        widths = [(dataset, _matrix(dataset).shape[1]) for dataset in datasets]
        fixed = [pair for pair in widths if not pair[0].open_width]
        first, width = fixed[0] if fixed else max(widths, key=lambda pair: pair[1])
        for other, own in widths:
            if first.window and other.window and other.window != first.window:
                raise InputError(
                    f"{first.name} holds {first.contents}, but {other.name} holds {other.contents}"
                )
            if own > width or (own < width and not other.open_width):
                raise InputError(
                    f"the widths differ: {first.name} has {width:,} features, "
                    f"but {other.name} has {own:,}"
                )
        if first.window or not by_values:
            return cls(width=width, window=first.window)
        source = datasets[0].inputs
        are_counts = counts.are_counts(source, scores=scores)
        is_large = width > _DENSE_WIDTH or width * max(map(len, datasets)) > _DENSE_CELLS
        # An svmlight source may be far narrower than the other files.
        is_empty = counts.density(source) * source.shape[1] / width <= counts.MOSTLY_ZEROS
        return cls(width=width, counts=are_counts, sparse=are_counts or (is_large and is_empty))

    def encode(self, dataset: Dataset) -> Any:
        matrix = self._at_width(dataset)
        if self.sparse is None:
            return matrix
        return scipy.sparse.csr_array(matrix) if self.sparse else split.dense(matrix)

    def _at_width(self, dataset: Dataset) -> Any:
        if self.window:
            dataset = flattened(dataset)
            if dataset.window not in (None, self.window):
                raise InputError(
                    f"{dataset.name} holds {dataset.contents}, but the model takes {self.window}"
                )
        matrix = _matrix(dataset)
        if (own := matrix.shape[1]) == self.width:
            return matrix
        if not dataset.open_width:
            raise InputError(
                f"{dataset.name} has {own:,} features, but the model takes {self.width:,}"
            )
        if own > self.width:
            _log.warning(
                "%s: features from index %d on never occurred in training, and are left out",
                dataset.name,
                self.width,
            )
        matrix = matrix.copy()
        matrix.resize(matrix.shape[0], self.width)
        return matrix


def _matrix(dataset: Dataset) -> Any:
    if dataset.kind != "matrix":
        raise InputError(f"{dataset.name} holds {dataset.contents}, but the model takes a matrix")
    return dataset.inputs
