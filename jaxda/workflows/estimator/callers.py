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

import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline

from jaxda.assess.scale import unscaled_target
from jaxda.errors import InputError

_GO_BETWEENS = ("jaxda", "sklearn", "skada", "joblib")
_SPLITTERS = ("sklearn.model_selection", "sklearn.calibration")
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
    if warning := unscaled_target(source, target):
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
