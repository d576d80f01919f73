"""Labels: from the types that files store to those that users mean, and to class numbers."""

import collections
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxda.data.dataset import Dataset
from jaxda.data.folding import NOT_APPLICABLE, fold_code, truth_values
from jaxda.errors import InputError, reading

Label = bool | int | float | str
MISSING = -1
MAX_CLASSES = 10_000


def as_labels(values: np.ndarray, name: str) -> np.ndarray | None:
    """Stored labels as users mean them: whole numbers are integers, and NaN is no label."""
    values = np.asarray(values).ravel()
    match values.dtype.kind:
        case "b" | "U":
            return values
        case "S":
            with reading(name, "text"):
                return np.strings.decode(values, "utf-8")
        case "i" | "u":
            return values.astype(np.int64)
        case "f":
            return _float_labels(values, name)
    raise InputError(f"{name}: the labels must be numbers or text, not {values.dtype}")


def _float_labels(values: np.ndarray, name: str) -> np.ndarray | None:
    if (infinite := np.flatnonzero(np.isinf(values))).size:
        raise InputError(f"{name}: the label of row {infinite[0]} (counting from 0) is infinite")
    known = ~np.isnan(values)
    present = values[known].astype(np.float64)
    whole = np.all((present == present.round()) & (np.abs(present) < 2**53))
    return _with_gaps(present.astype(np.int64) if whole else present, known)


def labels_from_names(names: Sequence[str | None]) -> np.ndarray | None:
    """Labels written as text. If all spell integers they become integers; "007" stays text."""
    present = np.array([name for name in names if name is not None], str)
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in np.unique(present)):
        present = present.astype(np.int64)
    return _with_gaps(present, np.array([name is not None for name in names]))


def _with_gaps(present: np.ndarray, known: np.ndarray) -> np.ndarray | None:
    if not known.any():
        return None
    if known.all():
        return present
    labels = np.full(len(known), None)
    labels[known] = present.tolist()
    return labels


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
        more = f" and {len(rows) - 1:,} more" if len(rows) > 1 else ""
        return InputError(
            f"{source.name}: no class for {source.ids[rows[0]]}{more}; every source image needs "
            "a class folder, or a label in its list, so give it one or take it out"
        )
    first = place(source, rows[0])
    return InputError(
        f"{source.name}: {len(rows):,} rows have no label, the first being {first}; "
        "label them, or move them to the target"
    )


def place(dataset: Dataset, row: int) -> str:
    """Where a row is in its file, for a message."""
    if dataset.kind != "table" or not (index := dataset.inputs.index).names[-1]:
        return f"row {row} (counting from 0)"
    *file, line = index[row] if index.nlevels > 1 else [index[row]]
    return " of ".join([f"{index.names[-1]} {line}", *file])


def class_numbers(labels: np.ndarray, classes: Sequence[Label]) -> tuple[np.ndarray, list[Label]]:
    """Each row's class number or `MISSING`, and the labels that `classes` lacks.

    Those are numbered after the classes. Files may differ in how they write a label: 1, 1.0, "1",
    "TRUE", "yes" and "Yes" are one class, unless `classes` has several of them. "NA" is no label,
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
    ours = truth_values(map(_spelling, classes))
    if sorted(ours.values()) == [False, True]:
        by_truth = {truth: known[spelling] for spelling, truth in ours.items()}
        for spelling, truth in truth_values(map(_spelling, distinct)).items():
            known.setdefault(spelling, by_truth[truth])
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
