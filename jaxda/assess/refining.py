"""Fits a `Refinement`, and predicts each labelled row without its own label."""

import numpy as np
from scipy import optimize, special

from jaxda.assess import stacking
from jaxda.problem.refinement import (
    OWN_OPINIONS,
    Anchors,
    Layer,
    Refinement,
    Sight,
    opinions,
    starting_points,
    widened,
)

_FOLDS = 10
_ANCHORS, _KERNEL_VALUES = 1000, 20_000_000
_NOISE = 0.1  # the variance of a label about its probability
#: How fast labels move the weights from where they start, and the members' share there.
_BOLDNESS, _MEMBERS = 1.5, 0.1
_TRUSTED = 40  # labels
_STAND_INS = 2  # for each row of a lopsided sample


def fit(
    labelled: Sight, labels: np.ndarray, target: Sight, classes: int, layer: Layer, lopsided: bool
) -> tuple[Refinement, np.ndarray]:
    """The refinement, and the labelled rows' cross-fitted probabilities.

    Args:
        classes: it counts those that the frozen model lacks too.
        lopsided: the rows speak for a part of the target alone. Other rows then join them, under
            the frozen model's own probabilities, so that it is kept where they say nothing.
    """
    labelled, target = labelled.in_float64(), target.in_float64()
    truth, random, count = np.eye(classes)[labels], np.random.default_rng(0), len(labels)
    if lopsided:
        others = target.take(random.permutation(len(target.place))[: _STAND_INS * count])
        labelled = Sight(*map(np.concatenate, zip(labelled, others, strict=True)))
        truth = np.r_[truth, widened(others.blended, classes)]
        labels = np.r_[labels, np.full(len(others.place), classes)]
    # Each class is dealt out evenly.
    folds = np.argsort(np.lexsort((random.random(len(labels)), labels))) % _FOLDS
    most = min(_ANCHORS, max(_KERNEL_VALUES // len(labels), 100))
    kept = np.sort(random.permutation(len(labels))[:most])

    anchors = Anchors.of(labelled.take(kept), target)
    kernels, starts = anchors.kernels(labelled), starting_points(labelled.blended, classes)
    coefficients, corrections = zip(
        _kernel_logistic(kernels[0], kept, starts[0], truth, folds),
        _kernel_logistic(kernels[1], kept, starts[1], truth, folds),
        _kernel_ridge(kernels[2], kept, truth - starts[2]),
        strict=True,
    )

    unseen = opinions(labelled, corrections)
    products = stacking.error_products(unseen, truth)
    cross_fitted = np.empty_like(truth)
    for fold in np.unique(folds):
        weights = _stack(products[folds != fold].sum(axis=0), count)
        cross_fitted[folds == fold] = weights @ unseen[folds == fold]
    arrays = (np.array(x, np.float32) for x in (coefficients, _stack(products.sum(axis=0), count)))
    return Refinement(layer, anchors, *arrays), cross_fitted[:count]


def _whitening(kernel: np.ndarray) -> np.ndarray:
    """Turns likenesses to the anchors into features whose products are the kernel (Nyström)."""
    values, vectors = np.linalg.eigh(kernel)
    kept = values > 1e-6 * values[-1]
    return vectors[:, kept] / np.sqrt(values[kept])


def _kernel_logistic(
    kernel: np.ndarray, kept: np.ndarray, offset: np.ndarray, truth: np.ndarray, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each anchor's coefficients, and what the other folds would add to each row's logits."""
    whitening = _whitening(kernel[kept])
    features, unseen = kernel @ whitening, np.empty_like(truth)
    for fold in np.unique(folds):
        rest = folds != fold
        unseen[~rest] = features[~rest] @ _logistic(features[rest], offset[rest], truth[rest])
    return whitening @ _logistic(features, offset, truth), unseen


def _logistic(features: np.ndarray, offset: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The likeliest weights, under a standard normal prior."""
    shape = features.shape[1], truth.shape[1]

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        found = special.log_softmax(offset + features @ flat.reshape(shape), axis=1)
        gradient = features.T @ (np.exp(found) - truth)
        return flat @ flat / 2 - np.sum(truth * found), flat + gradient.ravel()

    start, options = np.zeros(shape).ravel(), {"maxiter": 100}
    solution = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    return solution.x.reshape(shape)


def _kernel_ridge(
    kernel: np.ndarray, kept: np.ndarray, wanted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each anchor's coefficients, and each row's prediction from all the others."""
    whitening = _whitening(kernel[kept])
    features = kernel @ whitening
    covariance = features.T @ features + _NOISE * np.eye(features.shape[1])
    solver = np.linalg.solve(covariance, features.T)
    weights, leverage = solver @ wanted, np.sum(features * solver.T, axis=1, keepdims=True)
    return whitening @ weights, wanted - (wanted - features @ weights) / (1 - leverage)


def _stack(products: np.ndarray, labels: int) -> np.ndarray:
    """A handful of labels can favour anything by chance, so they must first outweigh the model."""
    members, trust = len(products) - OWN_OPINIONS, min(labels / _TRUSTED, 1)
    corrections = [(1 - _MEMBERS) / OWN_OPINIONS * trust**2] * (OWN_OPINIONS - 1)
    prior = [1 - _MEMBERS - sum(corrections), *corrections, *[_MEMBERS / members] * members]
    return stacking.stack(trust * _BOLDNESS * products, np.array(prior))
