"""Labels that are amounts, and telling them from classes."""

import numpy as np

from jaxda.data.dataset import Dataset
from jaxda.data.labels import are_measurements, factorize, unlabelled
from jaxda.errors import InputError

_MANY = 5


def as_numbers(labels: np.ndarray) -> np.ndarray:
    """In float64, with NaN for a label that is missing or no number. Text may have a unit."""
    if labels.dtype.kind in "biuf":
        return labels.astype(float)
    import pandas as pd
    import pyarrow as pa

    from jaxda.data.tables.labels import to_numbers

    text = [None if pd.isna(label) else str(label) for label in labels]
    return to_numbers(pa.array(text, pa.large_string()), None)


def of(dataset: Dataset) -> np.ndarray:
    """A data set's labels. Only a missing one is NaN."""
    if dataset.labels is None:
        return np.full(len(dataset), np.nan)
    values, given = as_numbers(dataset.labels), factorize(dataset.labels)[0] >= 0
    for row in np.flatnonzero(given & ~np.isfinite(values))[:1]:
        raise InputError(
            f"{dataset.name}: the label of row {row} (counting from 0), {dataset.labels[row]!r}, "
            'is not a number; correct it, or set data.task = "classification"'
        )
    return values


def of_source(source: Dataset) -> np.ndarray:
    if source.labels is None:
        raise InputError(f"the source {source.name} has no labels")
    if (missing := np.flatnonzero(np.isnan(values := of(source)))).size:
        raise unlabelled(source, missing)
    return values


def must_be_amounts(source: Dataset) -> bool:
    """Whether its labels are numbers that can't be classes."""
    if source.labels is None:
        return False
    _, distinct = factorize(source.labels)
    is_numeric = all(isinstance(label, int | float) for label in distinct)
    return is_numeric and are_measurements(distinct, len(source))


def may_be_amounts(source: Dataset) -> int:
    """How many values its labels take, if they are numbers and no mere codes for classes."""
    if source.labels is None or source.kind == "images":
        return 0
    codes, distinct = factorize(source.labels)
    values = as_numbers(np.array(distinct, object))
    if len(distinct) < _MANY or np.isnan(values).any():
        return 0
    counts = np.bincount(codes[codes >= 0])
    are_counted_off = values.min() in (0, 1) and np.ptp(values) == len(values) - 1
    return 0 if are_counted_off and 20 * counts.min() >= counts.max() else len(distinct)
