"""A linear probe between the domains, for label shift."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse, special

from jaxda.data.split import dense
from jaxda.problem.classes import class_priors

_RIDGE = 3.0

#: From one domain's centred labels to leave-one-out scores on it, and to scores on the other.
Smoother = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Probe:
    """Ridge regression on one domain's labels, read out on the other's rows.

    It is independent of the candidates' networks.
    """

    def __init__(self, source: Any, labels: np.ndarray, target: Any, num_classes: int) -> None:
        self.labels, self.num_classes = labels, num_classes
        self.prior = class_priors(labels, num_classes)
        source, target = (x.astype(np.float64) for x in (source, target))
        self._to_target, self._to_source = _smoother(source, target), _smoother(target, source)

    def shift(self) -> np.ndarray:
        """An estimate of the target's class priors less the source's, which errs towards zero.

        A source classifier's predicted shares mix label shift with the classifier's own bias. So
        the target is also labelled as if there were no shift, and a classifier is trained on that:
        a real shift makes it err the opposite way on the source, and a mere bias doesn't.
        """
        scores = self._read_out(self._to_target, self.labels)
        forward = class_priors(scores.argmax(axis=1), self.num_classes)
        as_if_unshifted = (scores + matching_bias(scores, self.prior)).argmax(axis=1)
        reverse = self._read_out(self._to_source, as_if_unshifted).argmax(axis=1)
        return (forward - class_priors(reverse, self.num_classes)) / 2

    def _read_out(self, smoother: Smoother, labels: np.ndarray) -> np.ndarray:
        """Scores on the other domain, biased so that on its own the probe gets the shares right."""
        prior = class_priors(labels, self.num_classes)
        within, across = smoother(np.eye(self.num_classes)[labels] - prior)
        return across + matching_bias(within, prior)


def matching_bias(scores: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """A bias for each class that brings the predicted shares close to `wanted` (Sinkhorn)."""
    temperature = 0.1 * (scores - scores.mean(axis=0)).std() + 1e-9
    bias = -scores.mean(axis=0)
    for _ in range(60):
        predicted = special.softmax((scores + bias) / temperature, axis=1).mean(axis=0)
        bias += temperature * (np.log(wanted + 1e-6) - np.log(predicted + 1e-6))
    return np.where(wanted > 0, bias, -1e6)


def _smoother(own: Any, other: Any) -> Smoother:
    """The same regression either way, by the smaller of the two systems."""
    is_narrow = not sparse.issparse(own) and own.shape[1] < own.shape[0]
    return _by_features(own, dense(other)) if is_narrow else _by_rows(own, other)


def _by_features(own: np.ndarray, other: np.ndarray) -> Smoother:
    own, other = (rows - own.mean(axis=0) for rows in (own, other))
    scatter = own.T @ own
    ridge = _RIDGE * max(np.trace(scatter) / len(own), 1e-12)
    solver = linalg.solve(scatter + ridge * np.eye(len(scatter)), own.T, assume_a="pos")
    leverage = np.sum(own * solver.T, axis=1, keepdims=True)

    def scores(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = solver @ labels
        return (own @ weights - leverage * labels) / (1 - leverage), other @ weights

    return scores


def _by_rows(own: Any, other: Any) -> Smoother:
    within, across = (dense(rows @ own.T) for rows in (own, other))
    means = within.mean(axis=0)
    within, across = (
        k - k.mean(axis=1, keepdims=True) - means + means.mean() for k in (within, across)
    )
    ridge = _RIDGE * max(np.trace(within) / len(within), 1e-12)
    inverse = linalg.inv(within + ridge * np.eye(len(within)))

    def scores(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights = inverse @ labels
        return labels - weights / np.diagonal(inverse)[:, None], across @ weights

    return scores
