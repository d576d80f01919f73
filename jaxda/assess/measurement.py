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
#: Standard deviations before any label: of the likeliest class's log odds, and of each class's.
_OVERCONFIDENCE, _CLASS_BIAS = 1.0, 0.25
#: A mean of opinions is less sure than it has reason to be, by about this power.
_SHARPENING = 1.3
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
    truth, likeliest = np.eye(classes)[labels], _likeliest(cross_fitted)
    claims = _SHARPENING * logits_of(cross_fitted)
    precision = np.array([_OVERCONFIDENCE, *[_CLASS_BIAS] * classes]) ** -2.0

    def recalibrated(logits: np.ndarray, top: np.ndarray, theta: np.ndarray) -> np.ndarray:
        return special.softmax(logits + theta[0] * top + theta[1:], axis=1)

    def loss(theta: np.ndarray) -> tuple[float, np.ndarray]:
        found = recalibrated(claims, likeliest, theta)
        slopes = np.r_[np.sum((found - truth) * likeliest), np.sum(found - truth, axis=0)]
        fit = -np.sum(np.log(found[truth > 0]))
        return fit + precision @ theta**2 / 2, slopes + precision * theta

    mode = optimize.minimize(loss, np.zeros(classes + 1), jac=True, method="L-BFGS-B").x
    found = recalibrated(claims, likeliest, mode)
    # The curvature is the covariance of "the label is the likeliest" and of each class's indicator.
    means = np.c_[np.sum(found * likeliest, axis=1), found]
    moments = np.diag(means.sum(axis=0))
    moments[0, 1:] = moments[1:, 0] = np.sum(found * likeliest, axis=0)
    covariance = np.linalg.inv(moments - means.T @ means + np.diag(precision))
    logits, top = _SHARPENING * logits_of(others), _likeliest(others)
    for theta in random.multivariate_normal(mode, covariance, _DRAWS, method="cholesky"):
        bounds = recalibrated(logits, top, theta).cumsum(axis=1)[:, :-1]
        yield np.sum(bounds < random.random((len(others), 1)), axis=1)


def _likeliest(probabilities: np.ndarray) -> np.ndarray:
    return np.arange(probabilities.shape[1]) == probabilities.argmax(axis=1, keepdims=True)
