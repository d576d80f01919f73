"""The target's unlabelled rows as a graph, along which labels spread.

It is an anchor graph (Liu et al., 2010): each row is linked to the landmarks near it, and through
them to other rows. So a new row needs only the landmarks, which are means of the target's rows.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from jaxda.problem.classes import softmax
from jaxda.problem.clusters import k_means, nearest

#: A smaller target has no shape to speak of.
FEWEST_ROWS = 60
_DIMENSIONS = 64
_LANDMARKS = 400
_ROWS_OF_A_LANDMARK = 4
_SHRINKAGE = 0.2
#: A typical row's link to its third landmark is e to the minus this, beside that to its first.
_FALL = 2.0
#: The share of a label that is passed on at each step.
_PASSED_ON = 0.99


class Graph(NamedTuple):
    """Its methods take NumPy or JAX arrays of `Anchors.coordinates`.

    Attributes:
        projection: to a space in which neighbouring rows differ equally in every direction. The
            directions in which clusters lie apart then stand out.
        landmarks, anchors: their places there. The anchors are the labelled rows.
        reach: a link falls by e over a squared distance of reach₀ + reach₁ × the nearest one's.
        spread: (landmarks, anchors) how much of each anchor's label reaches each landmark.
    """

    projection: np.ndarray
    landmarks: np.ndarray
    anchors: np.ndarray
    reach: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, target: np.ndarray, anchors: np.ndarray) -> Self | None:
        """None if the target has too few different rows."""
        if len(np.unique(target, axis=0)) < FEWEST_ROWS:
            return None
        random = np.random.default_rng(0)
        axes = _principal_axes(target, random)
        points = target @ axes
        centres = k_means(points, min(len(points) // _ROWS_OF_A_LANDMARK, _LANDMARKS), random)
        groups, _ = nearest(points, centres)
        whitening = _whitening(points - centres[groups])
        whitening /= np.sqrt((points @ whitening).var(axis=0).sum())
        landmarks = _means(points @ whitening, groups)
        graph = cls(
            projection=axes @ whitening,
            landmarks=landmarks,
            anchors=anchors @ axes @ whitening,
            reach=_reach(points @ whitening, landmarks),
            spread=np.zeros(0),
        )
        spread = _spread(graph.links(target), graph.links(anchors))
        return cls(*(np.asarray(x, np.float32) for x in graph._replace(spread=spread)))

    def links(self, place: Any) -> Any:
        """(rows, landmarks) weights, which sum to 1 for each row."""
        squares = _squared_distances(place @ self.projection, self.landmarks)
        least = squares.min(axis=1, keepdims=True)
        return softmax((least - squares) / (self.reach[0] + self.reach[1] * least))

    def compare(self, place: Any) -> tuple[Any, Any]:
        """Each row's likeness to each anchor along the graph, and their straight distance."""
        xp = place.__array_namespace__()
        squares = _squared_distances(place @ self.projection, self.anchors)
        # The constant keeps rounding from mattering where a row is an anchor.
        return self.links(place) @ self.spread, xp.sqrt(squares + 0.01)


def _squared_distances(points: Any, others: np.ndarray) -> Any:
    lengths = (points**2).sum(axis=1)[:, None] + (others**2).sum(axis=1)[None]
    return points.__array_namespace__().maximum(lengths - 2 * points @ others.T, 0)


def _principal_axes(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """An orthonormal basis of the widest directions, by subspace iteration."""
    centred = points - points.mean(axis=0)
    if points.shape[1] <= _DIMENSIONS:
        return np.eye(points.shape[1])
    axes = random.normal(size=(points.shape[1], _DIMENSIONS))
    for _ in range(4):
        axes, _ = np.linalg.qr(centred.T @ (centred @ axes))
    return axes


def _means(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """None is of one row or two, which it would give away."""
    large = np.flatnonzero(np.bincount(groups) > 2)
    return np.array([points[groups == group].mean(axis=0) for group in large])


def _whitening(residuals: np.ndarray) -> np.ndarray:
    variances, axes = np.linalg.eigh(residuals.T @ residuals / len(residuals))
    shrunk = (1 - _SHRINKAGE) * variances + _SHRINKAGE * variances.mean()
    return axes / np.sqrt(shrunk + 1e-9)


def _reach(points: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Such that a row has a few links, in any number of dimensions, and more if it lies far out."""
    squares = np.sort(_squared_distances(points, landmarks), axis=1)
    first, third = squares[:, 0], squares[:, :3].max(axis=1)
    spacing = first.mean() + 1e-4
    reach = np.median((third - first) / (first + spacing)) / _FALL
    return (reach + 0.01) * np.array([spacing, 1])


def _spread(links: np.ndarray, anchors_links: np.ndarray) -> np.ndarray:
    """Label spreading (Zhou et al., 2004) as a kernel, with a mean of 0 and a variance of 1."""
    adjacency = links.T @ links
    degrees = np.diag(adjacency.sum(axis=1) + 1e-6)
    centring = np.eye(len(adjacency)) - links.mean(axis=0)
    kernel = centring @ np.linalg.solve(degrees - _PASSED_ON * adjacency, centring.T)
    variance = np.mean(np.sum(links @ kernel * links, axis=1))
    return kernel @ anchors_links.T / (variance + 1e-12)
