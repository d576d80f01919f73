"""Rows of numbers, which need only be of one width."""

import logging
from collections.abc import Sequence
from typing import Any, Literal, Self

import pydantic

from jaxda.data.dataset import Dataset
from jaxda.data.signals import flattened
from jaxda.errors import InputError

_log = logging.getLogger(__name__)


class MatrixEncoder(pydantic.BaseModel, frozen=True, extra="forbid"):
    """Checks the width. An svmlight file has none of its own, and is given this one.

    Attributes:
        window: the steps and sensors of each example, if they are flattened to make its row.
    """

    kind: Literal["matrix"] = "matrix"
    width: int
    window: tuple[int, ...] | None = None

    @classmethod
    def fit(cls, datasets: Sequence[Dataset]) -> Self:
        """One feature space for all of a run's files."""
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
        return cls(width=width, window=first.window)

    def encode(self, dataset: Dataset) -> Any:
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
