"""Labels that are amounts, and telling them from classes."""

import logging
from collections.abc import Sequence

import numpy as np

from jaxda.data.dataset import Amounts, Dataset
from jaxda.data.labels import are_measurements, factorize, unlabelled
from jaxda.errors import InputError

_log = logging.getLogger(__name__)
_MANY, _WILD = 5, 50


def as_amounts(labels: np.ndarray) -> Amounts:
    if labels.dtype.kind in "biuf":
        return Amounts(labels.astype(float))
    import pandas as pd
    import pyarrow as pa

    from jaxda.data.tables.amounts import to_amounts

    text = [None if pd.isna(label) else str(label) for label in labels]
    return to_amounts(pa.array(text, pa.large_string()), ".")


def amounts_of(dataset: Dataset) -> Amounts:
    if dataset.labels is None:
        return Amounts(np.full(len(dataset), np.nan))
    return dataset.amounts or as_amounts(dataset.labels)


def checked(amounts: Amounts, name: str, unit: str) -> np.ndarray:
    """The values, unless they are in doubt, or in another unit than `unit`."""
    if amounts.fault:
        raise InputError(f"{name}: {amounts.fault}")
    if unit and amounts.unit not in ("", unit):
        raise InputError(f"{name}: the labels are in {amounts.unit!r}, and others in {unit!r}")
    return amounts.values


def of(dataset: Dataset, unit: str = "") -> np.ndarray:
    """A data set's labels. Only a missing one is NaN."""
    values = checked(amounts_of(dataset), dataset.name, unit)
    for row in np.flatnonzero(np.isinf(values))[:1]:
        assert dataset.labels is not None
        raise InputError(
            f"{dataset.name}: the label of row {row} (counting from 0), {dataset.labels[row]!r}, "
            "is not a number, and a quantity is being predicted; correct it, or leave it empty"
        )
    return values


def joined(datasets: Sequence[Dataset]) -> Amounts:
    """Of pooled sources."""
    parts = [*map(amounts_of, datasets)]
    units = sorted({part.unit for part in parts} - {""})
    faults = [part.fault for part in parts if part.fault]
    faults += [f"the labels are in {' and in '.join(map(repr, units))}"] * (len(units) > 1)
    return Amounts(
        np.concatenate([part.values for part in parts]), "".join(units[:1]), "".join(faults[:1])
    )


def of_source(source: Dataset) -> np.ndarray:
    if source.labels is None:
        raise InputError(f"the source {source.name} has no labels")
    if (missing := np.flatnonzero(np.isnan(values := of(source)))).size:
        raise unlabelled(source, missing)
    low, high = np.quantile(values, [0.05, 0.95])
    if (
        wild := values[np.abs(values - np.median(values)) > _WILD * (high - low)]
    ).size and high > low:
        message = (
            "%s: %d labels, such as %g, are far from all others; if they mean none, drop those rows"
        )
        _log.warning(message, source.name, len(wild), wild[0])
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
    values = np.unique(amounts_of(source).values)
    if len(distinct) < _MANY or not np.isfinite(values).all():
        return 0
    counts = np.bincount(codes[codes >= 0])
    are_counted_off = values.min() in (0, 1) and np.ptp(values) == len(values) - 1
    return 0 if are_counted_off and 20 * counts.min() >= counts.max() else len(distinct)
