"""How the rows of the two domains lie, whatever any model makes of them."""

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse

from jaxda.data import scaling
from jaxda.data.split import dense, stacked
from jaxda.problem.classes import class_priors

_NEIGHBOURS = 4
_FEW_DIMENSIONS = 32
_STRIP_ROWS = 128


class Geometry(NamedTuple):
    """Distances between domains are squared MMDs.

    Attributes:
        neighbours: (rows, 4) each target row's nearest others.
        source_consistency: `consistency` of the source's own labels.
        mixture: the class priors with which the source would look most like the target.
        distance, residual: the source's from the target, as it is and with those shares.
        noise: the standard deviation of such a distance between two samples of one domain.
        displaced: standardising each domain brings the target much nearer to the source.
        rescaled: the distance once each domain is on its own quantiles, in units of its noise.
    """

    neighbours: np.ndarray
    source_consistency: float
    mixture: np.ndarray
    distance: float
    residual: float
    noise: float
    rescaled: float
    displaced: bool = False

    def differ(self, tolerance: float) -> float:
        """How sure it is, from 0 to 1, that the domains differ."""
        return significance(self.distance / self.noise, tolerance)

    def moved(self, tolerance: float) -> float:
        """How sure it is that more has changed than the class priors."""
        return significance(self.residual / self.noise, tolerance)

    def only_rescaled(self, tolerance: float) -> float:
        """How sure it is that nothing has changed but each column's own scale."""
        return 1 - significance(self.rescaled, tolerance)


def measure(
    source: Any,
    labels: np.ndarray,
    target: Any,
    classes: int,
    rescales: bool,
    *,
    groups: np.ndarray | None = None,
) -> Geometry:
    """The rows must be in a space where distance means something.

    `rescales` says that their columns are measurements, whose units might have changed.
    `groups` are the source's, if its rows depend on each other. The target's are taken to as well.
    """
    design_effect = _design_effect(source, groups)
    mixture, distance, residual, noise = _match_means(
        source, labels, target, classes, design_effect
    )
    rescaled = distance / noise
    if rescales:
        columns = scaling.ordered_columns(source)
        ranked = [
            scaling.apply_quantiles(x, scaling.fit_quantiles(x, columns)) for x in (source, target)
        ]
        _, left, _, own_noise = _match_means(ranked[0], labels, ranked[1], classes, design_effect)
        rescaled = left / own_noise
    return Geometry(
        neighbours=_nearest_neighbours(target),
        source_consistency=consistency(labels, _nearest_neighbours(source)),
        mixture=mixture,
        distance=distance,
        residual=residual,
        noise=noise,
        rescaled=rescaled,
    )


def differ(
    source: Any, target: Any, tolerance: float, *, groups: np.ndarray | None = None
) -> float:
    """`Geometry.differ`, for rows that have no classes."""
    labels = np.zeros(source.shape[0], int)
    _, distance, _, noise = _match_means(source, labels, target, 1, _design_effect(source, groups))
    return significance(distance / noise, tolerance)


def consistency(labels: np.ndarray, neighbours: np.ndarray) -> float:
    """How often neighbouring rows have one label, beyond chance (Cohen's κ).

    A boundary that cuts through clusters scores low, and so does a collapse onto one class.
    """
    chance = np.sum(class_priors(labels, 0) ** 2)
    observed = np.mean(labels[neighbours] == labels[:, None])
    return float((observed - chance) / (1 - chance)) if chance < 1 else 0.0


def remoteness(source: np.ndarray, target: np.ndarray) -> float:
    """How far target rows are from their nearest source row, where source rows' distance is 1."""
    from sklearn.neighbors import NearestNeighbors

    distinct = np.unique(source, axis=0)
    if len(distinct) < 2:
        return 1.0
    search = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(distinct)
    within, across = (np.median(search.kneighbors(rows)[0]) for rows in (None, target))
    return float(max(across / max(within, 1e-12), 1))


def significance(size: float, tolerance: float) -> float:
    """It rises steeply from 0 to 1, and is a half where the size is the tolerance."""
    excess = (max(size, 0) / tolerance) ** 4
    return float(excess / (1 + excess))


def _nearest_neighbours(rows: Any) -> np.ndarray:
    from sklearn.neighbors import NearestNeighbors

    # In many dimensions a few short rows are close to all the others, so angles do better.
    metric = "euclidean" if rows.shape[1] < _FEW_DIMENSIONS else "cosine"
    centred = rows - rows.mean(axis=0) if isinstance(rows, np.ndarray) else rows
    count = min(_NEIGHBOURS, rows.shape[0] - 1)
    search = NearestNeighbors(n_neighbors=count, metric=metric, algorithm="brute")
    return search.fit(centred).kneighbors(return_distance=False)


def _match_means(
    source: Any, labels: np.ndarray, target: Any, classes: int, design_effect: float
) -> tuple[np.ndarray, float, float, float]:
    """The mixture of the classes' kernel means that is nearest the target's (Iyer et al., 2014).

    If the class priors are all that changed, no distance is left over.
    """
    groups = np.r_[labels, np.full(target.shape[0], classes)]
    sizes = np.bincount(groups)
    averaging = _averaging(groups)
    by_group, mean_square = _kernel_means(stacked([source, target]), averaging)
    products = averaging @ by_group
    # Products of each class's mean less the target's, whose mixture is then nearest to zero.
    offsets = np.c_[np.eye(classes), -np.ones(classes)]
    values, vectors = np.linalg.eigh(offsets @ products @ offsets.T)
    root = np.sqrt(np.maximum(values, 0) / max(values[-1], 1e-12))[:, None] * vectors.T
    mixture, _ = optimize.nnls(np.r_[root, np.ones((1, classes))], np.eye(classes + 1)[-1])
    mixture /= mixture.sum()

    # A row's likeness to itself would make every distance too long.
    unbiased = products - np.diag((1 - np.diagonal(products)) / np.maximum(sizes - 1, 1))
    gaps = np.c_[[class_priors(labels, classes), mixture], [-1, -1]]
    distance, residual = np.sum(gaps @ unbiased * gaps, axis=1)
    means = by_group @ sizes / len(groups)
    spread = mean_square - 2 * np.mean(means**2) + means.mean() ** 2
    by_size = 1 / len(labels) + 1 / target.shape[0]
    noise = np.sqrt(2 * max(spread, 1e-12)) * by_size * design_effect
    # So would its likeness to the rest of its group.
    excess = (design_effect - 1) * (1 - means.mean()) * by_size
    return mixture, float(distance - excess), float(residual - excess), float(noise)


def _design_effect(rows: Any, groups: np.ndarray | None) -> float:
    """How many times the variance of the rows' kernel mean is that of independent rows'."""
    if groups is None:
        return 1.0
    _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    averaging = _averaging(numbers)
    products = averaging @ _kernel_means(rows, averaging)[0]
    shares = sizes / len(numbers)
    overall = shares @ products @ shares
    deviations = np.diagonal(products) - 2 * products @ shares + overall
    variance = shares**2 @ deviations / max(1 - shares @ shares, 1e-12)
    return float(max(variance * len(numbers) / max(1 - overall, 1e-12), 1))


def _averaging(groups: np.ndarray) -> Any:
    """The matrix that takes each group's mean."""
    return sparse.csr_array((1 / np.bincount(groups)[groups], (groups, np.arange(len(groups)))))


def _kernel_means(rows: Any, averaging: Any) -> tuple[np.ndarray, float]:
    """Under a Gaussian kernel, each row's mean likeness to each group, and the mean square."""
    # Once they are centred, single precision loses nothing that matters, and is thrice as fast.
    rows = (rows - rows.mean(axis=0) if isinstance(rows, np.ndarray) else rows).astype(np.float32)
    averaging = averaging.astype(np.float32)
    count = rows.shape[0]
    norms = (rows * rows).sum(axis=1)
    some = _squared_distances(rows, norms, slice(None, None, 7))
    apart = some[some > 1e-5 * some.mean()]  # copies differ by rounding
    bandwidth = float(np.median(apart)) if apart.size else 1.0
    means, squares = [], 0.0
    for start in range(0, count, _STRIP_ROWS):  # a strip stays in the cache
        kernel = _squared_distances(rows, norms, slice(start, start + _STRIP_ROWS))
        np.exp(np.multiply(kernel, -1 / bandwidth, out=kernel), out=kernel)
        means.append((averaging @ kernel).T)
        squares += float(np.vdot(kernel, kernel))
    return np.concatenate(means, dtype=float), squares / count**2


def _squared_distances(rows: Any, norms: np.ndarray, chosen: slice) -> np.ndarray:
    """From every row to the chosen ones."""
    squared = dense(rows @ (-2 * rows[chosen].T))
    squared += norms[:, None]
    squared += norms[chosen]
    np.fill_diagonal(squared[chosen], 0)
    return np.maximum(squared, 0, out=squared)
