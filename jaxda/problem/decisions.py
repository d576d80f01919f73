"""What a classifier is for: the class that matters, how models are compared, and each row's label.

The likeliest class is best for accuracy alone, and a rare class is seldom the likeliest.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from jaxda.data import split
from jaxda.errors import InputError
from jaxda.problem import metrics
from jaxda.problem.classes import Classes
from jaxda.problem.output import Outcome, Output
from jaxda.problem.problem import Problem
from jaxda.result import Decision

#: A class is rare with less than this much of an equal share. A few rows are more likely a slip.
_RARE = 0.3
_FEWEST_ROWS = 5
#: Of two classes, one with this share or more is not plainly the one that a threshold is meant for.
_COMMON = 0.4
_OF_A_CLASS = ("auroc", "recall", "precision")
_WEIGHTS = np.geomspace(1 / 50, 2500, 121)
_TUNED_ROWS = 50_000
#: A score that equals the threshold reaches it, whatever float32 has done to it.
_ROUNDING = 1e-5


class Aim(NamedTuple):
    """What the user wants of the labels.

    Attributes:
        metric: what models are compared by.
        rule: what the labels are chosen for: a metric, "rare_class", or the user's "threshold".
            Under "class_weight", training has seen to a rare class.
        costs: of missing each class.
        threshold: a probability, which may be under its class's name.
    """

    metric: str
    rule: str
    costs: Mapping[str, float]
    threshold: float | Mapping[str, float] | None = None

    @classmethod
    def from_method(cls, method: Mapping[str, Any], output: Output) -> Self:
        """From a config's `[method]` table. A threshold outranks costs, and costs the metric."""
        asked = method.get("metric", "auto")
        costs = method.get("costs", {})
        threshold = method.get("threshold")
        if not isinstance(output, Classes):
            if asked not in ("auto", "accuracy") or costs or threshold:
                raise InputError("method.metric, method.costs and method.threshold are for classes")
            return cls(output.main, output.main, {})

        metric = rule = asked
        if asked == "auto":
            metric = "auroc" if output.rare or threshold else "accuracy"
            rule = "rare_class" if output.rare else "accuracy"
        if costs:
            metric = "cost" if asked in ("auto", "accuracy") else asked
            rule = "cost"
        return cls(metric, "threshold" if threshold else rule, costs, threshold)

    @property
    def leading(self) -> tuple[str, ...]:
        """The metrics to tell first."""
        if self.rule in ("accuracy", "mae"):
            return (self.metric,)
        cost = ("cost",) if self.costs else ()
        return tuple(dict.fromkeys((self.metric, *cost, *_OF_A_CLASS)))

    def costs_of(self, classes: Classes) -> np.ndarray:
        """A class that `costs` doesn't name costs 1."""
        return np.nan_to_num(classes.by_number(self.costs, "method.costs"), nan=1)

    def for_source(self, problem: Problem) -> Output:
        """The problem's output, which now knows the classes that matter. It decides nothing yet."""
        classes = problem.output
        if not isinstance(classes, Classes):
            return classes
        costs = self.costs_of(classes)
        classes = dataclasses.replace(classes, costs=tuple(costs.tolist()) if self.costs else None)
        counts = np.zeros(len(classes))
        if problem.source is not None:
            for part in filter(None, (problem.source, problem.holdout)):
                counts += np.bincount(part.labels, minlength=len(classes))
            is_rare = (counts >= _FEWEST_ROWS) & (counts < _RARE * counts.mean())
            classes = dataclasses.replace(classes, rare=tuple(np.flatnonzero(is_rare).tolist()))
        if len(classes) != 2:
            if self.threshold:
                raise InputError(
                    f"method.threshold is for two classes, and there are {len(classes)}; "
                    "to find more of one, give it a cost in method.costs"
                )
            return classes

        positive = int(counts.argmin()) if counts.any() else classes.positive
        is_plain = bool(classes.rare) or costs[0] != costs[1]
        if is_plain and not classes.rare:
            positive = int(costs.argmax())
        if not self.threshold:
            return dataclasses.replace(classes, positive=positive)

        # Between even classes it is the second one's, as in scikit-learn.
        by_default = positive if is_plain or counts.min() < _COMMON * counts.sum() else 1
        meant, threshold = self._threshold(problem, by_default)
        if not is_plain:
            positive = meant
        threshold = threshold if meant == positive else 1 - threshold
        return dataclasses.replace(classes, positive=positive, threshold=threshold)

    def with_decisions(self, classes: Classes, on_target: np.ndarray) -> Classes:
        """The classes, with the rule that suits a model with these probabilities."""
        costs = self.costs_of(classes)
        weights: np.ndarray | None
        if self.rule == "threshold":
            assert classes.threshold is not None
            weights = np.ones(len(classes))
            weights[classes.positive] = (1 + _ROUNDING) * (1 / classes.threshold - 1)
        elif self.rule == "cost":
            weights = costs
        elif self.rule == "rare_class":
            weights = _best_for_f1(on_target, classes.rare)
        else:
            weights = decision_weights(self.rule, on_target, classes.positive)
        return dataclasses.replace(
            classes,
            weights=None if weights is None else tuple(weights.tolist()),
            costs=tuple(costs.tolist()) if self.costs else None,
        )

    def after_labels(self) -> Self:
        """A refinement learns the target's priors, which undoes any weights of the training."""
        return self._replace(rule="rare_class") if self.rule == "class_weight" else self

    def decision(self, classes: Classes) -> Decision:
        """How these classes decide, for the record."""
        names = [*map(str, classes.labels)]
        positive = threshold = None
        if len(classes) == 2 and classes.positive is not None:
            positive = names[classes.positive]
            weights = classes.weights or (1, 1)
            threshold = classes.threshold or 1 - weights[classes.positive] / sum(weights)
        return Decision(
            rule=self.rule,
            leading=self.leading,
            positive=positive,
            rare=tuple(names[number] for number in classes.rare),
            costs=classes.by_label(np.array(classes.costs)) if classes.costs else None,
            threshold=threshold,
        )

    def score(self, output: Output, outputs: np.ndarray, truth: np.ndarray) -> float | None:
        return output.metric(self.metric, outputs, truth)

    def beats(self, output: Output, score: float, other: float) -> bool:
        return score < other if self.metric == "cost" else output.beats(score, other)

    def compare(self, model: "Model", other: "Model", truth: np.ndarray) -> Outcome:
        """A paired test of two models' metric, at about the 5% level."""
        output = model.output
        if self.metric == output.main:
            return output.compare(model.outputs, other.outputs, truth)

        def lead(rows: np.ndarray) -> float:
            own, others = (
                self.score(x.output, x.outputs[rows], truth[rows]) for x in (model, other)
            )
            return np.nan if own is None or others is None else own - others

        difference = lead(np.arange(len(truth)))
        if not abs(difference) > metrics.jackknife_margin(lead, len(truth)):
            return "unclear"
        return "better" if self.beats(output, difference, 0) else "worse"

    def _threshold(self, problem: Problem, by_default: int | None) -> tuple[int | None, float]:
        """The class that the threshold is meant for, and its value."""
        if isinstance(self.threshold, Mapping):
            if len(self.threshold) > 1:
                raise InputError("method.threshold takes one class, and the other gets the rest")
            values = problem.classes.by_number(self.threshold, "method.threshold")
            return int(np.nanargmax(values)), float(np.nanmax(values))
        assert self.threshold is not None
        if problem.source is None or len(problem.inputs.options.scores) != 1:
            return by_default, self.threshold
        # The user's own score is of whichever class has the higher ones.
        scores = split.dense(problem.source.rows[:, [-problem.inputs.score_features]])
        return int(scores[problem.source.labels == 1].mean() >= scores.mean()), self.threshold


class Model(NamedTuple):
    """A model's outputs for some rows, and how it decides by them."""

    output: Output
    outputs: np.ndarray


def decision_weights(
    metric: str, probabilities: np.ndarray, positive: int | None = None
) -> np.ndarray | None:
    """A row gets the class with the greatest weight × probability. None means the likeliest.

    The probabilities are the target's, calibrated, and stand in for its labels.
    """
    if metric in ("accuracy", "class_weight"):
        return None
    priors = probabilities.mean(axis=0)
    if metric != "f1":
        # That is best for balanced accuracy. The ranking metrics have no threshold of their own.
        return 1 / np.maximum(priors, 1 / len(probabilities))
    if len(priors) > 2:
        return _best_for_f1(probabilities, range(len(priors)))
    return _best_for_f1(probabilities, [int(priors.argmin()) if positive is None else positive])


def _best_for_f1(probabilities: np.ndarray, tuned: Sequence[int]) -> np.ndarray:
    """Tunes these classes' weights in turn, for the expected F1: of two its own, else the mean."""
    probabilities = probabilities[split.sample(len(probabilities), _TUNED_ROWS)]
    expected = probabilities.sum(axis=0)
    counted = list(tuned if len(expected) == 2 else range(len(expected)))
    weights = np.ones(len(expected))
    rows = np.arange(len(probabilities))

    def mean_f1(decided: np.ndarray) -> float:
        right = np.bincount(decided, probabilities[rows, decided], len(expected))
        given = np.bincount(decided, minlength=len(expected))
        return float(np.mean((2 * right / (given + expected + 1e-9))[counted]))

    for own in tuned:
        weights[own] = 0
        weighted = probabilities * weights
        rival = weighted.argmax(axis=1)
        wins = _WEIGHTS[:, None] * probabilities[:, own] > weighted.max(axis=1)
        scores = np.array([mean_f1(np.where(won, own, rival)) for won in wins])
        # Of equally good weights, the one nearest to 1.
        weights[own] = _WEIGHTS[np.argmax(scores - 1e-9 * np.abs(np.log(_WEIGHTS)))]
    return weights
