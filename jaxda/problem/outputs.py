"""What a model predicts: from its raw output to probabilities, decisions and scores."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from jaxda.data.labels import Label
from jaxda.errors import unknown


class Scores(NamedTuple):
    """With two classes, F1, AUROC and average precision are the rarer one's.

    With more, they are the mean over the classes, each against the rest.
    """

    accuracy: float
    balanced_accuracy: float
    f1: float | None
    auroc: float | None
    average_precision: float | None
    recall: dict[str, float]
    majority_baseline: float


@dataclasses.dataclass(frozen=True)
class Classes:
    """One label for each row.

    Attributes:
        weights: a row gets the class with the greatest weight × probability. By default they are
            equal, so that it gets the likeliest.
    """

    labels: tuple[Label, ...]
    weights: tuple[float, ...] | None = None

    task: ClassVar[str] = "classification"
    main: ClassVar[str] = "accuracy"
    score_names: ClassVar[tuple[str, ...]] = Scores._fields

    def __len__(self) -> int:
        return len(self.labels)

    @staticmethod
    def link(logits: Any) -> Any:
        """Probabilities, from a NumPy or a JAX array."""
        xp = logits.__array_namespace__()
        odds = xp.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def present(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's class number."""
        return (probabilities * np.array(self.weights or 1, np.float32)).argmax(axis=1)

    def score(
        self, probabilities: np.ndarray, truth: np.ndarray, unseen: Sequence[Label] = ()
    ) -> Scores:
        """`unseen` names the classes past the last column, which are never predicted."""
        names = (*self.labels, *unseen)
        right = self.decide(probabilities) == truth
        present, counts = np.unique(truth, return_counts=True)
        recall = {str(names[c]): float(right[truth == c].mean()) for c in present}
        return Scores(
            accuracy=float(right.mean()),
            balanced_accuracy=float(np.mean(list(recall.values()))),
            f1=self.metric("f1", probabilities, truth),
            auroc=self.metric("auroc", probabilities, truth),
            average_precision=self.metric("average_precision", probabilities, truth),
            recall=recall,
            majority_baseline=float(counts.max() / counts.sum()),
        )

    def metric(self, name: str, probabilities: np.ndarray, truth: np.ndarray) -> float | None:
        """One of the `Scores`, or None if it needs more classes than `truth` has."""
        decided = self.decide(probabilities)
        present, counts = np.unique(truth, return_counts=True)
        if name == "accuracy":
            return float(np.mean(decided == truth))
        if name == "balanced_accuracy":
            return float(np.mean([np.mean(decided[truth == c] == c) for c in present]))
        ranked = [c for c in present if c < len(self) and len(present) > 1]
        if len(ranked) == 2 == len(present):
            ranked = [present[0] if counts[0] < counts[1] else present[1]]
        values = [
            _of_one_class(name, truth == c, decided == c, probabilities[:, c]) for c in ranked
        ]
        return float(np.mean(values)) if values else None

    def by_number(self, values: Mapping[str, float], key: str) -> np.ndarray:
        """The values of a config's table, in the classes' order, with NaN for those it lacks."""
        names = {str(label).lower(): number for number, label in enumerate(self.labels)}
        names |= {
            f"{label:g}": n for n, label in enumerate(self.labels) if isinstance(label, float)
        }
        names |= {str(label): number for number, label in enumerate(self.labels)}
        found = np.full(len(self), np.nan)
        for name, value in values.items():
            if name not in names:
                raise unknown(f"class in {key}:", name, map(str, self.labels))
            found[names[name]] = value
        return found

    def by_label(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(map(str, self.labels), values.tolist(), strict=True))


def _of_one_class(name: str, truth: np.ndarray, given: np.ndarray, claims: np.ndarray) -> float:
    """As scikit-learn's, which takes longer to import than `jaxda check` takes to predict."""
    if name == "f1":
        return 2 * np.sum(truth & given) / (truth.sum() + given.sum())
    _, levels = np.unique(-claims, return_inverse=True)
    hits, misses = np.bincount(levels, truth), np.bincount(levels, ~truth)
    if name == "auroc":
        return float(misses @ (hits.cumsum() - hits / 2) / (hits.sum() * misses.sum()))
    return float(hits @ (hits.cumsum() / (hits + misses).cumsum()) / hits.sum())


def skill(balanced_accuracy: float, num_classes: int) -> float:
    """Balanced accuracy on a scale where chance is 0 and perfection is 1."""
    return (balanced_accuracy * num_classes - 1) / max(num_classes - 1, 1)


def shares(labels: np.ndarray, num_classes: int) -> np.ndarray:
    return np.bincount(labels, minlength=num_classes) / len(labels)
