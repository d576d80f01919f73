"""What labelled target rows add to a frozen model of a quantity: a Gaussian process's mean.

Everything here takes NumPy or JAX arrays. `assess.residuals` fits it.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from jaxda.problem.refinement import Anchors, Layer, Sight


class Residuals(NamedTuple):
    """The correction at a row is a sum over the kernels and the anchors.

    Attributes:
        levels: (2, anchors) each anchor's prediction, and its expected error.
        spread: (2, knots) predictions, and the error that is expected at each, relative to others.
        scales: the predictions' mean and deviation on the target, and a typical error.
        coefficients: (kernels, anchors).
    """

    layer: Layer
    anchors: Anchors
    levels: np.ndarray
    spread: np.ndarray
    scales: np.ndarray
    coefficients: np.ndarray

    @property
    def classes(self) -> int:
        return 1

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._fields[2:]} | {
            "anchors": self.anchors._asdict()
        }

    @classmethod
    def from_state(cls, layer: Layer, arrays: dict[str, Any]) -> Self:
        return cls(layer, Anchors(**arrays["anchors"]), *(arrays[x] for x in cls._fields[2:]))

    def expected_error(self, prediction: Any) -> Any:
        """Linear between the knots, as a sum of ramps."""
        xp, (knots, sizes) = prediction.__array_namespace__(), self.spread
        ramps = (prediction[:, None] - knots[None, :-1]) / (np.diff(knots)[None] + 1e-9)
        return sizes[0] + xp.clip(ramps, 0, 1) @ np.diff(sizes)

    def kernels(self, sight: Sight) -> list[Any]:
        """For another level and slope; for better members; for a tilt; and for local mistakes."""
        xp, own = sight.place.__array_namespace__(), sight.blended[:, 0]
        mean, deviation, typical = self.scales
        place, votes = self.anchors.coordinates(sight)
        linear, distances = self.anchors.compare(place)
        sizes = self.expected_error(own)[:, None] * self.levels[1][None]
        slopes = (own - mean)[:, None] * (self.levels[0] - mean)[None] / deviation**2
        dissent, others = (x - x.mean(axis=1, keepdims=True) for x in (votes, self.anchors.votes))
        alike = xp.exp(-xp.abs(own[:, None] - self.levels[0][None]))
        return [
            (1 + sizes + slopes) / 2,
            dissent @ others.T / typical**2,
            sizes * linear,
            sizes * (xp.exp(-distances / 1.5) + 0.3 * alike),
        ]

    def __call__(self, sight: Sight) -> Any:
        pairs = zip(self.kernels(sight), self.coefficients, strict=True)
        return sight.blended + sum(kernel @ each[:, None] for kernel, each in pairs)
