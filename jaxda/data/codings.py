"""Files that write the same classes in different ways: matched where it is plain, else refused."""

from collections.abc import Mapping, Sequence

import numpy as np

from jaxda.data.dataset import Dataset
from jaxda.data.folding import fold_code, is_number
from jaxda.data.labels import MISSING, Label, class_numbers, factorize
from jaxda.data.tables.cells import origin, quoted
from jaxda.errors import InputError


def aligned(parts: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Several sources' labels, with each class spelled as the first that has it does."""
    if all(part.dtype.kind in "iuf" for part in parts):
        return list(parts)
    classes: list[Label] = []
    respelled = []
    for part in parts:
        numbers, strangers = class_numbers(part, classes)
        classes += strangers
        labels = np.where(numbers == MISSING, part, np.array([*classes, None], object)[numbers])
        is_one_type = len({*map(type, labels)}) == 1 and not isinstance(labels[0], str)
        respelled.append(np.array(labels.tolist()) if is_one_type else labels)
    return respelled


def check_codings(datasets: Mapping[str, Dataset]) -> None:
    """Raises if a run's files seem to name the same classes differently."""
    source = datasets.get("source")
    if source is None or source.labels is None:
        return
    if source.kind == "table" and origin(source).has_classes:
        return
    every = _classes(source.labels)
    if source.domains is not None:
        classes = _classes(source.labels[source.domains == 0])
        for number, name in enumerate(source.sources[1:], 1):
            labels = source.labels[source.domains == number]
            check_coding(name, labels, classes, owner=source.sources[0])
            classes += class_numbers(labels, classes)[1]
    for role, dataset in datasets.items():
        if role != "source":
            check_coding(dataset.name, dataset.labels, every, owner=source.name)


def check_coding(
    name: str, labels: np.ndarray | None, classes: Sequence[Label], *, owner: str
) -> None:
    """Raises if the labels seem to be the `owner`'s classes under other names."""
    if labels is None or len(classes) < 2:
        return
    own = _classes(labels)
    numbers, strangers = class_numbers(np.array(own, object), classes)
    shares_none = len(strangers) > 1 and len(strangers) == (numbers != MISSING).sum()
    if shares_none or (strangers and _are_renumbered(own, classes)):
        raise InputError(
            f"{name} has the labels {quoted(sorted(own, key=str), 4)}, and {owner} has "
            f"{quoted(sorted(classes, key=str), 4)}; write each class the same way in both. "
            "To train on them as different classes, name a table's label in data.categorical"
        )


def _classes(labels: np.ndarray) -> list[Label]:
    return factorize(labels)[1]


def _are_renumbered(ours: Sequence[Label], theirs: Sequence[Label]) -> bool:
    """Whether they are as many, and count from 0 in one file and from 1 in the other, or are ±1."""
    if len(ours) != len(theirs) or not all(is_number(str(x)) for x in (*ours, *theirs)):
        return False
    count = len(ours)
    numberings = [{*range(count)}, {*range(1, count + 1)}, {-1, 1}, {-1, 0, 1}]
    return all({_number(x) for x in labels} in numberings for labels in (ours, theirs))


def _number(label: Label) -> float:
    return float(fold_code(str(label)))
