"""Notices an `X_target` that scikit-learn has mishandled on its way to the estimator.

A `Pipeline` transforms X but not fit's other arguments, and cross-validation slices any argument
that is as long as X. The call stack proves either, unless code of the user's stands between, as a
subclass does. The arrays may then still hint at the first.
"""

import inspect
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from jaxda.data.split import dense
from jaxda.errors import InputError

_GO_BETWEENS = ("jaxda", "sklearn", "skada", "joblib")
_SPLITTERS = ("sklearn.model_selection", "sklearn.calibration")
_FEWEST_ROWS = 10
_WAY_ROUND = "stack the target's rows under X and mark them with sample_domain"


def check_target_intact(estimator: Any, as_long_as_source: bool) -> None:
    for module, frame in _callers():
        if module.startswith(_SPLITTERS) and as_long_as_source:
            raise InputError(
                "X_target has as many rows as this fold of X, and if it is as long as X itself, "
                f"cross-validation slices it; leave one row out of X_target, or {_WAY_ROUND}"
            )
        caller = frame.f_locals.get("self")
        if isinstance(caller, Pipeline) and _skips_target(caller, estimator):
            raise InputError(
                "the Pipeline's earlier steps have transformed X but not X_target; enable "
                f'metadata routing and give it transform_input=["X_target"], or {_WAY_ROUND}'
            )


def warn_if_unscaled(source: Any, target: Any) -> None:
    if isinstance(source, pd.DataFrame):
        shared = source.select_dtypes("number").columns
        shared = shared.intersection(target.select_dtypes("number").columns)
        source, target = (x[shared].dropna().to_numpy(float) for x in (source, target))
    if not all(getattr(x, "ndim", None) == 2 and x.shape[1] for x in (source, target)):
        return
    if sparse.issparse(source):
        source, target = sparse.csr_array(source), sparse.csr_array(target)
    if warning := _unscaled_target(source, target):
        warnings.warn(warning, stacklevel=3)


def _callers() -> Iterator[tuple[str, FrameType]]:
    """The frames back to the user's own code, which answers for what it passes on."""
    frame = inspect.currentframe()
    while frame and (module := frame.f_globals.get("__name__", "")).split(".")[0] in _GO_BETWEENS:
        yield module, frame
        frame = frame.f_back


def _skips_target(pipeline: Pipeline, estimator: Any) -> bool:
    first, *later = (step for _, step in pipeline.steps if step not in (None, "passthrough"))
    transformed = bool(later) and first is not estimator
    return transformed and "X_target" not in (pipeline.transform_input or ())


def _unscaled_target(source: Any, target: Any) -> str | None:
    """A warning, if the source bears a scaler's exact mark and the target lies far from it."""
    if min(source.shape[0], target.shape[0]) < _FEWEST_ROWS or source.shape[1] != target.shape[1]:
        return None
    mark = _mark(source)
    if mark is None or _mark(target) == mark:
        return None
    mean, deviation = _moments(source)
    other_mean, other_deviation = _moments(target)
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
    fitted = StandardScaler(with_mean=False).fit(rows)
    return fitted.mean_, np.sqrt(fitted.var_)
