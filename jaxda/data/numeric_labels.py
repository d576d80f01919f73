"""Labels as the numbers that regression predicts."""

import logging
from collections.abc import Sequence

import numpy as np

from jaxda.data.dataset import Dataset, NumericLabels
from jaxda.data.labels import place, unlabelled
from jaxda.errors import InputError

_log = logging.getLogger(__name__)

_MARKERS = (-1, *(sign * (10**digits - 1) for digits in range(1, 10) for sign in (1, -1)))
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
    """A data set's labels. Only a missing one is NaN, or one that stands for it."""
    numbers = checked(from_dataset(dataset), dataset.name, unit)
    unreadable = np.isinf(numbers)
    if unreadable.any():
        assert dataset.labels is not None
        row = int(unreadable.argmax())
        raise InputError(
            f"{dataset.name}: the label of {place(dataset, row)}, {dataset.labels[row]!r}, "
            "is not a number, and a quantity is being predicted; correct it, or leave it empty"
        )
    markers = _markers(numbers)
    for marker in markers:
        _log.warning("%s: %d is far from all other labels, and means none", dataset.name, marker)
    return np.where(np.isin(numbers, markers), np.nan, numbers)


def _markers(numbers: np.ndarray) -> list[float]:
    """The numbers, such as 9999 or a price of −1, that stand for a missing label."""
    distinct = np.unique(numbers[~np.isnan(numbers)])
    is_marker = np.isin(distinct, _MARKERS)
    others = distinct[~is_marker]
    if len(others) < 20:
        return []
    reach = np.ptp(others)
    # Below amounts that are all positive, a smaller gap is enough.
    lowest = min(0, others[0] - reach / 20) if others[0] > 0 else others[0] - reach
    is_apart = (distinct < lowest) | (distinct > others[-1] + 3 * reach)
    return distinct[is_marker & is_apart].tolist()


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
