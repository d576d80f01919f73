"""Joins several sources into one."""

import dataclasses
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxda.data import numeric_labels
from jaxda.data.codings import aligned
from jaxda.data.dataset import Dataset, joined_if_all
from jaxda.data.signals import holds_windows
from jaxda.errors import InputError


def pool(datasets: Sequence[Dataset]) -> Dataset:
    """The rows of all `datasets`, in order. They must be of one kind and one width."""
    if len(datasets) == 1:
        return datasets[0]
    names = [dataset.name for dataset in datasets]
    # A file that is given twice gets a prime, so that each source has its own name.
    sources = tuple(name + "'" * names[:at].count(name) for at, name in enumerate(names))
    are_tables = datasets[0].kind == "table"
    return dataclasses.replace(
        _joined(datasets),
        numeric_labels=numeric_labels.concatenate(datasets) if are_tables else None,
        weights=joined_if_all([dataset.weights for dataset in datasets]),
        domains=np.repeat(np.arange(len(datasets)), [*map(len, datasets)]),
        sources=sources,
    )


def _joined(datasets: Sequence[Dataset]) -> Dataset:
    first, *others = datasets
    for other in others:
        if other.kind != first.kind:
            raise _mismatch(first, f"holds {first.contents}", other, f"holds {other.contents}")
    if first.kind == "table":
        from jaxda.data.tables.pool import pool_tables

        return pool_tables(datasets)
    if all(holds_windows(d) and d.inputs.shape[1:] == first.inputs.shape[1:] for d in datasets):
        inputs = np.concatenate([dataset.inputs for dataset in datasets])
    elif first.kind == "images":
        inputs = _images(datasets)
    else:
        inputs = _matrix(datasets)
    return Dataset(
        name=" + ".join(dataset.name for dataset in datasets),
        inputs=inputs,
        labels=_labels(datasets),
        ids=joined_if_all([dataset.ids for dataset in datasets]),
        groups=joined_if_all([dataset.groups for dataset in datasets]),
        open_width=all(dataset.open_width for dataset in datasets),
    )


def _mismatch(one: Dataset, fact: str, other: Dataset, other_fact: str) -> InputError:
    return InputError(f"cannot pool the sources: {one.name} {fact}, but {other.name} {other_fact}")


def _images(datasets: Sequence[Dataset]) -> Any:
    from jaxda.data.images.collection import Images

    parts = [
        d.inputs if isinstance(d.inputs, Images) else Images.from_array(d.inputs, name=d.name)
        for d in datasets
    ]
    return Images.concatenate(parts)


def _matrix(datasets: Sequence[Dataset]) -> Any:
    from scipy import sparse

    from jaxda.data.svmlight import widen

    widest = max(datasets, key=lambda dataset: dataset.inputs.shape[1])
    width = widest.inputs.shape[1]
    for dataset in datasets:
        if (own := dataset.inputs.shape[1]) != width and not dataset.open_width:
            raise _mismatch(widest, f"has {width:,} columns", dataset, f"has {own:,}")
    if not any(sparse.issparse(dataset.inputs) for dataset in datasets):
        return np.concatenate([dataset.inputs for dataset in datasets])
    return sparse.vstack([widen(sparse.csr_array(d.inputs), width) for d in datasets], format="csr")


def _labels(datasets: Sequence[Dataset]) -> np.ndarray | None:
    parts = [dataset.labels for dataset in datasets if dataset.labels is not None]
    if len(parts) == len(datasets):
        pairs = zip(datasets, aligned(parts), strict=True)
        datasets = [dataclasses.replace(dataset, labels=labels) for dataset, labels in pairs]
    first, *others = datasets
    for other in others:
        if _label_kind(other) != _label_kind(first):
            raise _mismatch(first, f"has {_label_kind(first)}", other, f"has {_label_kind(other)}")
    return joined_if_all([dataset.labels for dataset in datasets])


def _label_kind(dataset: Dataset) -> str:
    if dataset.labels is None:
        return "no labels"
    example = next((label for label in dataset.labels if label is not None), None)
    if isinstance(example, numbers.Real | np.bool):
        return "numbers for labels"
    return "text for labels"
