"""Examples held in memory, under scikit-learn's and skada's conventions."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_array, column_or_1d

from jaxda.data.dataset import Dataset
from jaxda.data.scaling import Domain
from jaxda.data.tables.options import TableOptions
from jaxda.errors import InputError
from jaxda.problem.inputs import as_dataset, check_list, texts_as_table


def checked(X: Any, name: str) -> Any:
    """A DataFrame, a list of image files, or a finite NumPy or CSR array."""
    if hasattr(X, "to_pandas"):  # Polars and Arrow
        X = X.to_pandas()
    X = texts_as_table(X)
    if isinstance(X, pd.DataFrame):
        return X
    check_list(X, name)
    if isinstance(X, list | tuple) and X and isinstance(X[0], str | os.PathLike):
        return list(X)
    return check_array(X, accept_sparse="csr", allow_nd=True, input_name=name)


def count(X: Any) -> int:
    return len(X) if isinstance(X, list) else X.shape[0]


def columns(X: Any) -> list[Any] | None:
    return list(X.columns) if isinstance(X, pd.DataFrame) else None


def with_columns(X: Any, names: list[Any] | None, name: str) -> Any:
    """X as a DataFrame if the source was one with these columns, and otherwise as an array."""
    if isinstance(X, pd.DataFrame):
        return checked(X.to_numpy(), name) if names is None else X
    if names is None or not isinstance(X, np.ndarray) or X.ndim != 2:
        return X
    if X.shape[1] != len(names):
        raise InputError(f"{name} has {X.shape[1]} columns, but the source has {len(names)}")
    return pd.DataFrame(X, columns=names)


def separate(X: Any, y: Any, X_target: Any, sample_domain: Any) -> tuple[Any, np.ndarray, Any]:
    """The source's rows, their labels, and the target's rows or None."""
    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    if len(y := column_or_1d(y, warn=True)) != count(X):
        raise InputError(f"X has {count(X):,} rows, but y has {len(y):,}")
    if X_target is not None:
        if sample_domain is not None:
            raise InputError("give the target's rows by X_target or by sample_domain, not both")
        target = with_columns(checked(X_target, "X_target"), columns(X), "X_target")
        return X, _labels(y), _stored_like(X, target)
    in_target = _in_target(0 if sample_domain is None else sample_domain, len(y))
    if in_target.all():
        raise InputError("sample_domain is negative for every row, so there is no source")
    target = _take(X, in_target) if in_target.any() else None
    return _take(X, ~in_target), _labels(y[~in_target]), target


def of_the_source(rows: int, sample_domain: Any, sample_weight: Any) -> dict[str, np.ndarray]:
    """The `weights` and `domains` of the source's rows, if there are any. X has so many rows."""
    domains = np.broadcast_to(0 if sample_domain is None else sample_domain, rows)
    found = {"domains": domains} if len(np.unique(domains[domains >= 0])) > 1 else {}
    if sample_weight is not None:
        weights = np.asarray(sample_weight, float)
        if weights.shape not in ((), (rows,)):
            raise InputError(f"X has {rows:,} rows, but sample_weight has shape {weights.shape}")
        found["weights"] = np.broadcast_to(weights, rows)
    return {key: values[domains >= 0] for key, values in found.items()}


def as_datasets(
    source: Any, labels: np.ndarray, target: Any, options: TableOptions, **by_row: Any
) -> dict[str, Dataset]:
    """`by_row` may hold the source's `weights` and `domains`."""
    ours = as_dataset(source, "X", options, every_row=False)
    theirs = as_dataset(target, "X_target", options, every_row=False)
    if len(ours) < len(labels):
        labels = _labels(labels[ours.inputs.index])
        by_row = {key: values[ours.inputs.index] for key, values in by_row.items()}
    if "domains" in by_row:
        names, by_row["domains"] = np.unique(by_row["domains"], return_inverse=True)
        ours = dataclasses.replace(ours, sources=tuple(f"source {name}" for name in names))
    return {
        "source": dataclasses.replace(ours, labels=labels, numeric_labels=None, **by_row),
        "target": dataclasses.replace(theirs, labels=None),
    }


def kept_rows(dataset: Dataset, rows: int) -> np.ndarray | None:
    """A mask of the given `rows` that are in the data set, or None if no total was left out."""
    return None if len(dataset) == rows else np.isin(np.arange(rows), dataset.inputs.index)


def counted_labels(source: Dataset) -> np.ndarray:
    """Those of the rows that have any weight."""
    labels = np.asarray(source.labels)
    return labels if source.weights is None else labels[source.weights != 0]


def partial_labels(y: Any, rows: int) -> np.ndarray:
    """With None where one is missing. A NaN makes whole numbers floats, and that is undone."""
    if len(y := pd.Series(column_or_1d(np.asarray(y, object))).convert_dtypes()) != rows:
        raise InputError(f"there are {rows:,} rows, but {len(y):,} labels")
    return y.to_numpy(object, na_value=None)


def by_domain(
    function: Callable[[Any, Domain], np.ndarray], X: Any, sample_domain: Any
) -> np.ndarray:
    """Applies `function` to each domain's rows, and returns the results in X's order."""
    in_target = _in_target(-1 if sample_domain is None else sample_domain, count(X))
    if in_target.all() or not in_target.any():
        return function(X, "target" if in_target.all() else "source")
    source = function(_take(X, ~in_target), "source")
    result = np.empty((len(in_target), *source.shape[1:]), source.dtype)
    result[~in_target], result[in_target] = source, function(_take(X, in_target), "target")
    return result


def _in_target(sample_domain: Any, rows: int) -> np.ndarray:
    domains = np.asarray(sample_domain)
    if domains.dtype.kind not in "iuf" or np.isnan(domains).any():
        raise InputError(
            "sample_domain must hold numbers: negative for the target's rows, and 0 or more for "
            "the source's"
        )
    if domains.shape not in ((), (rows,)):
        raise InputError(f"X has {rows:,} rows, but sample_domain has shape {domains.shape}")
    return np.broadcast_to(domains < 0, rows)


def _take(X: Any, mask: np.ndarray) -> Any:
    if mask.all():
        return X
    rows = np.flatnonzero(mask)
    if isinstance(X, list):
        return [X[row] for row in rows]
    return X.iloc[rows] if isinstance(X, pd.DataFrame) else X[rows]


def _labels(y: np.ndarray) -> np.ndarray:
    if y.dtype == object:  # perhaps only because the target's rows held None
        y = pd.Series(y).infer_objects().to_numpy()
    return y


def _stored_like(source: Any, target: Any) -> Any:
    """Batches of the two domains are stacked, so both must be sparse or both dense."""
    if sparse.issparse(target) and not sparse.issparse(source):
        return target.toarray()
    if sparse.issparse(source) and getattr(target, "ndim", None) == 2:
        return sparse.csr_array(target)
    return target
