"""Notices a source that went through a scaler which the target missed."""

from typing import Any

import numpy as np
from scipy import sparse

from jaxda.data.split import dense

_FEWEST_ROWS = 10


def unscaled_target(source: Any, target: Any) -> str | None:
    """A warning, if the source bears a scaler's exact mark and the target lies far from it."""
    if min(source.shape[0], target.shape[0]) < _FEWEST_ROWS or source.shape[1] != target.shape[1]:
        return None
    mark = _mark(source)
    if mark is None or _mark(target) == mark:
        return None
    (mean, deviation), (other_mean, other_deviation) = _moments(source), _moments(target)
    if not (varies := deviation > 1e-9).any():
        return None
    offset = np.abs(other_mean - mean)[varies] / deviation[varies]
    stretch = other_deviation[varies] / deviation[varies]
    # Of sparse columns, most are rare, and one alone says nothing.
    wild = not sparse.issparse(source) and np.hypot(offset, stretch).max() > 10
    if not (wild or np.median(offset) > 2 or not 1 / 3 < np.median(stretch) < 3):
        return None
    return (
        f"X has been scaled ({mark}), but X_target lies far from it, as if it had not; "
        "put both through the same steps, which in a Pipeline takes "
        'transform_input=["X_target"] or sample_domain'
    )


def _mark(rows: Any) -> str | None:
    """What a scaler leaves exact, and raw data doesn't."""
    mean, deviation = _moments(rows)
    largest = dense(abs(rows).max(axis=0))
    marks = {
        "every column has mean 0": np.abs(mean) <= 1e-4 * deviation,
        "every column has deviation 1": np.isclose(deviation, 1, atol=1e-3) | (deviation == 0),
        "every column peaks at 1": np.isclose(largest, 1) | (largest == 0),
        "every row has length 1": np.isclose((rows * rows).sum(axis=1), 1, atol=1e-4),
    }
    if not sparse.issparse(rows):
        marks["every column has median 0"] = np.abs(np.median(rows, axis=0)) <= 1e-4 * deviation
    return next((mark for mark, holds in marks.items() if holds.all()), None)


def _moments(rows: Any) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.preprocessing import StandardScaler

    fitted = StandardScaler(with_mean=False).fit(rows)
    return fitted.mean_, np.sqrt(fitted.var_)
