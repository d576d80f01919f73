"""Picks rows: the held-out part of the source, folds, samples and batches."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from jaxda.data.dataset import Rows

MAX_HELD_OUT = 10_000
_BATCH = 4096
_SAMPLED_VALUES = 20_000_000
_FOLDS = 3
_MOST_FOLDS = 8
_CROSS_VALIDATED = 3000  # rows that are enough to measure by


def held_out(
    labels: np.ndarray, groups: np.ndarray | None, fraction: float, seed: int
) -> np.ndarray:
    """A mask of about that fraction of each class. Groups stay whole, and no class is emptied."""
    random = np.random.default_rng([seed, 2])
    labels = _as_classes(labels)
    fraction = min(fraction, MAX_HELD_OUT / len(labels))
    units, strata = _units(labels, groups)
    chosen = np.zeros(len(strata), bool)
    for stratum in np.unique(strata):
        members = random.permutation(np.flatnonzero(strata == stratum))
        chosen[members[: min(round(fraction * len(members)), len(members) - 1)]] = True
    for lost in np.setdiff1d(labels, labels[~chosen[units]]):
        chosen[units[np.argmax(labels == lost)]] = False
    return chosen[units]


def folds(
    labels: np.ndarray, groups: np.ndarray | None, seed: int, *, fine: bool = False
) -> list[np.ndarray]:
    """The rows of up to three folds, or of fewer where those are enough to measure by.

    Groups stay whole, and every class stays outside each fold. A tiny source may have no fold.

    Args:
        fine: gives a small regression source up to eight. A model of two thirds of its rows errs
            far more than the final one, so intervals that it set would be too wide.
    """
    random = np.random.default_rng([seed, 3])
    most = _FOLDS
    if fine and labels.dtype.kind == "f":
        most = int(np.clip(_CROSS_VALIDATED // len(labels), _FOLDS, _MOST_FOLDS))
    labels = _as_classes(labels)
    units, strata = _units(labels, groups)
    count = max(most, len(labels) // _CROSS_VALIDATED)
    order = np.lexsort((random.random(len(strata)), strata))
    places = np.empty(len(strata), int)
    places[order] = np.arange(len(strata)) % count
    found: list[np.ndarray] = []
    for number in range(most):
        inside = places[units] == number
        for lost in np.setdiff1d(labels, labels[~inside]):
            inside &= units != units[np.argmax(labels == lost)]
        if inside.any() and sum(map(len, found)) < _CROSS_VALIDATED:
            found.append(np.flatnonzero(inside))
    return found


def can_hold_out(groups: np.ndarray, labels: np.ndarray) -> bool:
    """Whether a usual class has a group for each fold. Groups that are the classes have not."""
    span = groups.max() + 1
    classes = np.unique(_as_classes(labels).astype(np.int64) * span + groups) // span
    return bool(np.median(np.unique(classes, return_counts=True)[1]) >= _FOLDS)


def _as_classes(labels: np.ndarray) -> np.ndarray:
    """Regression's labels, which are floats, count as one class."""
    return np.zeros(len(labels), int) if labels.dtype.kind == "f" else labels


def _units(labels: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, and each group's rarest class, so that rare classes reach both sides."""
    units = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    rarest_first = np.argsort(np.bincount(labels)[labels], kind="stable")
    return units, labels[rarest_first][np.unique(units[rarest_first], return_index=True)[1]]


def select(rows: Rows, numbers: np.ndarray) -> Rows:
    """Some of the rows. Images on disk stay there."""
    return rows[numbers] if hasattr(rows, "ndim") else _Selection(rows, numbers)


def sample(count: int, most: int) -> np.ndarray:
    """Row numbers at random, in order. Even spacing could fall in step with a file."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def affordable(rows: Rows, most: int) -> np.ndarray:
    """A `sample` of at most so many, and of fewer where each row is large, as a photo is."""
    values = rows.nnz / rows.shape[0] if hasattr(rows, "nnz") else math.prod(rows.shape[1:])
    return sample(rows.shape[0], min(most, max(int(_SAMPLED_VALUES / (values + 1)), 200)))


def dense(rows: Any) -> Any:
    return rows.toarray() if sparse.issparse(rows) else rows


def stacked(parts: Sequence[Any]) -> Any:
    """The rows of dense or sparse arrays, end to end."""
    if any(map(sparse.issparse, parts)):
        return sparse.vstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.concatenate(parts)


def batches_of(rows: Rows) -> Iterator[Rows]:
    for start in range(0, rows.shape[0], _BATCH):
        yield select(rows, np.arange(start, min(start + _BATCH, rows.shape[0])))


@dataclasses.dataclass(frozen=True)
class _Selection:
    rows: Rows
    numbers: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.numbers), *self.rows.shape[1:]

    @property
    def dtype(self) -> Any:
        return self.rows.dtype

    def __getitem__(self, rows: Any) -> Any:
        return self.rows[self.numbers[rows]]
