"""Arrays of shape (rows, steps, sensors): telling them from images, flattening and summarising."""

import dataclasses
from typing import Any

import numpy as np

from jaxda.data import split
from jaxda.data.dataset import Dataset, as_matrix
from jaxda.errors import InputError

_SMALL_SIDE = 32
#: A shorter window is just a row.
FEWEST_STEPS = 4

#: A statistic is kept if its values in the two halves of a window correlate this well.
_RELIABLE = 0.3


def are_signals(array: Any, kind: str | None = None) -> bool:
    """Whether an array has three axes that are not grey images. `kind`, if given, decides."""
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


def fit_summary(rows: np.ndarray, window: tuple[int, ...]) -> dict[str, np.ndarray]:
    """What `summarize` needs. Statistics that are only noise would hide the classes' clusters."""
    x = rows[split.affordable(rows, 5000)].reshape(-1, *window)
    floor = 1e-3 * np.abs(x - x.mean(axis=(0, 1))).mean(axis=(0, 1)) + 1e-30
    first, second = (_statistics(half, floor) for half in np.array_split(x, 2, axis=1))
    covariance = np.mean((first - first.mean(axis=0)) * (second - second.mean(axis=0)), axis=0)
    reliable = covariance > _RELIABLE * first.std(axis=0) * second.std(axis=0)
    if not reliable.any():
        reliable[:] = True
    kept = np.flatnonzero(reliable)
    return {"floor": floor.astype(np.float32), "kept": kept.astype(np.int32)}


def summarize(rows: Any, fitted: dict[str, np.ndarray]) -> Any:
    """A few statistics of each channel of flattened windows, in a NumPy or a JAX array."""
    channels = len(fitted["floor"])
    x = rows.reshape(rows.shape[0], rows.shape[1] // channels, channels)
    return _statistics(x, fitted["floor"])[:, fitted["kept"]]


def _statistics(x: Any, floor: np.ndarray) -> Any:
    """The level; the logs of the spread and of the step's size; and how often it crosses."""
    xp = x.__array_namespace__()
    level = x.mean(axis=1)
    centred = x - level[:, None]
    spread = xp.abs(centred).mean(axis=1) + floor[None]
    step = xp.abs(x[:, 1:] - x[:, :-1]).mean(axis=1) + floor[None]
    # A soft sign, so that rounding can't add a crossing.
    sides = xp.tanh(4 * centred / spread[:, None])
    crossings = -(sides[:, 1:] * sides[:, :-1]).mean(axis=1)
    return xp.concat([level, xp.log(spread), xp.log(step), crossings], axis=1)
