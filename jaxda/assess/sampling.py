"""Which target rows to ask labels for, and whether others would do as well."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from jaxda.problem.refinement import Anchors, Sight, widened

#: This much of the labels goes where the model is unsure, and the rest is spread evenly.
_BY_DOUBT = 0.7
_LOPSIDED = 0.002


def worth_labelling(
    sight: Sight, count: int, seed: int, margins: np.ndarray | None = None
) -> np.ndarray:
    """One row drawn from each of `count` groups of similar rows, in a random order.

    The groups cover the target, which serves learning. Every row has some chance, which depends
    only on the model's doubt of it, and so the estimate can allow for the choice. The first few
    are as fair a sample as all of them. For a quantity, the doubt is its intervals' `margins`.
    """
    random = np.random.default_rng(seed)
    if count >= len(sight.place) or not count:
        return random.permutation(len(sight.place))[:count]
    place, _ = Anchors.of(sight.take([0]), sight).coordinates(sight)
    if margins is None:
        opinion = (sight.blended + widened(sight.votes.mean(axis=1), sight.blended.shape[1])) / 2
        doubt = np.maximum(1 - opinion.max(axis=1), 1e-6).astype(float)
        chance = _BY_DOUBT * doubt / doubt.mean() + 1 - _BY_DOUBT
        points = np.c_[place, np.sqrt(opinion)]
    else:
        chance, points = margins, np.c_[place, sight.blended / (sight.blended.std() + 1e-9)]
    groups = similar_groups(points, chance, count, random)
    drawn = [random.choice(rows, p=chance[rows] / chance[rows].sum()) for rows in groups]
    return random.permutation(drawn)


def is_lopsided(labelled: np.ndarray, target: np.ndarray) -> bool:
    """Whether rows with these probabilities leave out a large part of the target.

    The parts are the surer rows, the less sure ones, and all but those given one class. Rows from
    `worth_labelling` pass, as random ones do.
    """
    sureness = labelled.max(axis=1), target.max(axis=1)
    given = labelled.argmax(axis=1), target.argmax(axis=1)
    cuts = np.quantile(sureness[1], [0.1, 0.25, 0.5, 0.75, 0.9])
    parts = [[x > cut for x in sureness] for cut in cuts]
    parts += [[x < cut for x in sureness] for cut in cuts]
    parts.append([x != np.bincount(given[0]).argmax() for x in given])
    least_shares = [(1 - _BY_DOUBT) * theirs.mean() for _, theirs in parts]
    chances = special.bdtr([ours.sum() for ours, _ in parts], len(labelled), least_shares)
    return bool(chances.min() < _LOPSIDED)


def similar_groups(
    points: np.ndarray, mass: np.ndarray, count: int, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """The rows of `count` groups of about equal mass, from cuts across principal axes."""
    pending = [(np.arange(len(points)), count)]
    while pending:
        rows, parts = pending.pop()
        if parts == 1:
            yield rows
            continue
        along = _principal_coordinate(points[rows], random)
        order = np.argsort(along)
        rows, total = rows[order], np.cumsum(mass[rows[order]])
        left = np.arange(1, parts)
        cuts = np.searchsorted(total / total[-1], left / parts)
        cuts = np.clip(cuts, left, len(rows) - parts + left)
        apart = np.cumsum(along[order])[cuts - 1] ** 2 / (cuts * (len(rows) - cuts))
        # A sliver costs a whole pass over the rows, so of many parts each side gets a tenth.
        best = np.argmax(np.where(np.minimum(left, parts - left) >= parts // 10, apart, -1))
        pending += [(rows[: cuts[best]], left[best]), (rows[cuts[best] :], parts - left[best])]


def _principal_coordinate(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    centred = points - points.mean(axis=0)
    axis = np.asarray(random.normal(size=points.shape[1]), points.dtype)
    for _ in range(8):
        axis = centred.T @ (centred @ axis)
        axis /= np.linalg.norm(axis) + 1e-30
    return centred @ axis
