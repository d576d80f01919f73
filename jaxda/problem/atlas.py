"""Where the source's classes lie, so that rows far from all of them can be told."""

from typing import NamedTuple, Self

import numpy as np

from jaxda.problem.refinement import column_scales

_AXES = 64


class Atlas(NamedTuple):
    """Centres of groups of source rows, in a space where each class is about round.

    Attributes:
        axes, shrinkage: the directions in which a class spreads most, and how much of a row's
            extent along each is taken away.
        centre_shares, class_shares: of the source's rows, by nearest centre and by class.
        class_means: (classes, width).
        typical, farthest: the median and the 99th percentile of how far groups of source rows are
            from their nearest centres.
    """

    mean: np.ndarray
    scale: np.ndarray
    axes: np.ndarray
    shrinkage: np.ndarray
    centres: np.ndarray
    centre_shares: np.ndarray
    class_means: np.ndarray
    class_shares: np.ndarray
    typical: np.ndarray
    farthest: np.ndarray

    @classmethod
    def blank(cls, place: np.ndarray, labels: np.ndarray) -> Self:
        """The space alone, with no centres yet."""
        from sklearn.utils.extmath import randomized_svd

        mean, scale = place.mean(axis=0), column_scales(place)
        within = (place - mean) / scale
        for label in np.unique(labels):
            within[labels == label] -= within[labels == label].mean(axis=0)
        _, lengths, axes = randomized_svd(within, min(_AXES, *within.shape), random_state=0)
        floor = 0.1 * np.mean(within**2) + 1e-12
        shrinkage = 1 - np.sqrt(floor / (lengths**2 / len(within) + floor))
        return cls(mean, scale, axes, shrinkage, *[np.zeros(0)] * 6)

    def locate(self, place: np.ndarray) -> np.ndarray:
        points = (place - self.mean) / self.scale
        return points - (points @ self.axes.T * self.shrinkage) @ self.axes


def nearest(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and its distance."""
    partial = np.sum(centres**2, axis=1) - 2 * points @ centres.T
    squared = partial.min(axis=1) + np.sum(points**2, axis=1)
    return partial.argmin(axis=1), np.sqrt(np.maximum(squared, 0))
