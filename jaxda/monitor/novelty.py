"""Novelty detection: rows that are unlike any source class.

One far row is an outlier, and a class is a crowd. So a row is judged with its neighbours in the
target, by how far they are from the source's classes and by how many more lie there than should.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

from jaxda.data import keys, split
from jaxda.problem.clusters import column_scales, k_means, nearest
from jaxda.result import Estimate

#: Whatever a model remembers of its data stands for at least so many different rows.
FEWEST_ROWS = 5
_AXES = 64
_CENTRES_OF_A_CLASS = 8
_CENTRES = 512
_CROWD = 2500
_NEIGHBOURS = 30
_NEIGHBOUR_SHARE = 0.03
#: A crowd is surely apart from the rest of the target once it is this many times too far.
_APART = 3.0


class Novelty(NamedTuple):
    """How unlike any source class some rows of a file are.

    Attributes:
        rows: their numbers in the file.
        scores: they rank the rows, from 0 to 1.
        chances: roughly how likely each is to be of no source class.
        overlooked: the share of the rows that are of none, though the model is sure of them.
    """

    rows: np.ndarray
    scores: np.ndarray
    chances: np.ndarray
    overlooked: float

    @property
    def share(self) -> float:
        return float(self.chances.mean())

    def discounted(self, accuracy: Estimate) -> Estimate:
        """The top of the range stays, since such rows may be of a known class after all."""
        value = max(accuracy.value - self.overlooked, 0.0)
        low = max(accuracy.low - self.overlooked, 0.0)
        return Estimate(value, low, accuracy.high)


class Prototypes(NamedTuple):
    """Centres of groups of source rows, in a space where each class is about round.

    No row can be had from them. Each centre and class mean is of `FEWEST_ROWS` or more, and those
    of a large class are of half its rows, so that `mean` less the others gives no rare class away.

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
    def fit(cls, features: np.ndarray, labels: np.ndarray) -> Self | None:
        """Half of each class's rows place the centres, and the rest show what is near.

        Rare classes count as one. It gives None if too few rows differ.
        """
        features = features.astype(float)
        row_keys = keys.row_keys(features)
        groups = _with_rare_classes_pooled(labels, row_keys)
        placing, others = _halves(groups, row_keys)
        if not placing:
            return None
        space = _whitening(features, groups, row_keys)
        points = _whitened(features, *space)
        centres = _centres([points[rows] for rows in placing.values()])
        class_means = np.zeros((labels.max() + 1, points.shape[1]))
        for group, rows in placing.items():
            class_means[labels[groups == group]] = points[rows].mean(axis=0)

        _, own_distances = nearest(points[others], centres)
        distances = np.median(own_distances[_neighbours(points[others], points[others])], axis=1)
        typical, farthest = np.quantile(distances, [[0.5], [0.99]]) + 1e-6
        arrays = (
            *space,
            centres,
            _shares(nearest(points, centres)[0], len(centres)),
            class_means,
            np.bincount(labels) / len(labels),
            typical,
            farthest,
        )
        return cls(*(x.astype(np.float32) for x in arrays))

    def novelty(self, rows: np.ndarray, features: np.ndarray, probabilities: np.ndarray) -> Novelty:
        """Of the rows with these numbers, features and probabilities."""
        space = self.mean, self.scale, self.axes, self.shrinkage
        points = _whitened(features.astype(np.float32), *space)
        crowd = split.sample(len(points), _CROWD)
        batches = np.array_split(points, 1 + len(points) // _CROWD)
        neighbours = crowd[np.concatenate([_neighbours(x, points[crowd]) for x in batches])]
        closest, own_distances = nearest(points, self.centres)
        together = self._scores(points, closest, probabilities)[neighbours].mean(axis=1)

        distances = np.median(own_distances[neighbours], axis=1)
        confidence = probabilities.max(axis=1)
        # Where the whole target has moved, to be far is not yet to be of another class.
        limit = self.farthest * max(1, np.median(distances) / self.typical[0])
        apart = np.clip(np.log(distances / limit + 1e-12) / np.log(_APART), 0, 1)
        chances = (distances > self.farthest) * (1 - confidence + confidence * apart)
        scores = together + (1 - together) * apart
        return Novelty(rows, scores, chances, float(np.mean(confidence * apart)))

    def _scores(
        self, points: np.ndarray, closest: np.ndarray, probabilities: np.ndarray
    ) -> np.ndarray:
        """From 0 to 1. A new class's rows are far out, and swell their class and their centre."""
        given = probabilities[:, : len(self.class_shares)].argmax(axis=1)
        offset = np.median(points - self.class_means[given], axis=0)  # what moved all rows alike
        remoteness = _ranks(nearest(points - offset, self.centres)[1])
        surplus = 1 - self.class_shares[given] / (np.bincount(given) / len(given))[given]
        crowding = (_shares(closest, len(self.centres)) / self.centre_shares)[closest]
        doubt = _ranks(special.entr(probabilities).sum(axis=1))
        terms = remoteness, np.maximum(surplus, 0), special.expit(np.log(crowding)), doubt
        return np.average(terms, axis=0, weights=(4, 3, 3, 1))


def _with_rare_classes_pooled(labels: np.ndarray, row_keys: np.ndarray) -> np.ndarray:
    """Each row's class, or −1 where that has too few different rows."""
    distinct = np.unique(np.c_[labels, row_keys], axis=0)[:, 0]
    return np.where(np.bincount(distinct)[labels] >= FEWEST_ROWS, labels, -1)


def _halves(groups: np.ndarray, row_keys: np.ndarray) -> tuple[dict[int, np.ndarray], np.ndarray]:
    """The different rows that place each group's centres, and the rows that show what is near."""
    random = np.random.default_rng(0)
    placing, others = {}, []
    for group in np.unique(groups).tolist():
        rows = random.permutation(np.flatnonzero(groups == group))
        others.append(rows[1::2] if len(rows) > 1 else rows)
        for some in rows[::2], rows:  # a small group needs all its rows
            firsts = np.sort(np.unique(row_keys[some], return_index=True)[1])
            if len(firsts) >= FEWEST_ROWS:
                placing[group] = some[firsts]
                break
    # The mean of all the rows is known, and with it that of those that place nothing.
    if placing:
        idle = np.setdiff1d(np.arange(len(groups)), np.concatenate([*placing.values()]))
        if len(idle) < FEWEST_ROWS:
            first = min(placing)
            placing[first] = np.r_[placing[first], idle]
    return placing, np.concatenate(others)


def _whitening(
    features: np.ndarray, labels: np.ndarray, row_keys: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The first four fields of `Prototypes`."""
    from sklearn.utils.extmath import randomized_svd

    mean = features.mean(axis=0)
    scale = column_scales(features)
    within = (features - mean) / scale
    for label in np.unique(labels):
        within[labels == label] -= within[labels == label].mean(axis=0)
    # With as many axes as rows, they would span the rows.
    count = min(_AXES, within.shape[1], len(np.unique(row_keys)) // FEWEST_ROWS)
    loadings, lengths, axes = randomized_svd(within, count, random_state=0)
    # An axis that one far row has made, with any copies of it, points at that row.
    _, distinct = np.unique(row_keys, return_inverse=True)
    is_shared = np.array([np.bincount(distinct, x**2).max() < 0.5 for x in loadings.T])
    axes = axes * is_shared[:, None]
    lengths = lengths * is_shared
    floor = 0.1 * np.mean(within**2) + 1e-12
    shrinkage = 1 - np.sqrt(floor / (lengths**2 / len(within) + floor))
    return mean, scale, axes, shrinkage


def _whitened(
    features: np.ndarray,
    mean: np.ndarray,
    scale: np.ndarray,
    axes: np.ndarray,
    shrinkage: np.ndarray,
) -> np.ndarray:
    points = (features - mean) / scale
    return points - (points @ axes.T * shrinkage) @ axes


def _centres(groups: list[np.ndarray]) -> np.ndarray:
    """Of each group's points."""
    random = np.random.default_rng(0)
    most = int(np.clip(_CENTRES // len(groups), 1, _CENTRES_OF_A_CLASS))
    found = []
    for points in groups:
        centres = k_means(points, min(most, len(points) // 10), random)
        # A far row draws a centre to itself, so it must join the next.
        own, _ = nearest(points, centres)
        while (sizes := np.bincount(own, minlength=len(centres))).min() < FEWEST_ROWS:
            centres = np.delete(centres, sizes.argmin(), axis=0)
            own, _ = nearest(points, centres)
        found += [points[own == number].mean(axis=0) for number in range(len(centres))]
    return np.array(found)


def _shares(numbers: np.ndarray, count: int) -> np.ndarray:
    counts = np.bincount(numbers, minlength=count) + 5
    return counts / counts.sum()


def _neighbours(points: np.ndarray, crowd: np.ndarray) -> np.ndarray:
    count = int(np.clip(_NEIGHBOUR_SHARE * len(crowd), min(5, len(crowd)), _NEIGHBOURS))
    partial = np.sum(crowd**2, axis=1) - 2 * points @ crowd.T
    return np.argpartition(partial, count - 1, axis=1)[:, :count].copy()


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(values), values) / len(values)
