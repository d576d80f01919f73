"""Between the user's labels and class numbers."""

import collections
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxda.data.dataset import Dataset
from jaxda.data.folding import NOT_APPLICABLE, fold_code
from jaxda.errors import InputError

Label = bool | int | float | str
MISSING = -1
MAX_CLASSES = 10_000


def find_classes(source: Dataset) -> tuple[Label, ...]:
    """The source's labels, in sorted order."""
    if source.labels is None:
        raise InputError(f"the source {source.name} has no labels")
    codes, distinct = factorize(source.labels)
    if (missing := np.flatnonzero(codes == MISSING)).size:
        raise unlabelled(source, missing)
    if len(distinct) < 2:
        raise InputError(
            f"the source {source.name} has one class, {distinct[0]!r}; a classifier needs two"
        )
    if are_measurements(distinct, len(codes)):
        raise InputError(
            f"{source.name} has {len(distinct):,} different labels in {len(codes):,} rows, which "
            f"look like measurements or ids (the limit is {MAX_CLASSES:,} classes); "
            'set data.task = "regression", group them into classes, or choose another label'
        )
    return tuple(sorted(distinct, key=lambda label: (isinstance(label, str), label)))


def are_measurements(distinct: Sequence[Label], rows: int) -> bool:
    fractional = any(isinstance(x, float) and not x.is_integer() for x in distinct)
    return len(distinct) > MAX_CLASSES or (fractional and len(distinct) > max(20, rows / 10))


def unlabelled(source: Dataset, rows: np.ndarray) -> InputError:
    if source.kind == "images" and source.ids is not None:
        more = f" and {len(rows) - 1:,} more" * (len(rows) > 1)
        return InputError(
            f"{source.name}: no class for {source.ids[rows[0]]}{more}; every source image needs "
            "a class folder, or a label in its list, so give it one or take it out"
        )
    first = f"row {rows[0]} (counting from 0)"
    if source.kind == "table" and (index := source.inputs.index).names[-1]:
        *file, line = index[rows[0]] if index.nlevels > 1 else [index[rows[0]]]
        first = " of ".join([f"{index.names[-1]} {line}", *file])
    return InputError(
        f"{source.name}: {len(rows):,} rows have no label, the first being {first}; "
        "label them, or move them to the target"
    )


def class_numbers(labels: np.ndarray, classes: Sequence[Label]) -> tuple[np.ndarray, list[Label]]:
    """Each row's class number or `MISSING`, and the labels that `classes` lacks.

    Those are numbered after the classes. Files may differ in how they write a label: 1, 1.0, "1"
    and "TRUE" are one class, as are "yes" and "Yes", unless `classes` has both. "NA" is no label,
    unless it is a class.
    """
    codes, distinct = factorize(labels)
    known = {_spelling(label): number for number, label in enumerate(classes)}
    alike = collections.defaultdict(list)
    for spelling, number in known.items():
        alike[fold_code(spelling)].append(number)
    for spelling in map(_spelling, distinct):
        if len(candidates := alike[fold_code(spelling)]) == 1:
            known.setdefault(spelling, candidates[0])
        elif spelling in NOT_APPLICABLE:
            known.setdefault(spelling, MISSING)
    strangers = [label for label in distinct if _spelling(label) not in known]
    known |= {_spelling(label): len(classes) + i for i, label in enumerate(strangers)}
    numbers = [known[_spelling(label)] for label in distinct]
    return np.array([*numbers, MISSING], np.int32)[codes], strangers


def balancing_weights(labels: np.ndarray) -> np.ndarray:
    """A weight for each row, averaging 1, that gives every class the same total."""
    counts = np.bincount(labels)
    return (len(labels) / (np.count_nonzero(counts) * counts[labels])).astype(np.float32)


def factorize(labels: np.ndarray) -> tuple[np.ndarray, list[Any]]:
    """Each row's position among the distinct labels, or `MISSING`, and those labels."""
    import pandas as pd

    codes, typed = pd.factorize(np.asarray(labels))
    values = [x.item() if isinstance(x, np.generic) else x for x in typed]
    merged, _ = pd.factorize(np.array([_spelling(value) for value in values], object))
    first = np.unique(merged, return_index=True)[1]
    return np.append(merged, MISSING)[codes], [values[index] for index in first]


def _spelling(label: Label) -> str:
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)
