"""The target as a cluster for each class, with the labelled rows held fixed.

It is linear discriminant analysis by expectation-maximisation. Fifty labels can't give a
covariance, and the unlabelled rows can.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from jaxda.problem.classes import softmax

_ROUNDS = 4
_SHRINKAGE = 0.05
_TEMPERATURE = 2.0
#: What all the labelled rows weigh, beside all the others.
_LABELS_WEIGHT = 0.5
#: The power of the first guess that stays in the result, so that no cluster drifts from its class.
_GUESS = 0.5


class Mixture(NamedTuple):
    """An affine correction of the logits of a first guess."""

    weights: np.ndarray
    bias: np.ndarray

    @classmethod
    def fit(
        cls, target: np.ndarray, guess: np.ndarray, labelled: np.ndarray, truth: np.ndarray
    ) -> Self:
        """`guess` has the target's probabilities, whose means are kept, and `truth` is one-hot."""
        points = np.r_[target, labelled]
        known = truth * max(_LABELS_WEIGHT * len(target) / max(len(truth), 1), 1)
        priors = guess.mean(axis=0)
        found = guess
        for _ in range(_ROUNDS):
            sharpened = found**2 / np.sum(found**2, axis=1, keepdims=True)
            mixture = cls(*_discriminants(points, np.r_[sharpened, known]))
            found = mixture(target, guess)
            for _ in range(2):  # Sinkhorn's steps, towards the priors
                ratios = (priors + 1e-6) / (found.mean(axis=0) + 1e-6)
                mixture = mixture._replace(bias=mixture.bias + np.log(ratios))
                found = found * ratios / (found @ ratios)[:, None]
        return mixture

    def __call__(self, points: Any, guess: Any) -> Any:
        """For NumPy or JAX arrays."""
        logits = guess.__array_namespace__().log(guess + 0.01 / guess.shape[1])
        return softmax(points @ self.weights + self.bias[None] + _GUESS * logits)


def _discriminants(points: np.ndarray, members: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights and the bias, from what each row weighs in each class."""
    sizes = members.sum(axis=0) + 1e-3
    means = members.T @ points / sizes[:, None]
    scatter = (points.T * members.sum(axis=1)) @ points - (means.T * sizes) @ means
    covariance = scatter / sizes.sum()
    sphere = (np.mean(np.diag(covariance)) + 1e-6) * np.eye(len(covariance))
    weights = np.linalg.solve((1 - _SHRINKAGE) * covariance + _SHRINKAGE * sphere, means.T)
    bias = -np.sum(means.T * weights, axis=0) / 2
    return weights / _TEMPERATURE, bias / _TEMPERATURE + np.log(sizes)
