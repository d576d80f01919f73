"""Finds source rows that give each other's labels away, as no target row's is given away.

Random folds would score a model on rows whose kin it has learned by heart. Each test here asks the
same two things: whether a row's kin predict its label clearly better than the nearest other row
does, and whether the target's rows lack such kin in the source.
"""

import functools
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from jaxda.data import keys, split
from jaxda.data.dataset import Rows
from jaxda.problem.clusters import column_scales

BLOCKS = 10
_FEWEST_ROWS = 40
_MOST_ROWS = 20_000
_MOST_VALUES = 20_000_000
_PROBES = 400
#: Kin give a label away if their error is under this share of the nearest other row's.
_GIVEN_AWAY = 0.75
_FEWEST_GROUPS = 10
_LARGEST_GROUP = 0.15
#: The share of a random guess's error under which a label merely follows its features.
_SMOOTH = 0.2
#: The share of the rows that must have kin, for there to be entities.
_WITH_KIN = 0.8
_MOST_COLUMNS = 40
_MOST_SHARED_COLUMNS = 6
#: Distances that may link a clump, as multiples of the usual one to a row's nearest neighbour.
_REACHES = (3.0, 2.0, 1.5, 1.25)
#: How much further a target row's nearest source row is than a source row's, if it is no kin.
_FARTHER = 1.2
_AUTOCORRELATED = 0.5
_WIDEST_COARSE_ROW = 512


class Dependence:
    """The tests, on dense rows. A large source is judged by stretches of consecutive rows.

    Args:
        labels: class numbers, or floats.
        owners: for each feature, the number of the column that it stands for.
    """

    def __init__(
        self, rows: np.ndarray, labels: np.ndarray, target: np.ndarray, owners: np.ndarray
    ) -> None:
        most = min(_MOST_ROWS, _MOST_VALUES // rows.shape[1])
        self._all_rows = rows
        self._owners = owners
        self._numbers = _stretches(len(rows), most)
        self._rows = rows[self._numbers]
        self._labels = labels[self._numbers]
        self._target = target[split.sample(len(target), most)]
        self._probes = split.sample(len(self._rows), _PROBES)

    @staticmethod
    def can_test(rows: Rows, target: Rows) -> bool:
        is_dense = isinstance(rows, np.ndarray) and isinstance(target, np.ndarray)
        return is_dense and len(rows.shape) == 2 and rows.shape[0] >= _FEWEST_ROWS

    def shared_values(self) -> tuple[list[int], np.ndarray] | None:
        """Columns that are constant within an entity, as a patient's age and height are.

        They are added one by one, each for pairing source rows with each other far more often than
        with the target's. The result is their numbers, and each source row's entity.
        """
        count = len(self._rows)
        candidates = self._recurring_columns()
        chosen: list[int] = []
        joint = np.zeros(count + len(self._target), int)
        while len(chosen) < _MOST_SHARED_COLUMNS:
            trials = {at: _combined(joint, codes) for at, codes in candidates.items()}
            trials = {at: x for at, x in trials.items() if _with_kin(x[:count]) >= _WITH_KIN}
            if not trials:
                return None
            chosen.append(max(trials, key=lambda at: _pairing_ratio(trials[at], count)))
            joint = trials[chosen[-1]]
            del candidates[chosen[-1]]
            is_seen = np.isin(joint[count:], joint[:count])
            features = np.isin(self._owners, chosen)
            if is_seen.mean() >= 0.5 or not self._are_entities(joint[:count]):
                continue
            if self._is_smooth_in(features, joint[:count]):
                return None
            return chosen, pd.factorize(keys.row_keys(self._all_rows[:, features]))[0]
        return None

    def clumps(self) -> np.ndarray | None:
        """Each row's group, if the rows lie in many tight ones that the target's are not in."""
        if len(self._rows) < len(self._all_rows) or not self._target_is_farther:
            return None
        usual = np.median(self._distances.min(axis=1))
        for reach in usual * np.array(_REACHES):
            is_near = self._distances <= reach
            # The probes show cheaply whether such groups could be of any use.
            near = is_near.sum(axis=1)
            if np.mean(near > 0) < _WITH_KIN or near.max() > _LARGEST_GROUP * len(self._rows):
                continue
            if not self._gives_away(self._distances.argmin(axis=1), is_near):
                continue
            links = self._neighbour_graph.copy()
            links.data = links.data <= reach
            links.eliminate_zeros()
            _, groups = connected_components(links, directed=False)
            if self._are_entities(groups) and not self._is_smooth_in(slice(None), groups):
                return groups
        return None

    def is_series(self, times: np.ndarray) -> bool:
        """Whether rows that are near in `times` give each other away, and the target's are not."""
        times = times[self._numbers]
        order = np.argsort(times, kind="stable")
        if _is_sorted(self._labels[order]) and self._labels.dtype.kind == "f":
            return False
        if self._autocorrelation(order) < _AUTOCORRELATED:
            return False
        previous = np.empty_like(order)
        previous[order] = np.r_[order[1], order[:-1]]
        own = blocks(times, self._labels)
        same_block = own[self._probes, None] == own
        if not self._gives_away(previous[self._probes], same_block):
            return False
        return not self._is_interleaved(order, same_block)

    def follow_on(self, groups: np.ndarray) -> bool:
        """Whether one group leads on to the next, as the stretches of a series do."""
        groups = groups[self._numbers]
        steps = np.linalg.norm(np.diff(self._points, axis=0), axis=1)[groups[1:] != groups[:-1]]
        return bool(np.median(steps) < 0.6 * np.median(self._distances))

    @functools.cached_property
    def _scale(self) -> Callable[[np.ndarray], np.ndarray]:
        mean, scale = self._rows.mean(axis=0), column_scales(self._rows)
        return lambda rows: ((rows - mean) / scale).astype(np.float32)

    @functools.cached_property
    def _points(self) -> np.ndarray:
        return self._scale(self._rows)

    @functools.cached_property
    def _distances(self) -> np.ndarray:
        """From each probe to every other row."""
        found = _euclidean(self._points[self._probes], self._points)
        found[np.arange(len(found)), self._probes] = np.inf
        return found

    @functools.cached_property
    def _target_is_farther(self) -> bool:
        some = self._scale(self._target[split.sample(len(self._target), _PROBES)])
        across = np.median(_euclidean(some, self._points).min(axis=1))
        return bool(across > _FARTHER * np.median(self._distances.min(axis=1)))

    def _are_entities(self, groups: np.ndarray) -> bool:
        sizes = np.bincount(groups)
        if np.count_nonzero(sizes) < _FEWEST_GROUPS or sizes.max() > _LARGEST_GROUP * len(groups):
            return False
        if not split.can_hold_out(groups, self._labels):
            return False
        is_kin = groups[self._probes, None] == groups
        to_kin = np.where(is_kin, self._distances, np.inf)
        strangers = np.where(is_kin, np.inf, self._distances).argmin(axis=1)
        kin = np.where(np.isfinite(to_kin.min(axis=1)), to_kin.argmin(axis=1), strangers)
        return self._gives_away(kin, is_kin)

    def _is_smooth_in(self, features: np.ndarray | slice, groups: np.ndarray) -> bool:
        """Whether the next group along these features has nearly the same label."""
        points = self._points[:, features]
        distances = _euclidean(points[self._probes], points)
        distances[groups[self._probes, None] == groups] = np.inf
        own = self._labels[self._probes]
        by_chance = _errors(own, np.random.default_rng(0).choice(self._labels, len(own)))
        by_neighbours = _errors(own, self._labels[distances.argmin(axis=1)])
        return bool(by_neighbours.mean() < _SMOOTH * by_chance.mean())

    def _gives_away(self, kin: np.ndarray, is_kin: np.ndarray) -> bool:
        """Whether each probe's `kin` is far nearer to its label than its nearest stranger is."""
        strangers = np.where(is_kin, np.inf, self._distances).argmin(axis=1)
        own = self._labels[self._probes]
        by_kin, by_strangers = (
            _errors(own, self._labels[kin]),
            _errors(own, self._labels[strangers]),
        )
        gains = by_strangers - by_kin
        is_clear = gains.mean() > 3 * gains.std() / np.sqrt(len(gains))
        return bool(is_clear and by_kin.mean() < _GIVEN_AWAY * by_strangers.mean())

    def _recurring_columns(self) -> dict[int, np.ndarray]:
        """The source's and then the target's codes, for the columns that could mark entities."""
        count = len(self._rows)
        both = np.r_[self._rows, self._target]
        found = {}
        for column in np.unique(self._owners).tolist():
            values = both[:, self._owners == column]
            codes = pd.factorize(values[:, 0] if values.shape[1] == 1 else keys.row_keys(values))[0]
            # A few values that the target lacks mark the domain, as a year does.
            is_few = codes[:count].max() < _FEWEST_GROUPS
            marks_domain = is_few and np.mean(codes[count:] > codes[:count].max()) > 0.5
            if _with_kin(codes[:count]) >= _WITH_KIN and not marks_domain:
                found[column] = codes
        finest = sorted(found, key=lambda column: -found[column][:count].max())
        return {column: found[column] for column in finest[:_MOST_COLUMNS]}

    @functools.cached_property
    def _neighbour_graph(self) -> sparse.csr_matrix:
        from sklearn.neighbors import NearestNeighbors

        search = NearestNeighbors(n_neighbors=10, algorithm="brute").fit(self._points)
        return search.kneighbors_graph(mode="distance")

    def _autocorrelation(self, order: np.ndarray) -> float:
        """The greatest of any feature's, between a row and the next one of its class."""
        points = self._points[order]
        if self._labels.dtype.kind != "f":
            classes = self._labels[order]
            means = pd.DataFrame(points).groupby(classes).transform("mean").to_numpy()
            points = (points - means)[np.argsort(classes, kind="stable")]
        lagged = np.sum(points[1:] * points[:-1], axis=0)
        return float(np.max(lagged / (np.sum(points**2, axis=0) + 1e-9)))

    def _is_interleaved(self, order: np.ndarray, same_block: np.ndarray) -> bool:
        """Whether the target's rows are from the same stretch of time, as after a random split."""
        ordered = self._rows[order]
        clocks = [at for at in range(ordered.shape[1]) if _is_sorted(ordered[:, at])]
        clocks = [at for at in clocks if len(np.unique(ordered[:, at])) > BLOCKS]
        if clocks:
            ends = np.sort(ordered[[0, -1]][:, clocks], axis=0)
            is_inside = (ends[0] < self._target[:, clocks]) & (self._target[:, clocks] < ends[1])
            return bool(is_inside.mean(axis=0).min() > 0.5) and not self._target_is_farther
        # Distances can tell only if a row's nearest neighbour is mostly from its own time.
        nearest = self._distances.argmin(axis=1)
        can_tell = same_block[np.arange(len(nearest)), nearest].mean() > 0.8
        return can_tell and not self._target_is_farther


def blocks(times: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's stretch of time. Each class is cut on its own, as a file may be sorted by them."""
    strata = np.zeros(len(labels)) if labels.dtype.kind == "f" else labels
    ranks = pd.Series(times).groupby(strata).rank(method="min", pct=True, na_option="bottom")
    return np.ceil(ranks.to_numpy() * BLOCKS).astype(int) - 1


def are_copies(rows: Rows, repeated: np.ndarray) -> bool:
    """Whether the rows with these numbers, which occur elsewhere too, can't have met by chance.

    Rows meet by chance where their values are common, and then many others nearly meet them too.
    """
    if len(rows.shape) != 2 or rows.shape[1] > _WIDEST_COARSE_ROW:
        return True
    some = split.dense(rows[split.sample(rows.shape[0], 4000)])
    is_coarse = np.array([len(np.unique(column)) <= 100 for column in some.T])
    log_chances, near_misses = [], []
    for row in split.dense(rows[repeated[split.sample(len(repeated), 50)]]):
        differs = some != row
        log_chances.append(np.log(np.maximum(1 - differs.mean(axis=0), 1 / len(some))).sum())
        counts = differs[~differs[:, ~is_coarse].any(axis=1)].sum(axis=1)
        near_misses.append(np.any((counts == 1) | (counts == 2)))  # a category is two features
    is_rare = np.median(log_chances) + np.log(rows.shape[0]) < np.log(0.02)
    return bool(is_rare and np.mean(near_misses) < 0.6)


def _stretches(count: int, most: int, length: int = 500) -> np.ndarray:
    if count <= most:
        return np.arange(count)
    starts = np.linspace(0, count - length, max(most // length, 1)).astype(int)
    return np.unique(starts[:, None] + np.arange(min(length, count)))


def _euclidean(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    squares = np.sum(points**2, axis=1)[:, None] + np.sum(others**2, axis=1)
    return np.sqrt(np.maximum(squares - 2 * points @ others.T, 0))


def _errors(labels: np.ndarray, guesses: np.ndarray) -> np.ndarray:
    if labels.dtype.kind == "f":
        return np.abs(labels - guesses)
    return (labels != guesses).astype(float)


def _is_sorted(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _combined(codes: np.ndarray, others: np.ndarray) -> np.ndarray:
    return pd.factorize(codes * (others.max() + 1) + others)[0]


def _with_kin(codes: np.ndarray) -> float:
    return float(np.mean(np.bincount(codes)[codes] > 1))


def _pairing_ratio(codes: np.ndarray, sources: int) -> float:
    """Pairs of source rows that agree, over pairs of a source row and a target row that do."""
    ours = np.bincount(codes[:sources], minlength=codes.max() + 1).astype(float)
    theirs = np.bincount(codes[sources:], minlength=len(ours))
    return float(ours @ (ours - 1) / (ours @ theirs + 1))
