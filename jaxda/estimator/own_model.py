"""A scikit-learn estimator as `model`. Its output joins the rows, as `data.scores`."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    StratifiedGroupKFold,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.utils.validation import check_is_fitted

from jaxda.config.request import Request
from jaxda.config.settings import Settings, merge
from jaxda.errors import InputError
from jaxda.estimator import examples
from jaxda.run.job import Job
from jaxda.runtime import notices


def is_estimator(model: Any) -> bool:
    return isinstance(model, BaseEstimator) and hasattr(model, "predict")


def fitted(
    model: Any, X: Any, y: np.ndarray, task: str, groups: np.ndarray | None
) -> tuple[Any, np.ndarray]:
    """The model, trained unless it is already, and its output for X from copies that never saw it.

    One that can't be trained again, as a `FrozenEstimator`, gives its own. Any `groups`
    stay whole.
    """
    if getattr(X, "ndim", None) != 2:
        raise InputError("a scikit-learn estimator as model needs X to be a table or a matrix")
    if is_classifier(model) != (task == "classification"):
        raise InputError(f"the model {type(model).__name__} is not one for {task}")
    classes, counts = np.unique(y, return_counts=True)
    try:
        check_is_fitted(model)
    except NotFittedError:
        model = clone(model).fit(X, y)
    most = 5 if groups is None else min(len(np.unique(groups)), 5)
    if task == "regression":
        folds = KFold(min(len(y), most), shuffle=True, random_state=0)
        if groups is not None:
            folds = GroupKFold(most)
        return model, cross_val_predict(model, X, y, groups=groups, cv=folds).reshape(-1, 1)
    if not np.array_equal(own := getattr(model, "classes_", ()), classes):
        raise InputError(f"the model's classes are {own}, but y has {classes}")
    if counts.min() < 2:
        return model, output(model, X)
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    folds = kind(min(counts.min(), most), shuffle=True, random_state=0)
    found = cross_val_predict(model, X, y, groups=groups, cv=folds, method=_method(model))
    return model, _as_columns(found, model)


def groups_of(settings: Settings, X: Any, y: np.ndarray, target: Any) -> np.ndarray | None:
    """The rows that a run on this data would keep together, if there are any."""
    request = Request(merge(settings, {"data": {"holdout": 0}}), chooses=True)
    with notices.silenced():
        datasets = examples.as_datasets(X, y, target, request.data().table_options)
        source = Job.plan(request, datasets=datasets).task.problem.source
    if source is None or source.groups is None or len(source.groups) != len(y):
        return None
    return source.groups if len(np.unique(source.groups)) > 1 else None


def output(model: Any, X: Any) -> np.ndarray:
    return _as_columns(getattr(model, _method(model))(X), model)


def joined(X: Any, scores: np.ndarray) -> tuple[Any, list[Any]]:
    """X with the scores as its last columns, and their names."""
    count = scores.shape[1]
    if isinstance(X, pd.DataFrame):
        names = [f"your model's score {number}" for number in range(count)]
        return X.assign(**dict(zip(names, scores.T, strict=True))), names
    positions = [*range(X.shape[1], X.shape[1] + count)]
    if sparse.issparse(X):
        return sparse.hstack([sparse.csr_array(X), scores], format="csr"), positions
    return np.c_[X, scores], positions


def _method(model: Any) -> str:
    return next(x for x in ("predict_proba", "decision_function", "predict") if hasattr(model, x))


def _as_columns(found: np.ndarray, model: Any) -> np.ndarray:
    if not is_classifier(model):
        return found.reshape(-1, 1)
    if _method(model) == "predict":
        return (found[:, None] == model.classes_).astype(float)
    if _method(model) == "predict_proba":
        return found
    logits = np.c_[np.zeros(len(found)), found] if found.ndim == 1 else found
    return logits - logits.max(axis=1, keepdims=True)  # below 0, they can't pass for probabilities
