"""All that the choice and the estimate may go by. No target label is in it."""

from typing import Literal, NamedTuple

import numpy as np

from jaxda.assess.geometry import Geometry
from jaxda.problem.outputs import shares

#: The candidate that is the user's own model.
OWN = "your_model"


class Rehearsal(NamedTuple):
    """One source's labels, and what candidates found that took it for the target."""

    labels: np.ndarray
    found: dict[str, np.ndarray]


class Evidence(NamedTuple):
    """Probabilities, by candidate, for a sample of each domain.

    Attributes:
        kind: word counts; or else `wide` for images and long vectors, and `table` for the rest.
        labels, source: rows that the candidates trained on.
        held_out_labels, held_out: source rows, each predicted by a model that never saw it. Only
            the controls, which don't adapt, are here.
        per_domain: the candidates that scale each domain on its own.
        rehearsals: by the source's name, where there are several.
    """

    kind: Literal["table", "counts", "wide"]
    labels: np.ndarray
    source: dict[str, np.ndarray]
    target: dict[str, np.ndarray]
    held_out_labels: np.ndarray
    held_out: dict[str, np.ndarray]
    per_domain: tuple[str, ...]
    geometry: Geometry
    rehearsals: dict[str, Rehearsal] = {}  # noqa: RUF012

    @property
    def classes(self) -> int:
        return next(iter(self.target.values())).shape[1]

    @property
    def prior(self) -> np.ndarray:
        return shares(self.labels, self.classes)

    @property
    def adapted(self) -> list[str]:
        return [name for name in self.target if name not in self.held_out]
