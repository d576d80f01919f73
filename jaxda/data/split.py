"""Holds out some of the source, to measure accuracy on."""

import dataclasses
from typing import Any

import numpy as np

from jaxda.data.dataset import Rows

MAX_HELD_OUT = 10_000


def held_out(
    labels: np.ndarray, groups: np.ndarray | None, fraction: float, seed: int
) -> np.ndarray:
    """A mask of about that fraction of each class. Groups stay whole, and no class is emptied."""
    random = np.random.default_rng([seed, 2])
    fraction = min(fraction, MAX_HELD_OUT / len(labels))
    units = np.arange(len(labels)) if groups is None else np.unique(groups, return_inverse=True)[1]
    # A group counts under its rarest class, so that rare classes reach both sides.
    rarest_first = np.argsort(np.bincount(labels)[labels], kind="stable")
    strata = labels[rarest_first][np.unique(units[rarest_first], return_index=True)[1]]
    chosen = np.zeros(len(strata), bool)
    for stratum in np.unique(strata):
        members = random.permutation(np.flatnonzero(strata == stratum))
        chosen[members[: min(round(fraction * len(members)), len(members) - 1)]] = True
    for lost in np.setdiff1d(labels, labels[~chosen[units]]):
        chosen[units[np.argmax(labels == lost)]] = False
    return chosen[units]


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
