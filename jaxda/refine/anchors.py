"""The labelled rows that a refinement keeps, and how other rows are compared with them."""

from typing import Any, NamedTuple, Self

import numpy as np

from jaxda.ensemble.ensemble import Outputs
from jaxda.problem.clusters import column_scales

#: The most labelled rows that a refinement keeps.
MOST_ANCHORS = 1000


class Anchors(NamedTuple):
    """Labelled rows, on a scale where the target's rows have a mean squared length of 1.

    Its methods take NumPy or JAX arrays.

    Attributes:
        mean, scale, radius, mean_votes: that scale.
        place, votes: the labelled rows' `coordinates`.
    """

    mean: np.ndarray
    scale: np.ndarray
    radius: np.ndarray
    mean_votes: np.ndarray
    place: np.ndarray
    votes: np.ndarray

    @classmethod
    def fit(cls, labelled: Outputs, target: Outputs) -> Self:
        anchors = cls(
            mean=target.features.mean(axis=0),
            scale=column_scales(target.features),
            radius=np.ones(1),
            mean_votes=target.votes.mean(axis=0),
            place=np.zeros(0),
            votes=np.zeros(0),
        )
        place, _ = anchors.coordinates(target)
        anchors = anchors._replace(radius=np.array([np.sqrt(place.var(axis=0).sum()) or 1.0]))
        place, votes = anchors.coordinates(labelled)
        anchors = anchors._replace(place=place, votes=votes)
        return cls(*(np.asarray(x, np.float32) for x in anchors))

    def coordinates(self, outputs: Outputs) -> tuple[Any, Any]:
        """Each row's features, with far values drawn in, and its members' votes."""
        xp = outputs.features.__array_namespace__()
        rows, members, classes = outputs.votes.shape
        standardised = (outputs.features - self.mean[None]) / self.scale[None]
        place = 2 * xp.asinh(standardised / 2) / self.radius[None]
        votes = (outputs.votes - self.mean_votes[None]).reshape(rows, members * classes)
        return place, votes / members**0.5

    def compare(self, place: Any) -> tuple[Any, Any]:
        """The products and the distances between these coordinates and the anchors'."""
        xp = place.__array_namespace__()
        products = place @ self.place.T
        squares = (place**2).sum(axis=1)[:, None] + (self.place**2).sum(axis=1)[None]
        # The constant keeps rounding from mattering where a row is an anchor.
        return products, xp.sqrt(xp.maximum(squares - 2 * products, 0) + 0.01)
