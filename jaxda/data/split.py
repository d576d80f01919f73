"""Holds out some of the source, to measure accuracy on."""

import dataclasses
from typing import Any

import numpy as np

from jaxda.data.dataset import Rows

MAX_HELD_OUT = 10_000
_FOLDS, _CROSS_VALIDATED = 3, 3000


def held_out(
    labels: np.ndarray, groups: np.ndarray | None, fraction: float, seed: int
) -> np.ndarray:
    """A mask of about that fraction of each class. Groups stay whole, and no class is emptied."""
    random = np.random.default_rng([seed, 2])
    fraction = min(fraction, MAX_HELD_OUT / len(labels))
    units, strata = _units(labels, groups)
    chosen = np.zeros(len(strata), bool)
    for stratum in np.unique(strata):
        members = random.permutation(np.flatnonzero(strata == stratum))
        chosen[members[: min(round(fraction * len(members)), len(members) - 1)]] = True
    for lost in np.setdiff1d(labels, labels[~chosen[units]]):
        chosen[units[np.argmax(labels == lost)]] = False
    return chosen[units]


def folds(labels: np.ndarray, groups: np.ndarray | None, seed: int) -> list[np.ndarray]:
    """The rows of up to three folds, or of fewer where those are enough to measure by.

    Groups stay whole, and every class stays outside each fold. A tiny source may have no fold.
    """
    random = np.random.default_rng([seed, 3])
    units, strata = _units(labels, groups)
    count = max(_FOLDS, len(labels) // _CROSS_VALIDATED)
    order = np.lexsort((random.random(len(strata)), strata))
    places = np.empty(len(strata), int)
    places[order] = np.arange(len(strata)) % count
    found: list[np.ndarray] = []
    for number in range(_FOLDS):
        inside = places[units] == number
        for lost in np.setdiff1d(labels, labels[~inside]):
            inside &= units != units[np.argmax(labels == lost)]
        if inside.any() and sum(map(len, found)) < _CROSS_VALIDATED:
            found.append(np.flatnonzero(inside))
    return found


def _units(labels: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Each row's group, and each group's rarest class, so that rare classes reach both sides."""
    units = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    rarest_first = np.argsort(np.bincount(labels)[labels], kind="stable")
    return units, labels[rarest_first][np.unique(units[rarest_first], return_index=True)[1]]


def select(rows: Rows, numbers: np.ndarray) -> Rows:
    """Some of the rows. Images on disk stay there."""
    return rows[numbers] if hasattr(rows, "ndim") else _Selection(rows, numbers)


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
