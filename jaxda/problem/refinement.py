"""A small correction of a frozen model, which labelled target rows have taught.

Everything here takes NumPy or JAX arrays. `assess.refining` fits it.
"""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from jaxda.problem.calibration import logits_of
from jaxda.problem.outputs import Classes

#: Where rows are compared: as they are encoded, or in a layer of the first member.
Layer = Literal["rows", "features", "logits"]

#: The frozen model and its three corrections, which come before the members among the opinions.
OWN_OPINIONS = 4


class Sight(NamedTuple):
    """What a frozen model makes of some rows.

    Attributes:
        place: (rows, width) in some `Layer`.
        votes: (rows, members, classes) each member's probabilities.
        blended: (rows, classes) the model's own.
    """

    place: Any
    votes: Any
    blended: Any

    def take(self, rows: Any) -> "Sight":
        return Sight(*(part[rows] for part in self))

    def in_float64(self) -> "Sight":
        """So that rounding doesn't make a row's result depend on the size of its batch."""
        return Sight(*(part.astype(float) for part in self))


def column_scales(place: np.ndarray) -> np.ndarray:
    """Standard deviations, except that a rare flag or a nearly dead unit is not magnified."""
    low, high = place.min(axis=0), place.max(axis=0)
    is_flag = ((place == low) | (place == high)).all(axis=0)
    scales = np.where(is_flag, 0.7 * (high - low), place.std(axis=0))
    usual = np.median(scales[scales > 0]) if scales.any() else 1.0
    return np.where(scales > 0, np.maximum(scales, usual / 100), usual)


class Anchors(NamedTuple):
    """Labelled rows, and the scale on which others are compared with them."""

    mean: np.ndarray
    scale: np.ndarray
    radius: np.ndarray
    mean_votes: np.ndarray
    place: np.ndarray
    votes: np.ndarray

    @classmethod
    def of(cls, labelled: Sight, target: Sight) -> Self:
        """On this scale the target's rows have a mean squared length of 1."""
        place, votes = target.place, target.votes
        scales = place.mean(axis=0), column_scales(place), np.ones(1), votes.mean(axis=0)
        empty = cls(*scales, place[:0], votes[:0])
        radius = np.sqrt(empty.coordinates(target)[0].var(axis=0).sum()) or 1.0
        empty = empty._replace(radius=np.array([radius]))
        found = *empty[:4], *empty.coordinates(labelled)
        return cls(*(np.asarray(x, np.float32) for x in found))

    def coordinates(self, sight: Sight) -> tuple[Any, Any]:
        xp = sight.place.__array_namespace__()
        rows, members, classes = sight.votes.shape
        standardised = (sight.place - self.mean[None]) / self.scale[None]
        place = 2 * xp.asinh(standardised / 2) / self.radius[None]
        votes = (sight.votes - self.mean_votes[None]).reshape(rows, members * classes)
        return place, votes / members**0.5

    def compare(self, place: Any) -> tuple[Any, Any]:
        """The products and the distances between these coordinates and the anchors'."""
        xp, linear = place.__array_namespace__(), place @ self.place.T
        squares = (place**2).sum(axis=1)[:, None] + (self.place**2).sum(axis=1)[None]
        # The constant keeps rounding from mattering where a row is an anchor.
        return linear, xp.sqrt(xp.maximum(squares - 2 * linear, 0) + 0.01)

    def kernels(self, sight: Sight) -> list[Any]:
        """Each row's likeness to each anchor, as each correction measures it.

        The terms allow for other class shares, for members that are better or worse than was
        thought, for a tilted boundary, and for local mistakes.
        """
        xp = sight.place.__array_namespace__()
        place, votes = self.coordinates(sight)
        (linear, distances), by_votes = self.compare(place), votes @ self.votes.T
        gentle = 1 + 2 * by_votes + 2 * linear + xp.exp(-distances)
        bold = 10 + 4 * by_votes + 100 * linear
        local = 0.2 + 0.3 * by_votes + xp.exp(-distances / 1.5)
        return [gentle, bold, local]


class Refinement(NamedTuple):
    """A weighted mean of the frozen model, three corrections of it, and its members.

    Attributes:
        coefficients: (corrections, anchors, classes) what each anchor adds, by its kernel. Classes
            that the members lack come last.
        weights: in the order of `opinions`.
    """

    layer: Layer
    anchors: Anchors
    coefficients: np.ndarray
    weights: np.ndarray

    @property
    def classes(self) -> int:
        return self.coefficients.shape[2]

    def state(self) -> dict[str, Any]:
        """Its arrays."""
        own = {name: getattr(self, name) for name in ("coefficients", "weights")}
        return own | {"anchors": self.anchors._asdict()}

    @classmethod
    def from_state(cls, layer: Layer, arrays: dict[str, Any]) -> Self:
        own = {name: x for name, x in arrays.items() if name != "anchors"}
        return cls(layer, Anchors(**arrays["anchors"]), **own)

    def __call__(self, sight: Sight) -> Any:
        pairs = zip(self.anchors.kernels(sight), self.coefficients, strict=True)
        found = opinions(sight, [kernel @ coefficients for kernel, coefficients in pairs])
        return (found * self.weights[None, :, None]).sum(axis=1)


def starting_points(blended: Any, classes: int) -> list[Any]:
    """What each correction is added to: logits, weaker ones, and softened probabilities."""
    wide = widened(blended, classes)
    return [0.8 * logits_of(wide), 0.15 * logits_of(wide), (wide + 1 / classes) / 2]


def opinions(sight: Sight, corrections: Sequence[Any]) -> Any:
    """(rows, opinions, classes): the frozen model, with each correction, and each member."""
    xp, classes = corrections[0].__array_namespace__(), corrections[0].shape[1]
    pairs = zip(starting_points(sight.blended, classes), corrections, strict=True)
    gentle, bold, local = (start + correction for start, correction in pairs)
    local = xp.maximum(local, 0) + 1e-4
    own = [
        widened(sight.blended, classes),
        Classes.link(gentle),
        Classes.link(bold),
        local / local.sum(axis=1, keepdims=True),
    ]
    return xp.concat([xp.stack(own, axis=1), widened(sight.votes, classes)], axis=1)


def widened(probabilities: Any, classes: int) -> Any:
    """With a probability of 0 for each further class."""
    padding = [(0, 0)] * (probabilities.ndim - 1) + [(0, classes - probabilities.shape[-1])]
    return probabilities.__array_namespace__().pad(probabilities, padding)
