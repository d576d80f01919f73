"""Groups of similar rows, and the scale on which rows are compared."""

from collections.abc import Iterator

import numpy as np


def column_scales(features: np.ndarray) -> np.ndarray:
    """Standard deviations, except that a rare flag or a nearly dead unit is not magnified."""
    low, high = features.min(axis=0), features.max(axis=0)
    is_flag = ((features == low) | (features == high)).all(axis=0)
    scales = np.where(is_flag, 0.7 * (high - low), features.std(axis=0))
    usual = np.median(scales[scales > 0]) if scales.any() else 1.0
    return np.where(scales > 0, np.maximum(scales, usual / 100), usual)


def nearest(points: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each point's nearest centre, and its distance."""
    partial = np.sum(centres**2, axis=1) - 2 * points @ centres.T
    squared = partial.min(axis=1) + np.sum(points**2, axis=1)
    return partial.argmin(axis=1), np.sqrt(np.maximum(squared, 0))


def k_means(points: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """The centres after a few steps, from groups of equal size."""
    groups = similar_groups(points, np.ones(len(points)), max(count, 1), random)
    centres = np.array([points[rows].mean(axis=0) for rows in groups])
    for _ in range(3):
        own, _ = nearest(points, centres)
        centres = np.array([points[own == group].mean(axis=0) for group in np.unique(own)])
    return centres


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
        rows = rows[order]
        total = np.cumsum(mass[rows])
        left = np.arange(1, parts)  # the groups before each possible cut
        cuts = np.searchsorted(total / total[-1], left / parts)
        cuts = np.clip(cuts, left, len(rows) - parts + left)
        separation = np.cumsum(along[order])[cuts - 1] ** 2 / (cuts * (len(rows) - cuts))
        # A sliver costs a whole pass over the rows, so of many parts each side gets a tenth.
        is_allowed = np.minimum(left, parts - left) >= parts // 10
        best = np.argmax(np.where(is_allowed, separation, -1))
        cut, before = cuts[best], int(left[best])
        pending.append((rows[:cut], before))
        pending.append((rows[cut:], parts - before))


def _principal_coordinate(points: np.ndarray, random: np.random.Generator) -> np.ndarray:
    centred = points - points.mean(axis=0)
    axis = np.asarray(random.normal(size=points.shape[1]), points.dtype)
    for _ in range(8):
        axis = centred.T @ (centred @ axis)
        axis /= np.linalg.norm(axis) + 1e-30
    return centred @ axis
