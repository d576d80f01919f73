"""What a model predicts: from its raw output to probabilities, decisions and scores."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxda.data.labels import Label


class Scores(NamedTuple):
    """With two classes, AUROC and average precision are the rarer one's.

    With more, they are the mean over the classes, each against the rest.
    """

    accuracy: float
    balanced_accuracy: float
    auroc: float | None
    average_precision: float | None
    recall: dict[str, float]
    majority_baseline: float


@dataclasses.dataclass(frozen=True)
class Classes:
    """One label for each row."""

    labels: tuple[Label, ...]

    def __len__(self) -> int:
        return len(self.labels)

    @staticmethod
    def link(logits: Any) -> Any:
        """Probabilities, from a NumPy or a JAX array."""
        xp = logits.__array_namespace__()
        odds = xp.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """Each row's class number."""
        return probabilities.argmax(axis=1)

    def score(
        self, probabilities: np.ndarray, truth: np.ndarray, unseen: Sequence[Label] = ()
    ) -> Scores:
        """`unseen` names the classes past the last column, which are never predicted."""
        from sklearn import metrics

        names = (*self.labels, *unseen)
        right = self.decide(probabilities) == truth
        present, counts = np.unique(truth, return_counts=True)
        recall = {str(names[c]): float(right[truth == c].mean()) for c in present}
        ranked = [c for c in present if c < len(self) and len(present) > 1]
        if len(ranked) == 2 == len(present):
            ranked = [present[0] if counts[0] < counts[1] else present[1]]

        def mean_over_classes(metric: Any) -> float | None:
            values = [metric(truth == c, probabilities[:, c]) for c in ranked]
            return float(np.mean(values)) if values else None

        return Scores(
            accuracy=float(right.mean()),
            balanced_accuracy=float(np.mean(list(recall.values()))),
            auroc=mean_over_classes(metrics.roc_auc_score),
            average_precision=mean_over_classes(metrics.average_precision_score),
            recall=recall,
            majority_baseline=float(counts.max() / counts.sum()),
        )

    def by_label(self, values: np.ndarray) -> dict[str, float]:
        return dict(zip(map(str, self.labels), values.tolist(), strict=True))


def skill(balanced_accuracy: float, num_classes: int) -> float:
    """Balanced accuracy on a scale where chance is 0 and perfection is 1."""
    return (balanced_accuracy * num_classes - 1) / max(num_classes - 1, 1)


def shares(labels: np.ndarray, num_classes: int) -> np.ndarray:
    return np.bincount(labels, minlength=num_classes) / len(labels)
