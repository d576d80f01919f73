"""Rows that are unlike any source class.

One far row is an outlier, and a class is a crowd. So a row is judged with its neighbours in the
target, by how far they are from the source's classes and by how many more lie there than should.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from jaxda.assess.estimate import Estimate
from jaxda.assess.sampling import similar_groups
from jaxda.data import split
from jaxda.problem.atlas import Atlas, nearest

_CENTRES_OF_A_CLASS, _CENTRES = 8, 512
_CROWD, _NEIGHBOURS, _NEIGHBOUR_SHARE = 2500, 30, 0.03
#: A crowd is surely apart from the rest of the target once it is this much too far.
_APART = 3.0
NOTICED = 0.15


class Unfamiliar(NamedTuple):
    """`scores` rank the rows, from 0 to 1.

    Attributes:
        chances: for each row, roughly how likely it is to be of no source class.
        overlooked: the share of the rows that are of none, though the model is sure of them.
    """

    scores: np.ndarray
    chances: np.ndarray
    overlooked: float

    @property
    def share(self) -> float:
        return float(self.chances.mean())


def chart(place: np.ndarray, labels: np.ndarray) -> Atlas:
    """Of source rows. Half of each class place the centres, and the rest show what is near."""
    place, random = place.astype(float), np.random.default_rng(0)
    atlas = Atlas.blank(place, labels)
    points, classes = atlas.locate(place), np.unique(labels)
    most = np.clip(_CENTRES // len(classes), 1, _CENTRES_OF_A_CLASS)
    centres, others = [], []
    for label in classes:
        own = random.permutation(points[labels == label])
        centres.append(_centres(own[::2], min(most, len(own) // 20), random))
        others.append(own[1::2] if len(own) > 1 else own)
    rest = np.concatenate(others)
    distances = np.median(nearest(rest, np.concatenate(centres))[1][_neighbours(rest, rest)], 1)
    typical, farthest = np.quantile(distances, [[0.5], [0.99]]) + 1e-6
    joined, members = np.concatenate(centres), labels == np.arange(labels.max() + 1)[:, None]
    atlas = atlas._replace(
        centres=joined,
        centre_shares=_shares(nearest(points, joined)[0], len(joined)),
        class_means=members @ points / np.maximum(members.sum(axis=1, keepdims=True), 1),
        class_shares=members.mean(axis=1),
        typical=typical,
        farthest=farthest,
    )
    return Atlas(*(x.astype(np.float32) for x in atlas))


def find(atlas: Atlas, place: np.ndarray, probabilities: np.ndarray) -> Unfamiliar:
    points, sample = atlas.locate(place.astype(np.float32)), split.sample(len(place), _CROWD)
    batches = np.array_split(points, 1 + len(points) // _CROWD)
    neighbours = sample[np.concatenate([_neighbours(x, points[sample]) for x in batches])]
    closest, own_distances = nearest(points, atlas.centres)
    together = _strangeness(atlas, points, closest, probabilities)[neighbours].mean(axis=1)

    distances = np.median(own_distances[neighbours], axis=1)
    confidence = probabilities.max(axis=1)
    # Where the whole target has moved, to be far is not yet to be of another class.
    limit = atlas.farthest * max(1, np.median(distances) / atlas.typical[0])
    apart = np.clip(np.log(distances / limit + 1e-12) / np.log(_APART), 0, 1)
    chances = (distances > atlas.farthest) * (1 - confidence + confidence * apart)
    scores = together + (1 - together) * apart
    return Unfamiliar(scores, chances, float(np.mean(confidence * apart)))


def allowing_for(overlooked: float, estimate: Estimate) -> Estimate:
    """The top of the range stays, since such rows may be of a known class after all."""
    value, low, high = estimate
    return Estimate(max(value - overlooked, 0.0), max(low - overlooked, 0.0), high)


def _strangeness(
    atlas: Atlas, points: np.ndarray, closest: np.ndarray, probabilities: np.ndarray
) -> np.ndarray:
    """From 0 to 1. A new class's rows are far out, and swell the class and centre they fall to."""
    given = probabilities[:, : len(atlas.class_shares)].argmax(axis=1)
    offset = np.median(points - atlas.class_means[given], axis=0)  # what moved all rows alike
    remoteness = _ranks(nearest(points - offset, atlas.centres)[1])
    surplus = 1 - atlas.class_shares[given] / (np.bincount(given) / len(given))[given]
    crowding = (_shares(closest, len(atlas.centres)) / atlas.centre_shares)[closest]
    doubt = _ranks(special.entr(probabilities).sum(axis=1))
    terms = remoteness, np.maximum(surplus, 0), special.expit(np.log(crowding)), doubt
    return np.average(terms, axis=0, weights=(4, 3, 3, 1))


def _shares(numbers: np.ndarray, count: int) -> np.ndarray:
    counts = np.bincount(numbers, minlength=count) + 5
    return counts / counts.sum()


def _neighbours(points: np.ndarray, crowd: np.ndarray) -> np.ndarray:
    count = int(np.clip(_NEIGHBOUR_SHARE * len(crowd), min(5, len(crowd)), _NEIGHBOURS))
    partial = np.sum(crowd**2, axis=1) - 2 * points @ crowd.T
    return np.argpartition(partial, count - 1, axis=1)[:, :count].copy()


def _centres(points: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """A few steps of k-means, from groups of equal size."""
    groups = similar_groups(points, np.ones(len(points)), max(count, 1), random)
    centres = np.array([points[rows].mean(axis=0) for rows in groups])
    for _ in range(3):
        own, _ = nearest(points, centres)
        centres = np.array([points[own == group].mean(axis=0) for group in np.unique(own)])
    return centres


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(values), values) / len(values)
