"""A scikit-learn estimator as `model`. Its output joins the rows, as `data.scores`."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.utils.validation import check_is_fitted

from jaxda.errors import InputError


def is_estimator(model: Any) -> bool:
    return isinstance(model, BaseEstimator) and hasattr(model, "predict")


def fitted(model: Any, X: Any, y: np.ndarray, task: str) -> tuple[Any, np.ndarray]:
    """The model, trained unless it is already, and its output for X from copies that never saw it.

    One that can't be trained again, as a `FrozenEstimator`, gives its own.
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
    if task == "regression":
        folds = KFold(min(len(y), 5), shuffle=True, random_state=0)
        return model, cross_val_predict(model, X, y, cv=folds).reshape(-1, 1)
    if not np.array_equal(own := getattr(model, "classes_", ()), classes):
        raise InputError(f"the model's classes are {own}, but y has {classes}")
    if counts.min() < 2:
        return model, output(model, X)
    folds = StratifiedKFold(min(counts.min(), 5), shuffle=True, random_state=0)
    found = cross_val_predict(model, X, y, cv=folds, method=_method(model))
    return model, _as_columns(found, model)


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
