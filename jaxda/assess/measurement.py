"""A refined model's score on the rows that nobody labelled, from those that somebody did.

The labels show how far its cross-fitted probabilities can be believed. Labels for the other rows
are then drawn many times, and scored. Since that goes by each row's probabilities, it does not
matter that unsure rows were likelier to be labelled.
"""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, special

from jaxda.assess.estimate import Estimate
from jaxda.problem.calibration import logits_of
from jaxda.problem.outputs import Classes

_DRAWS, _DRAWN_VALUES = 400, 20_000
#: Before any label, the means and deviations of what is added to the likeliest class's logit, and
#: of the logits' factor. A mean of opinions tends to be less sure than it has reason to be.
_PRIOR, _DOUBT = (0.0, 1.3), (0.8, 0.35)
_CLASS_BIAS = 0.25
#: For what this leaves out: cross-fitting scores models that are not quite the delivered one.
_WIDENING, _MARGIN = 1.1, 0.01


def measure(
    cross_fitted: np.ndarray, labels: np.ndarray, others: np.ndarray, output: Classes, metric: str
) -> dict[str, Estimate]:
    """The accuracy and the metric, for rows whose probabilities are `others`."""
    random = np.random.default_rng(0)
    others = random.permutation(others)[: max(_DRAWN_VALUES // len(output), 500)]
    drawn = [*_possible_labels(cross_fitted, labels, others, random)]
    scores = {"accuracy": np.mean(output.decide(others) == np.array(drawn), axis=1).tolist()}
    if metric != "accuracy":
        scores[metric] = [output.metric(metric, others, truth) for truth in drawn[: _DRAWS // 4]]
    defined = {name: [x for x in found if x is not None] for name, found in scores.items()}
    return {name: _interval(found) for name, found in defined.items() if found}


def _interval(scores: list[float]) -> Estimate:
    low, value, high = np.quantile(scores, [0.05, 0.5, 0.95]).tolist()
    low, high = (value + _WIDENING * (x - value) for x in (low, high))
    return Estimate(value, max(low - _MARGIN, 0.0), min(high + _MARGIN, 1.0))


def _possible_labels(
    cross_fitted: np.ndarray, labels: np.ndarray, others: np.ndarray, random: np.random.Generator
) -> Iterator[np.ndarray]:
    """Each is drawn under its own recalibration, from Laplace's approximation of the posterior."""
    classes = others.shape[1]
    truth, terms = np.eye(classes)[labels], _terms(cross_fitted)
    prior, precision = np.r_[_PRIOR, [0] * classes], np.r_[_DOUBT, [_CLASS_BIAS] * classes] ** -2.0

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        found, pull = _recalibrated(terms, theta), precision * (theta - prior)
        slopes = np.r_[np.einsum("ic,ict->t", found - truth, terms), np.sum(found - truth, axis=0)]
        return pull @ (theta - prior) / 2 - np.sum(np.log(found[truth > 0] + 1e-300)), slopes + pull

    mode = optimize.minimize(loss, prior, jac=True, method="L-BFGS-B").x
    covariance = np.linalg.inv(_curvature(terms, _recalibrated(terms, mode)) + np.diag(precision))
    other_terms = _terms(others)
    for theta in random.multivariate_normal(mode, covariance, _DRAWS, method="cholesky"):
        bounds = _recalibrated(other_terms, theta).cumsum(axis=1)[:, :-1]
        yield np.sum(bounds < random.random((len(others), 1)), axis=1)


def _terms(probabilities: np.ndarray) -> np.ndarray:
    """(rows, classes, 2): whether the class is the likeliest, and its logit."""
    likeliest = np.arange(probabilities.shape[1]) == probabilities.argmax(axis=1, keepdims=True)
    return np.stack([likeliest, logits_of(probabilities)], axis=2).astype(float)


def _recalibrated(terms: np.ndarray, theta: np.ndarray) -> np.ndarray:
    return special.softmax(terms @ theta[:2] + theta[2:], axis=1)


def _curvature(terms: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """The summed covariance of the label's terms and of each class's indicator."""
    weighted = probabilities[:, :, None] * terms
    means, mixed = np.c_[weighted.sum(axis=1), probabilities], weighted.sum(axis=0)
    own = np.einsum("ics,ict->st", weighted, terms)
    moments = np.block([[own, mixed.T], [mixed, np.diag(probabilities.sum(axis=0))]])
    return moments - means.T @ means
