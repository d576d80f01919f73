"""How good the predictions are."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxda.data.labels import Label

NAMES = (
    "accuracy",
    "balanced_accuracy",
    "auroc",
    "average_precision",
    "recall",
    "majority_baseline",
)


def score(probabilities: np.ndarray, labels: np.ndarray, names: Sequence[Label]) -> dict[str, Any]:
    """The scores in `NAMES`. A label past the last column is a class that is never predicted.

    With two classes, AUROC and average precision are the rarer one's. With more, they are the
    mean over the classes, each against the rest.
    """
    from sklearn import metrics

    right = probabilities.argmax(axis=1) == labels
    present, counts = np.unique(labels, return_counts=True)
    recall = {str(names[c]): float(right[labels == c].mean()) for c in present}
    ranked = [c for c in present if c < probabilities.shape[1] and len(present) > 1]
    if len(ranked) == 2 == len(present):
        ranked = [present[0] if counts[0] < counts[1] else present[1]]

    def mean_over_classes(metric: Any) -> float | None:
        values = [metric(labels == c, probabilities[:, c]) for c in ranked]
        return float(np.mean(values)) if values else None

    return {
        "accuracy": float(right.mean()),
        "balanced_accuracy": float(np.mean(list(recall.values()))),
        "auroc": mean_over_classes(metrics.roc_auc_score),
        "average_precision": mean_over_classes(metrics.average_precision_score),
        "recall": recall,
        "majority_baseline": float(counts.max() / counts.sum()),
    }


def skill(balanced_accuracy: float, num_classes: int) -> float:
    """Balanced accuracy on a scale where chance is 0 and perfection is 1."""
    return (balanced_accuracy * num_classes - 1) / max(num_classes - 1, 1)


def shares(labels: np.ndarray, num_classes: int) -> np.ndarray:
    return np.bincount(labels, minlength=num_classes) / len(labels)


def by_label(values: np.ndarray, classes: Sequence[Label]) -> dict[str, float]:
    return dict(zip(map(str, classes), values.tolist(), strict=True))
