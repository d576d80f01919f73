"""What can be told of a model's work on the target without the target's labels."""

from typing import Any, NamedTuple

import numpy as np

from jaxda.assess.probe import Probe
from jaxda.problem.outputs import shares

_NEIGHBOURS = 4
_FEW_DIMENSIONS = 32


class Predictions(NamedTuple):
    """A model's probabilities for samples of the held-out source and of the target."""

    source: np.ndarray
    target: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        return self.target.argmax(axis=1)

    @property
    def shares(self) -> np.ndarray:
        return shares(self.labels, self.target.shape[1])


def average(models: list[Predictions]) -> Predictions:
    return Predictions(*(np.mean(each, axis=0) for each in zip(*models, strict=True)))


class Evidence:
    """Samples of both domains, against which predictions are judged.

    Args:
        source, labels, target: rows in a space where distance means something, and the source's
            class numbers.
        held_out_labels: the labels of the rows behind `Predictions.source`.
    """

    def __init__(
        self,
        source: Any,
        labels: np.ndarray,
        target: Any,
        held_out_labels: np.ndarray,
        classes: int,
    ) -> None:
        self.held_out_labels, self.classes = held_out_labels, classes
        self.probe = Probe(source, labels, target, classes)
        self.neighbours = _nearest_neighbours(target)

    def signals(self, model: Predictions, others: list[Predictions]) -> dict[str, float]:
        return {
            "source_accuracy": self.source_accuracy(model),
            "confidence": float(model.target.max(axis=1).mean()),
            "agreement": float(np.mean([model.labels == other.labels for other in others])),
            "consistency": self.consistency(model.labels),
            "diversity": diversity(model.shares, self.probe.prior),
            "reverse_accuracy": self.probe.reverse_accuracy(model.labels),
        }

    def source_accuracy(self, model: Predictions) -> float:
        return float(np.mean(model.source.argmax(axis=1) == self.held_out_labels))

    def consistency(self, labels: np.ndarray) -> float:
        """How often neighbouring target rows get one label, beyond chance (Cohen's κ).

        A boundary that cuts through the target's clusters scores low, and so does a collapse.
        """
        chance = np.sum(shares(labels, self.classes) ** 2)
        observed = np.mean(labels[self.neighbours] == labels[:, None])
        return float((observed - chance) / (1 - chance)) if chance < 1 else 0.0


def remoteness(source: np.ndarray, target: np.ndarray) -> float:
    """How far target rows are from their nearest source row, where source rows' distance is 1."""
    from sklearn.neighbors import NearestNeighbors

    distinct = np.unique(source, axis=0)
    if len(distinct) < 2:
        return 1.0
    search = NearestNeighbors(n_neighbors=1, algorithm="brute").fit(distinct)
    within, across = (np.median(search.kneighbors(rows)[0]) for rows in (None, target))
    return float(max(across / max(within, 1e-12), 1))


def diversity(predicted: np.ndarray, prior: np.ndarray) -> float:
    """The entropy of the predicted class shares over the source's. It is 0 after a collapse."""
    from scipy.stats import entropy

    return float(entropy(predicted) / entropy(prior))


def total_variation(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.abs(a - b).sum() / 2)


def _nearest_neighbours(rows: Any) -> np.ndarray:
    from sklearn.neighbors import NearestNeighbors

    # In many dimensions a few short rows are close to all the others, so angles do better.
    metric = "euclidean" if rows.shape[1] < _FEW_DIMENSIONS else "cosine"
    centred = rows - rows.mean(axis=0) if isinstance(rows, np.ndarray) else rows
    count = min(_NEIGHBOURS, rows.shape[0] - 1)
    search = NearestNeighbors(n_neighbors=count, metric=metric, algorithm="brute")
    return search.fit(centred).kneighbors(return_distance=False)
