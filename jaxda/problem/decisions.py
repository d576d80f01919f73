"""Which class to give a row, when the likeliest is not the best by the user's metric."""

import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from jaxda.problem.classes import Classes
from jaxda.problem.output import Output

_THRESHOLDS = np.geomspace(1 / 50, 50, 81)


class Aim(NamedTuple):
    """What the user wants of the labels. `costs`, of missing each class, outrank the metric."""

    metric: str
    costs: Mapping[str, float]

    @classmethod
    def from_method(cls, method: Mapping[str, Any], output: Output) -> Self:
        """From a config's `[method]` table. Only `auto`'s has these keys."""
        metric = method.get("metric", "accuracy")
        return cls(output.main if metric == "accuracy" else metric, method.get("costs", {}))

    def costs_of(self, classes: Classes) -> np.ndarray:
        """A class that `costs` doesn't name costs 1."""
        return np.nan_to_num(classes.by_number(self.costs, "method.costs"), nan=1)

    def with_decisions(self, classes: Classes, on_target: np.ndarray) -> Classes:
        """The classes, with the rule that suits a model with these probabilities."""
        weights = self.costs_of(classes) if self.costs else decision_weights(self.metric, on_target)
        if weights is None:
            return classes
        return dataclasses.replace(classes, weights=tuple(weights.tolist()))

    def score(self, output: Output, outputs: np.ndarray, truth: np.ndarray) -> float | None:
        """The metric. Under costs, accuracy weighs each row by its class's."""
        if not (self.costs and self.metric == "accuracy"):
            return output.metric(self.metric, outputs, truth)
        assert isinstance(output, Classes)
        right = output.decide(outputs) == truth
        return float(np.average(right, weights=self.costs_of(output)[truth]))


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
    weights = np.ones(len(expected))
    rows = np.arange(len(probabilities))

    def mean_f1(decided: np.ndarray) -> float:
        right = np.bincount(decided, probabilities[rows, decided], len(expected))
        given = np.bincount(decided, minlength=len(expected))
        return float(np.mean((2 * right / (given + expected + 1e-9))[counted]))

    for own in counted:
        weights[own] = 0
        weighted = probabilities * weights
        rival = weighted.argmax(axis=1)
        wins = _THRESHOLDS[:, None] * probabilities[:, own] > weighted.max(axis=1)
        scores = np.array([mean_f1(np.where(won, own, rival)) for won in wins])
        # Of equally good weights, the one nearest to 1.
        weights[own] = _THRESHOLDS[np.argmax(scores - 1e-9 * np.abs(np.log(_THRESHOLDS)))]
    return weights
