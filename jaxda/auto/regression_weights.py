"""The weights of regressors in a mean, from their errors on the source and dissent on the target.

Cross-validation says nothing of how a model extrapolates, and the best on the source is often the
worst off it. But a model that goes astray there parts from the others, which needs no label to see.
"""

import numpy as np
from scipy import linalg, optimize

#: One error counts as at most so many times its model's mean.
_WILD = 3.0
#: The share of a model's squared error that is added as its own, so that like models share weight.
_RIDGE = 0.1
#: The squared error that is expected on the target, for each unit of new squared dissent.
_DISSENT = 2.0
#: That grows with this power of a model's error over the others'. If one fits the source far
#: better than they do, as a line fits a linear law, it is they who have gone astray.
_SHARPNESS = 4.0


def weights(held_out: np.ndarray, truth: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Those with the least expected error on the target. None is negative, and they sum to 1.

    Args:
        held_out: (rows, models) predictions for source rows that the models never saw.
        truth: (rows,) the labels of those.
        target: (rows, models) predictions for the target.
    """
    errors = held_out.astype(float) - truth[:, None]
    sizes = np.abs(errors).mean(axis=0) + 1e-6
    relative_sizes = sizes / np.exp(np.log(sizes).mean())
    new_dissent = np.maximum(_dissent(target) ** 2 - _dissent(held_out) ** 2, 0)
    own = _RIDGE * sizes**2 + _DISSENT * relative_sizes**_SHARPNESS * new_dissent
    shared = _cosines(np.clip(errors / sizes, -_WILD, _WILD)) * np.outer(sizes, sizes)
    return _least_variance(shared + np.diag(own))


def _dissent(predictions: np.ndarray) -> np.ndarray:
    """Each model's mean distance from the median of them all."""
    return np.abs(predictions - np.median(predictions, axis=1, keepdims=True)).mean(axis=0)


def _cosines(columns: np.ndarray) -> np.ndarray:
    units = columns / (np.linalg.norm(columns, axis=0) + 1e-12)
    return units.T @ units


def _least_variance(products: np.ndarray) -> np.ndarray:
    """The w on the simplex with the least wᵀPw, which is parallel to argmin wᵀPw − 2Σw, w ≥ 0."""
    scales = np.sqrt(np.diag(products))
    root = linalg.cholesky(products / np.outer(scales, scales))
    found, _ = optimize.nnls(root, linalg.solve_triangular(root, scales.min() / scales, trans="T"))
    return found / scales / np.sum(found / scales)
