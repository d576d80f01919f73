"""The columns that say whose a row is, and when it is from."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxda.data import split
from jaxda.data.dataset import Dataset
from jaxda.data.folding import fold_name, fold_value
from jaxda.data.tables.cells import Cells, column_names
from jaxda.data.tables.identifiers import ID_NAME
from jaxda.data.tables.kinds import is_declared, kind_of
from jaxda.errors import InputError

#: Fewer values may as well be categories that the target spells differently.
_FEWEST_ENTITIES = 10
_FEWEST_NAMED_ENTITIES = 4
_TARGET_ROWS = 5000
_NUMBERED_NAME = re.compile(r"(?i)([\W_](no|nr|num|number|key)\.?|#)$")
#: The share of the label's variance that jumps between neighbouring numbers, if they are ids.
_ROUGH = 0.15


class Entities(NamedTuple):
    """A column of ids, such as patients', and each source row's number among them."""

    column: Any
    numbers: np.ndarray


def find_entities(source: Dataset, target: Dataset, labels: np.ndarray) -> list[Entities]:
    """The columns whose values each have several source rows, and that the target lacks.

    A model could learn each entity's label by heart, and would meet none of them again. The column
    that says most about the label comes first. `labels` are encoded.
    """
    some = target.take(split.sample(len(target), _TARGET_ROWS))
    theirs = {key: Cells(some, name) for key, name in column_names(some).items()}
    found = []
    for name in source.inputs.columns:
        cells = Cells(source, name)
        if _are_ids(cells, theirs.get(fold_name(name)), labels):
            found.append(Entities(name, numbered(cells.coded[0])))
    return sorted(found, key=lambda each: -_explained(each.numbers, labels))


def from_ids(source: Dataset, target: Dataset) -> np.ndarray | None:
    """Each source row's entity, if its `id` recurs and the target has other ids."""
    if source.ids is None or target.ids is None or source.sources:  # each source counts anew
        return None
    numbers = numbered(pd.factorize(source.ids)[0])
    is_seen = pd.Series(target.ids).astype(str).isin(pd.Series(source.ids).astype(str))
    if _recur(numbers, _FEWEST_NAMED_ENTITIES) and is_seen.mean() < 0.5:
        return numbers
    return None


def times(source: Dataset, name: Any, *, day_first: bool | None) -> np.ndarray:
    """The column that `data.time` names, as numbers in its order."""
    if source.kind != "table":
        if not (isinstance(name, int) and source.kind == "matrix"):
            raise InputError(f"data.time names a column, but {source.name} holds {source.contents}")
        if not 0 <= name < source.inputs.shape[1]:
            raise InputError(f"data.time is {name}, and {source.name} has no such column")
        return split.dense(source.inputs[:, [name]]).ravel()
    own = column_names(source).get(fold_name(name))
    if own is None:
        raise InputError(f"data.time names {name!r}, which {source.name} lacks or leaves out")
    cells = Cells(source, own)
    kind = kind_of(cells)
    if kind not in ("date", "number"):
        raise InputError(f"data.time names {name!r}, whose values are neither dates nor numbers")
    return cells.seconds(day_first, cells.date_orders()) if kind == "date" else cells.numbers()


def numbered(codes: np.ndarray) -> np.ndarray:
    """From 0, in the order of their first rows. Each row with a code of −1 is its own."""
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def _are_ids(cells: Cells, theirs: Cells | None, labels: np.ndarray) -> bool:
    if cells.holds_times or is_declared(cells):
        return False
    if cells.holds_numbers and (cells.series.head(1000).dropna() % 1).any():
        return False
    name = str(cells.name)
    is_named = bool(ID_NAME.search(name) or _NUMBERED_NAME.search(name))
    numbers = numbered(cells.coded[0])
    if not _recur(numbers, _FEWEST_NAMED_ENTITIES if is_named else _FEWEST_ENTITIES):
        return False
    if not split.can_hold_out(numbers, labels):
        return False
    if theirs is None:
        return is_named
    # A category that a tenth of the target shares is still of use, unless it is named as an id.
    if _share_seen(cells, theirs) >= (0.5 if is_named else 0.1):
        return False
    kind = kind_of(cells)
    if kind != "number":
        return kind != "date"
    # A measure may have other values in the target too, but the label follows it smoothly.
    return is_named or _are_serial_and_rough(cells.numbers(), labels)


def _recur(numbers: np.ndarray, fewest: int) -> bool:
    """Whether there are enough values, none of which has half the rows, and most rows share one."""
    sizes = np.bincount(numbers)
    shared = sizes[sizes > 1]
    return bool(len(shared) >= fewest and 2 * shared.sum() >= len(numbers) > 2 * sizes.max())


def _share_seen(ours: Cells, theirs: Cells) -> float:
    """Of the target's rows that have a value. With none, the column is missing, and is no id."""
    known = set(map(fold_value, ours.coded[1].to_pylist()))
    is_seen = np.array([fold_value(x) in known for x in theirs.coded[1].to_pylist()], bool)
    present = theirs.series.count()
    return theirs.count(is_seen) / present if present else 1.0


def _are_serial_and_rough(values: np.ndarray, labels: np.ndarray) -> bool:
    present = ~np.isnan(values)
    distinct, numbers, sizes = np.unique(values[present], return_inverse=True, return_counts=True)
    if np.ptp(distinct) > 3 * len(distinct):
        return False
    means, within, total = _variances(numbers, labels[present])
    jumps = np.sum(np.diff(means, axis=0) ** 2, axis=1).mean() / 2
    by_chance = within * np.mean(1 / sizes)
    return bool(jumps > 2 * by_chance and jumps - by_chance > _ROUGH * total)


def _explained(numbers: np.ndarray, labels: np.ndarray) -> float:
    """The share of the label's variance that lies between the entities."""
    _, within, total = _variances(numbers, labels)
    return 1 - within / (total or 1)


def _variances(numbers: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Each entity's mean label, the variance within entities, and the whole variance."""
    values = labels[:, None].astype(float)
    if labels.dtype.kind != "f":
        commonest = np.argsort(-np.bincount(labels))[:10]
        values = (values == commonest).astype(float)
    means = pd.DataFrame(values).groupby(numbers).mean().to_numpy()
    within = np.sum((values - means[numbers]) ** 2) / max(len(values) - len(means), 1)
    return means, float(within), float(values.var(axis=0).sum())
