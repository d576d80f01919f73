"""Measures of a representation, from the distances between its rows.

Distances are all that these need, so wide and sparse rows cost no more than narrow ones.
"""

from typing import Any

import numpy as np
from scipy import linalg, optimize
from sklearn.manifold import TSNE
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC


def distances(rows: Any) -> np.ndarray:
    """The Euclidean distance between each pair of dense or sparse rows."""
    return euclidean_distances(rows.astype(np.float64))


def proxy_a_distance(between: np.ndarray, sources: int) -> float:
    """2 (1 − 2ε), where ε is an SVM's held-out error at telling the domains apart.

    The first `sources` rows are the source's (Ben-David et al., 2010). The kernel is Gaussian,
    since matching the domains' means is enough to fool a linear one.
    """
    count = min(sources, len(between) - sources)  # so that guessing has ε = 1/2
    rows = np.r_[:count, sources : sources + count]
    squared = between[np.ix_(rows, rows)] ** 2
    if not squared.any():
        return 0.0
    kernel = np.exp(-squared / np.median(squared[squared > 0]))
    accuracy = cross_val_score(SVC(C=10, kernel="precomputed"), kernel, rows < sources).mean()
    return max(0.0, float(2 * (2 * accuracy - 1)))


def wasserstein(costs: np.ndarray) -> float:
    """W₁ between two samples of one size: the mean cost of their cheapest pairing."""
    return float(costs[optimize.linear_sum_assignment(costs)].mean())


def lipschitz(kernel: np.ndarray) -> float:
    """A Lipschitz constant of each probability in softmax(z @ kernel + bias).

    ∇pᵢ = pᵢ Σⱼ pⱼ (wᵢ − wⱼ), and pᵢ (1 − pᵢ) ≤ 1/4. With two classes it is attained.
    """
    return float(distances(kernel.T).max() / 4)


def tsne(between: np.ndarray) -> np.ndarray:
    """A place in the plane for each row (van der Maaten and Hinton, 2008)."""
    count = len(between)
    if not between.any():
        return np.zeros((count, 2))
    # From the principal components, a few hundred steps are enough.
    squared = between**2 - np.mean(between**2, axis=0, keepdims=True)
    gram = (squared.mean(axis=1, keepdims=True) - squared) / 2
    _, start = linalg.eigh(gram, subset_by_index=(count - 2, count - 1))
    return TSNE(
        perplexity=min(20, (count - 1) / 3),
        max_iter=350,
        angle=0.8,
        metric="precomputed",
        init=1e-4 * np.sqrt(count) * start,
        random_state=0,
    ).fit_transform(between / between.max())
