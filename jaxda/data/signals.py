"""Arrays of shape (rows, steps, sensors), which cropping as images would ruin."""

import dataclasses
from typing import Any

import numpy as np

from jaxda.data.dataset import Dataset
from jaxda.data.matrices import as_matrix
from jaxda.errors import InputError

_SMALL_SIDE = 32
#: A shorter window is just a row.
FEWEST_STEPS = 4


def are_signals(array: Any, kind: str | None = None) -> bool:
    """Whether it has three axes, and that `kind`, or a shape or values that grey images lack."""
    if array.ndim != 3 or array.dtype.kind not in "biuf":
        return False
    if kind:
        return kind == "signals"
    short, long = sorted(array.shape[1:])
    if long > 3 * short or (short < long and short < _SMALL_SIDE):
        return True
    return not are_pixels(array)


def are_pixels(array: np.ndarray) -> bool:
    if array.dtype.kind in "bu":
        return True
    # Pixels that were resized or rescaled may overshoot a little.
    if array.min() < -0.002:
        return False
    sample = array[:: 1 + len(array) // 64]
    return bool(array.max() < 1.002 or (sample == np.round(sample)).all())


def holds_windows(dataset: Dataset) -> bool:
    """Whether it holds an array of three axes, as it was stored."""
    return getattr(dataset.inputs, "ndim", None) == 3


def flattened(dataset: Dataset) -> Dataset:
    """With each example's steps end to end, as one row of a matrix."""
    if not holds_windows(dataset):
        return dataset
    if dataset.inputs.dtype.kind == "f" and not (finite := np.isfinite(dataset.inputs)).all():
        row, step, channel = np.unravel_index(finite.argmin(), finite.shape)
        raise InputError(
            f"{dataset.name}: row {dataset.first_row + row}, step {step}, channel {channel} "
            f"(counting from 0) is {dataset.inputs[row, step, channel]}; every value must be finite"
        )
    rows = as_matrix(dataset.inputs.reshape(len(dataset), -1), dataset.name, dataset.first_row)
    return dataclasses.replace(dataset, inputs=rows, window=dataset.inputs.shape[1:])
