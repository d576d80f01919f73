"""Several sources, kept apart: each is weighted, and scaled, on its own."""

from typing import Any

import numpy as np

from jaxda.data import split
from jaxda.data.dataset import Rows
from jaxda.data.scaling import Scaler, is_per_domain
from jaxda.problem.problem import Labelled

#: Likeness to the target multiplies or divides a source's weight by at most this.
_MOST_FAVOUR = 3.0


def weighted(source: Labelled, target: Rows) -> Labelled:
    """A source's weight goes with the root of its size, and with how near the target it lies."""
    if source.domains is None:
        return source
    present, numbers, sizes = np.unique(source.domains, return_inverse=True, return_counts=True)
    favour = np.ones(len(present))
    if len(target.shape) == 2:
        mean, deviation = _moments(target)
        scale = _moments(source.rows)[1] + deviation + 1e-12
        moments = (_moments(source.rows[source.domains == domain]) for domain in present)
        gaps = [np.mean(((m - mean) ** 2 + (d - deviation) ** 2) / scale**2) for m, d in moments]
        # The addend is about what two samples of one domain differ by.
        distances = np.sqrt(np.array(gaps) + 1 / sizes.min() + 1 / target.shape[0])
        favour = np.clip(np.median(distances) / distances, 1 / _MOST_FAVOUR, _MOST_FAVOUR)
    weights = (favour / np.sqrt(sizes))[numbers] * (1 if source.weights is None else source.weights)
    return source._replace(weights=(weights / weights.mean()).astype(np.float32))


def scaled(source: Labelled, scaler: Scaler) -> Labelled:
    """Steps that go by the domain take each source's own statistics."""
    if source.domains is None or not is_per_domain(scaler.steps):
        return source._replace(rows=scaler.apply(source.rows, "source"))
    parts: list[Any] = []
    for domain in np.unique(source.domains):
        rows = source.rows[source.domains == domain]
        parts.append(scaler.retarget(rows).apply(rows, "target"))
    joined = split.stacked(parts)
    return source._replace(rows=joined[np.argsort(np.argsort(source.domains, kind="stable"))])


def _moments(rows: Any) -> tuple[np.ndarray, np.ndarray]:
    some = rows[split.affordable(rows, 5000)].astype(float)
    mean = some.mean(axis=0)
    return mean, np.sqrt(np.maximum((some * some).mean(axis=0) - mean**2, 0))
