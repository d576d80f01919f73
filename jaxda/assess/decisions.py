"""Which class to give a row, when the likeliest is not the best by the user's metric."""

import dataclasses
from typing import NamedTuple, Self

import numpy as np

from jaxda.problem.outputs import Classes

_THRESHOLDS = np.geomspace(1 / 50, 50, 81)


class Aim(NamedTuple):
    """What the user wants of the labels. `costs`, of missing each class, outrank the metric."""

    classes: Classes
    metric: str
    costs: np.ndarray | None

    @classmethod
    def of(cls, classes: Classes, metric: str, costs: dict[str, float]) -> Self:
        """A class that `costs` doesn't name costs 1."""
        if not costs:
            return cls(classes, metric, None)
        return cls(classes, metric, np.nan_to_num(classes.by_number(costs, "method.costs"), nan=1))

    def output_for(self, on_target: np.ndarray) -> Classes:
        """The classes, with the rule that suits a model with these probabilities."""
        weights = decision_weights(self.metric, on_target) if self.costs is None else self.costs
        if weights is None:
            return self.classes
        return dataclasses.replace(self.classes, weights=tuple(weights.tolist()))


def decision_weights(metric: str, probabilities: np.ndarray) -> np.ndarray | None:
    """A row gets the class with the greatest weight × probability. None means the likeliest.

    The probabilities are the target's, calibrated, and stand in for its labels.
    """
    if metric == "accuracy":
        return None
    if metric == "f1":
        return _best_for_f1(probabilities)
    # That is best for balanced accuracy. The ranking metrics have no threshold of their own.
    return 1 / np.maximum(probabilities.mean(axis=0), 1 / len(probabilities))


def _best_for_f1(probabilities: np.ndarray) -> np.ndarray:
    """Tunes each class's weight in turn, for the expected F1: the rarer class's, or the mean."""
    expected = probabilities.sum(axis=0)
    counted = [int(expected.argmin())] if len(expected) == 2 else list(range(len(expected)))
    weights, rows = np.ones(len(expected)), np.arange(len(probabilities))

    def mean_f1(decided: np.ndarray) -> float:
        right = np.bincount(decided, probabilities[rows, decided], len(expected))
        given = np.bincount(decided, minlength=len(expected))
        return float(np.mean((2 * right / (given + expected + 1e-9))[counted]))

    for own in counted:
        weights[own] = 0
        weighted = probabilities * weights
        rival, to_beat = weighted.argmax(axis=1), weighted.max(axis=1)
        wins = _THRESHOLDS[:, None] * probabilities[:, own] > to_beat
        scores = np.array([mean_f1(np.where(won, own, rival)) for won in wins])
        # Of equally good weights, the one nearest to 1.
        weights[own] = _THRESHOLDS[np.argmax(scores - 1e-9 * np.abs(np.log(_THRESHOLDS)))]
    return weights
