"""How far a classifier's probabilities can be believed, and the scores that follow from that.

Labels are drawn many times, each time under another plausible recalibration, and scored. Since that
goes by each row's probabilities, it does not matter which rows were likelier to be labelled.
"""

import itertools
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from jaxda.ensemble.blend import logits_of
from jaxda.problem.classes import Classes
from jaxda.result import Estimate, Gaussian

_DRAWS = 400
_DRAWN_VALUES = 20_000


class Recalibration(NamedTuple):
    """A Gaussian over θ, where the true probabilities are softmax(θ₀ [likeliest] + θ₁ log p + θ₂₊).

    So θ₀ favours each row's likeliest class, θ₁ sharpens or flattens, and the rest are the classes'
    biases. Probabilities that are right as they are have θ = (0, 1, 0, …).
    """

    mean: np.ndarray
    covariance: np.ndarray

    @classmethod
    def independent(
        cls,
        classes: int,
        *,
        likeliest: tuple[float, float],
        slope: tuple[float, float],
        bias: tuple[float | np.ndarray, float],
    ) -> Self:
        """From each term's mean and standard deviation."""
        mean = np.r_[likeliest[0], slope[0], np.broadcast_to(bias[0], classes)]
        deviations = np.r_[likeliest[1], slope[1], np.full(classes, bias[1])]
        return cls(mean, np.diag(deviations**2))

    @classmethod
    def from_figures(cls, figures: Gaussian) -> Self:
        return cls(*map(np.array, figures))

    def figures(self) -> Gaussian:
        return Gaussian(self.mean.tolist(), self.covariance.tolist())

    def updated(self, probabilities: np.ndarray, truth: np.ndarray) -> Self:
        """Laplace's approximation of the posterior, given rows that the model never saw."""
        from scipy import optimize

        one_hot = np.eye(probabilities.shape[1])[truth]
        terms = _terms(probabilities)
        precision = np.linalg.inv(self.covariance)

        def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
            found = _recalibrated(terms, theta)
            pull = precision @ (theta - self.mean)
            errors = found - one_hot
            slopes = np.r_[np.einsum("ic,ict->t", errors, terms), errors.sum(axis=0)]
            log_likelihood = np.sum(np.log(found[one_hot > 0] + 1e-300))
            return pull @ (theta - self.mean) / 2 - log_likelihood, slopes + pull

        mode = optimize.minimize(loss, self.mean, jac=True, method="L-BFGS-B").x
        curvature = _curvature(terms, _recalibrated(terms, mode))
        return type(self)(mode, np.linalg.inv(curvature + precision))

    def expected(self, probabilities: np.ndarray) -> np.ndarray:
        """The probabilities under the mean θ."""
        return _recalibrated(_terms(probabilities), self.mean)

    def draw_labels(self, probabilities: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """(draws, rows) class numbers."""
        thetas = random.multivariate_normal(*self, _DRAWS, method="cholesky").astype(np.float32)
        # (classes, draws, rows), since NumPy is slow along a short last axis.
        logits = thetas[:, :2] @ _terms(probabilities).transpose(1, 2, 0).astype(np.float32)
        logits += thetas[:, 2:].T[:, :, None]
        first, *others = np.exp(logits - logits.max(axis=0))
        bounds = [*itertools.accumulate(others, initial=first)]
        points = bounds.pop() * random.random(first.shape, np.float32)
        return np.sum([bound < points for bound in bounds], axis=0)

    def estimates(
        self, probabilities: np.ndarray, output: Classes, metrics: Iterable[str]
    ) -> dict[str, Estimate]:
        """The median and the 90% range of each metric that these rows define."""
        random = np.random.default_rng(0)
        sample = random.permutation(probabilities)[: max(_DRAWN_VALUES // len(output), 500)]
        drawn = self.draw_labels(sample, random)
        found = {}
        for name in dict.fromkeys(metrics):
            scores = output.metric_of_each(name, sample, drawn)
            if np.isfinite(scores).mean() > 0.5:
                value, low, high = np.nanquantile(scores, [0.5, 0.05, 0.95]).tolist()
                found[name] = Estimate(value, low, high)
        return found


def _terms(probabilities: np.ndarray) -> np.ndarray:
    """(rows, classes, 2): whether the class is the likeliest, and its logit."""
    likeliest = np.arange(probabilities.shape[1]) == probabilities.argmax(axis=1, keepdims=True)
    return np.stack([likeliest, logits_of(probabilities)], axis=2).astype(float)


def _recalibrated(terms: np.ndarray, theta: np.ndarray) -> np.ndarray:
    return special.softmax(terms @ theta[:2] + theta[2:], axis=1)


def _curvature(terms: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """The summed covariance of the label's terms and of each class's indicator."""
    weighted = probabilities[:, :, None] * terms
    means = np.c_[weighted.sum(axis=1), probabilities]
    mixed = weighted.sum(axis=0)
    own = np.einsum("ics,ict->st", weighted, terms)
    moments = np.block([[own, mixed.T], [mixed, np.diag(probabilities.sum(axis=0))]])
    return moments - means.T @ means
