"""The output of a classifier: one label for each row."""

import dataclasses
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import Any, ClassVar, Self

import numpy as np

from jaxda.data.dataset import Dataset, Rows
from jaxda.data.labels import MISSING, Label, class_numbers
from jaxda.errors import unknown
from jaxda.problem import metrics
from jaxda.problem.output import Outcome
from jaxda.result import MAIN_SCORE, ClassScores, Estimate, LabelShift, Shares, TaskName

#: Without an estimate, how far accuracy may fall below the source's.
_SLACK = 0.1
_LEAST_SKILL = 0.05


@dataclasses.dataclass(frozen=True)
class Classes:
    """An `Output` whose columns are the classes' probabilities.

    Attributes:
        weights: a row gets the class with the greatest weight × probability. By default they are
            equal, so that it gets the likeliest.
        positive: of two classes, the one whose recall, precision and F1 are meant. By default it is
            the rarer among the scored rows.
        costs: of missing each class.
        rare: the classes that are so in the source.
        threshold: the user's own, for the positive class's probability. `weights` carry it out.
    """

    labels: tuple[Label, ...]
    weights: tuple[float, ...] | None = None
    positive: int | None = None
    costs: tuple[float, ...] | None = None
    rare: tuple[int, ...] = ()
    threshold: float | None = None

    task: ClassVar[TaskName] = "classification"
    main: ClassVar[str] = MAIN_SCORE[task]
    training_score: ClassVar[str] = "accuracy"

    def __len__(self) -> int:
        return len(self.labels)

    def with_labels(self, labels: tuple[Label, ...]) -> Self:
        """With classes added at the end, or taken from there. A new one weighs and costs 1."""

        def resized(values: tuple[float, ...] | None) -> tuple[float, ...] | None:
            return values and (*values, *[1.0] * len(labels))[: len(labels)]

        return dataclasses.replace(
            self, labels=labels, weights=resized(self.weights), costs=resized(self.costs)
        )

    def suited_to(self, rows: Rows, source: Dataset) -> Self:
        return self

    def encode(self, dataset: Dataset) -> tuple[np.ndarray, list[Label]]:
        if dataset.labels is None:
            return np.full(len(dataset), MISSING, np.int32), []
        return class_numbers(dataset.labels, self.labels)

    def decode(self, truth: np.ndarray, unseen: Sequence[Label] = ()) -> np.ndarray:
        return np.array([*self.labels, *unseen], object)[truth]

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return (outputs * np.array(self.weights or 1, np.float32)).argmax(axis=1)

    def present(self, outputs: np.ndarray) -> np.ndarray:
        return outputs

    def with_intervals(self, outputs: np.ndarray, truth: np.ndarray) -> Self:
        return self

    def confidence(self, outputs: np.ndarray) -> float:
        return float(outputs[np.arange(len(outputs)), self.decide(outputs)].mean())

    def priors(self, decisions: np.ndarray) -> Shares:
        return self.by_label(class_priors(decisions, len(self)))

    def label_shift(self, source: np.ndarray, target: np.ndarray) -> LabelShift:
        """From the two domains' priors."""
        return LabelShift(total_variation(target, source), self.by_label(target))

    def score(
        self, outputs: np.ndarray, truth: np.ndarray, unseen: Sequence[Label] = ()
    ) -> ClassScores:
        names = (*self.labels, *unseen)
        decided = self.decide(outputs)
        right = decided == truth
        present, counts = np.unique(truth, return_counts=True)
        recall = {str(names[c]): float(right[truth == c].mean()) for c in present}
        precision = {str(names[c]): float(right[decided == c].mean()) for c in np.unique(decided)}
        return ClassScores(
            accuracy=float(right.mean()),
            balanced_accuracy=float(np.mean(list(recall.values()))),
            f1=self.metric("f1", outputs, truth),
            auroc=self.metric("auroc", outputs, truth),
            average_precision=self.metric("average_precision", outputs, truth),
            recall=recall,
            majority_baseline=float(counts.max() / counts.sum()),
            precision=precision,
            cost=self.metric("cost", outputs, truth),
        )

    def metric(self, name: str, outputs: np.ndarray, truth: np.ndarray) -> float | None:
        (score,) = self.metric_of_each(name, outputs, truth[None])
        return None if np.isnan(score) else float(score)

    def metric_of_each(self, name: str, outputs: np.ndarray, truths: np.ndarray) -> np.ndarray:
        """For (sets, rows) labels. With over two classes, it is their mean."""
        decided = self.decide(outputs)
        undefined = np.full(len(truths), np.nan)
        if name == "accuracy":
            return np.mean(decided == truths, axis=1)
        if name == "cost" and self.costs is None:
            return undefined
        if name == "cost":
            costs = np.r_[self.costs, np.ones(truths.max())]  # a class that it lacks costs 1
            return np.mean(costs[truths] * (decided != truths), axis=1)
        present = np.flatnonzero(np.bincount(truths.ravel()))
        if name == "balanced_accuracy":
            name, counted = "recall", present.tolist()
        else:
            counted = self._counted(present, truths)
        if not counted:
            return undefined
        outputs = np.pad(outputs, [(0, 0), (0, max(max(counted) + 1 - len(self), 0))])
        scores = np.ma.masked_invalid(
            [metrics.of_one_class(name, truths == c, decided == c, outputs[:, c]) for c in counted]
        )
        return scores.mean(axis=0).filled(np.nan)

    def _counted(self, present: np.ndarray, truths: np.ndarray) -> list[int]:
        """The classes whose scores are averaged."""
        known = [c for c in present.tolist() if c < len(self)]
        if len(present) < 2:
            return []
        if len(known) == len(present) == 2:
            if self.positive is not None and self.positive in known:
                return [self.positive]
            first, second = (np.sum(truths == c) for c in known)
            return [known[0] if first < second else known[1]]
        return known

    def beats(self, score: float, other: float) -> bool:
        return score > other

    def compare(self, outputs: np.ndarray, others: np.ndarray, truth: np.ndarray) -> Outcome:
        return mcnemar(self.decide(outputs) == truth, self.decide(others) == truth)

    def has_skill(self, scores: ClassScores) -> bool:
        """Under a rule of its own, the labels may be few however well the rows are ranked."""
        if self.weights and scores.auroc is not None:
            return 2 * scores.auroc - 1 >= 2 * _LEAST_SKILL
        return skill(scores) >= _LEAST_SKILL

    def estimate_for(self, others: np.ndarray, outputs: np.ndarray, own: Estimate) -> Estimate:
        rows = np.arange(len(outputs))
        others = np.pad(others, [(0, 0), (0, len(self) - others.shape[1])])
        theirs, ours = (outputs[rows, self.decide(each)] for each in (others, outputs))
        gain = np.mean(theirs - ours)
        return Estimate(*np.clip(np.add(own, gain), 0, 1).tolist())

    def alarm_level(self, estimate: Estimate | None, on_source: float | None) -> float | None:
        if estimate:
            return estimate.low
        return on_source and on_source - _SLACK

    def by_number(self, values: Mapping[str, float], key: str) -> np.ndarray:
        """The values of a config's table, in the classes' order, with NaN for those it lacks."""
        numbered = list(enumerate(self.labels))
        names = {str(label).lower(): number for number, label in numbered}
        names |= {f"{label:g}": number for number, label in numbered if isinstance(label, float)}
        names |= {str(label): number for number, label in numbered}
        found = np.full(len(self), np.nan)
        for name, value in values.items():
            if name not in names:
                raise unknown(f"class in {key}:", name, map(str, self.labels))
            found[names[name]] = value
        return found

    def by_label(self, values: np.ndarray) -> Shares:
        return dict(zip(map(str, self.labels), values.tolist(), strict=True))


def softmax(logits: Any) -> Any:
    """Of each row of a NumPy or a JAX array."""
    xp = logits.__array_namespace__()
    odds = xp.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def class_priors(labels: np.ndarray, num_classes: int) -> np.ndarray:
    return np.bincount(labels, minlength=num_classes) / len(labels)


def total_variation(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.abs(a - b).sum() / 2)


def skill(scores: ClassScores) -> float:
    """Balanced accuracy on a scale where chance is 0 and perfection is 1."""
    classes = len(scores.recall)
    return (scores.balanced_accuracy * classes - 1) / max(classes - 1, 1)


def wilson(right: int, rows: int) -> Estimate:
    """The accuracy on labelled rows, with Wilson's interval."""
    z = NormalDist().inv_cdf(0.95)
    centre = (right + z**2 / 2) / (rows + z**2)
    reach = z * (right * (rows - right) / rows + z**2 / 4) ** 0.5 / (rows + z**2)
    return Estimate(right / rows, max(centre - reach, 0.0), min(centre + reach, 1.0))


def mcnemar(right: np.ndarray, other_right: np.ndarray) -> Outcome:
    """McNemar's test at about the 5% level, given which rows each of two models has right."""
    mended = np.sum(right & ~other_right)
    broken = np.sum(other_right & ~right)
    if abs(mended - broken) <= 2 * np.sqrt(mended + broken):
        return "unclear"
    return "better" if mended > broken else "worse"


def accuracy_of_decisions(
    decided: np.ndarray, probabilities: np.ndarray, of_likeliest: Estimate
) -> Estimate:
    """Giving a class that is not the likeliest costs some accuracy."""
    given = probabilities[np.arange(len(decided)), decided]
    cost = float(np.mean(probabilities.max(axis=1) - given))
    return Estimate(*(max(x - cost, 0.0) for x in of_likeliest))
