"""Labels as the numbers that regression predicts, and telling those from classes."""

import logging
from collections.abc import Sequence

import numpy as np

from jaxda.data.dataset import Dataset, NumericLabels
from jaxda.data.labels import are_measurements, factorize, unlabelled
from jaxda.errors import InputError

_log = logging.getLogger(__name__)

_FEWEST_VALUES = 5  # with fewer, numeric labels are surely classes
_OUTLIER_RANGES = 50  # from the median, in ranges from the 5th to the 95th percentile


def parse(labels: np.ndarray) -> NumericLabels:
    """Labels of any type. In text, the point is the decimal mark unless others show otherwise."""
    if labels.dtype.kind in "biuf":
        return NumericLabels(labels.astype(float))
    import pandas as pd
    import pyarrow as pa

    from jaxda.data.tables.labels import to_numeric_labels

    text = [None if pd.isna(label) else str(label) for label in labels]
    return to_numeric_labels(pa.array(text, pa.large_string()), ".")


def from_dataset(dataset: Dataset) -> NumericLabels:
    if dataset.labels is None:
        return NumericLabels(np.full(len(dataset), np.nan))
    return dataset.numeric_labels or parse(dataset.labels)


def concatenate(datasets: Sequence[Dataset]) -> NumericLabels:
    """The labels of pooled sources, with the first fault among them."""
    parts = [from_dataset(dataset) for dataset in datasets]
    units = sorted({part.unit for part in parts} - {""})
    faults = [part.fault for part in parts if part.fault]
    if len(units) > 1:
        faults.append(f"the labels are in {' and in '.join(map(repr, units))}")
    numbers = np.concatenate([part.values for part in parts])
    return NumericLabels(numbers, unit=next(iter(units), ""), fault=next(iter(faults), ""))


def checked(labels: NumericLabels, name: str, unit: str) -> np.ndarray:
    """The values, unless they are in doubt, or in another unit than `unit`."""
    if labels.fault:
        raise InputError(f"{name}: {labels.fault}")
    if unit and labels.unit not in ("", unit):
        raise InputError(f"{name}: the labels are in {labels.unit!r}, and others in {unit!r}")
    return labels.values


def values(dataset: Dataset, unit: str = "") -> np.ndarray:
    """A data set's labels. Only a missing one is NaN."""
    numbers = checked(from_dataset(dataset), dataset.name, unit)
    unreadable = np.isinf(numbers)
    if unreadable.any():
        assert dataset.labels is not None
        row = unreadable.argmax()
        raise InputError(
            f"{dataset.name}: the label of row {row} (counting from 0), {dataset.labels[row]!r}, "
            "is not a number, and a quantity is being predicted; correct it, or leave it empty"
        )
    return numbers


def source_values(source: Dataset) -> np.ndarray:
    """As `values`, but every row needs a label, and outliers draw a warning."""
    if source.labels is None:
        raise InputError(f"the source {source.name} has no labels")
    numbers = values(source)
    missing = np.flatnonzero(np.isnan(numbers))
    if missing.size:
        raise unlabelled(source, missing)
    low, high = np.quantile(numbers, [0.05, 0.95])
    outliers = numbers[np.abs(numbers - np.median(numbers)) > _OUTLIER_RANGES * (high - low)]
    if outliers.size and high > low:
        _log.warning(
            "%s: %d labels, such as %g, are far from all others; "
            "if they mean none, drop those rows",
            source.name,
            len(outliers),
            outliers[0],
        )
    return numbers


def must_be_regression(source: Dataset) -> bool:
    """Whether its labels are numbers that can't be classes."""
    if source.labels is None:
        return False
    _, distinct = factorize(source.labels)
    is_numeric = all(isinstance(label, int | float) for label in distinct)
    return is_numeric and are_measurements(distinct, len(source))


def may_be_regression(source: Dataset) -> int:
    """How many values its labels take, or 0 if they are not numbers or look like class numbers."""
    if source.labels is None or source.kind == "images":
        return 0
    codes, distinct = factorize(source.labels)
    numbers = np.unique(from_dataset(source).values)
    if len(distinct) < _FEWEST_VALUES or not np.isfinite(numbers).all():
        return 0
    counts = np.bincount(codes[codes >= 0])
    are_consecutive = numbers.min() in (0, 1) and np.ptp(numbers) == len(numbers) - 1
    are_balanced = 20 * counts.min() >= counts.max()
    if are_consecutive and are_balanced:
        return 0
    return len(distinct)
