"""Kernel regressions on the anchors, each fitted to all the labels and without each fold's.

`kernel` has shape (labelled rows, anchors), and `kept` has the rows that are the anchors.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

_NOISE = 0.1  # the variance of a label about its probability


class Solution(NamedTuple):
    """(anchors, classes) coefficients: from all the labels, and from all but each fold's."""

    whole: np.ndarray
    without: list[np.ndarray]


def kernel_logistic(
    kernel: np.ndarray, kept: np.ndarray, offset: np.ndarray, truth: np.ndarray, folds: np.ndarray
) -> Solution:
    """What to add to the logits `offset`."""
    whitening = _nystrom(kernel[kept])
    features = kernel @ whitening

    def solve(rows: np.ndarray) -> np.ndarray:
        return whitening @ _logistic(features[rows], offset[rows], truth[rows])

    return Solution(solve(folds >= 0), [solve(folds != fold) for fold in np.unique(folds)])


def kernel_ridge(
    kernel: np.ndarray, kept: np.ndarray, wanted: np.ndarray, folds: np.ndarray
) -> Solution:
    whitening = _nystrom(kernel[kept])
    features = kernel @ whitening
    covariance = features.T @ features + _NOISE * np.eye(features.shape[1])
    products = features.T @ wanted

    def solve(left_out: np.ndarray) -> np.ndarray:
        own = features[left_out]
        rest = covariance - own.T @ own, products - own.T @ wanted[left_out]
        return whitening @ np.linalg.solve(*rest)

    return Solution(solve(folds < 0), [solve(folds == fold) for fold in np.unique(folds)])


def _nystrom(kernel: np.ndarray) -> np.ndarray:
    """Turns likenesses to the anchors into features whose products are the kernel."""
    values, vectors = np.linalg.eigh(kernel)
    kept = values > 1e-6 * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])


def _logistic(features: np.ndarray, offset: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The likeliest weights, under a standard normal prior."""
    from scipy import optimize

    shape = features.shape[1], truth.shape[1]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        found = special.log_softmax(offset + features @ flat.reshape(shape), axis=1)
        gradient = features.T @ (np.exp(found) - truth)
        return flat @ flat / 2 - np.sum(truth * found), flat + gradient.ravel()

    start = np.zeros(shape).ravel()
    solution = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100})
    return solution.x.reshape(shape)
