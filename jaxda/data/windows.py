"""A few statistics of each channel of a signal's window, wherever in it things happen."""

from typing import Any

import numpy as np

from jaxda.data import split

#: A statistic is kept if its values in the two halves of a window correlate this well.
_RELIABLE = 0.3


def fit(rows: np.ndarray, window: tuple[int, ...]) -> dict[str, np.ndarray]:
    """What `summarize` needs. Statistics that are only noise would hide the classes' clusters."""
    x = rows[split.affordable(rows, 5000)].reshape(-1, *window)
    floor = 1e-3 * np.abs(x - x.mean(axis=(0, 1))).mean(axis=(0, 1)) + 1e-30
    first, second = (_statistics(half, floor) for half in np.array_split(x, 2, axis=1))
    covariance = np.mean((first - first.mean(axis=0)) * (second - second.mean(axis=0)), axis=0)
    reliable = covariance > _RELIABLE * first.std(axis=0) * second.std(axis=0)
    kept = np.flatnonzero(reliable if reliable.any() else ~reliable)
    return {"floor": floor.astype(np.float32), "kept": kept.astype(np.int32)}


def summarize(rows: Any, fitted: dict[str, np.ndarray]) -> Any:
    """For flattened windows, in a NumPy or a JAX array."""
    channels = len(fitted["floor"])
    x = rows.reshape(rows.shape[0], rows.shape[1] // channels, channels)
    return _statistics(x, fitted["floor"])[:, fitted["kept"]]


def _statistics(x: Any, floor: np.ndarray) -> Any:
    """The level; the logs of the spread and of the step's size; and how often it crosses."""
    xp, level = x.__array_namespace__(), x.mean(axis=1)
    centred = x - level[:, None]
    spread, step = (xp.abs(y).mean(axis=1) + floor[None] for y in (centred, x[:, 1:] - x[:, :-1]))
    # A soft sign, so that rounding can't add a crossing.
    sides = xp.tanh(4 * centred / spread[:, None])
    crossings = -(sides[:, 1:] * sides[:, :-1]).mean(axis=1)
    return xp.concat([level, xp.log(spread), xp.log(step), crossings], axis=1)
