"""The few facts about a source that defaults are chosen from."""

from typing import Any, Literal, NamedTuple, Self

import numpy as np
from scipy import sparse

from jaxda.data.counts import are_counts
from jaxda.data.dataset import Dataset
from jaxda.data.images.collection import Images
from jaxda.data.labels import class_numbers, find_classes
from jaxda.data.signals import FEWEST_STEPS
from jaxda.data.tables.options import TableOptions


class Profile(NamedTuple):
    """The source, before it is encoded.

    Attributes:
        kind: `words` is a table with prose that is only counted.
        classes: 0 for regression.
        commonest: the share of the commonest class.
        image_size: a typical image's side, in pixels.
        one_scale: there are many features of like spread, as in pixels, embeddings and histograms.
    """

    kind: Literal["table", "counts", "words", "vectors", "signals", "images"]
    rows: int
    classes: int
    commonest: float
    image_size: float = 0
    one_scale: bool = False

    @classmethod
    def from_source(
        cls,
        source: Dataset,
        options: TableOptions,
        *,
        counts_words: bool = False,
        has_classes: bool = True,
    ) -> Self:
        inputs = source.inputs
        facts = len(source), 0, 0.0
        if has_classes:
            classes = find_classes(source)
            assert source.labels is not None
            counts = np.bincount(class_numbers(source.labels, classes)[0])
            facts = len(source), len(classes), float(counts.max() / counts.sum())
        if source.kind == "table":
            return cls("words" if counts_words else "table", *facts)
        if source.window and source.window[0] >= FEWEST_STEPS:
            return cls("signals", *facts)
        if source.kind == "images":
            images = inputs if isinstance(inputs, Images) else Images.from_array(inputs[:1])
            return cls("images", *facts, image_size=images.typical_size())
        holds_counts = sparse.issparse(inputs)
        if options.revision >= 2:
            holds_counts = not source.window and are_counts(inputs, scores=len(options.scores))
        if holds_counts:
            return cls("counts", *facts)
        deviations = _deviations(inputs[:: 1 + len(source) // 2000])
        alike = np.quantile(deviations, 0.25) >= deviations.max() / 50
        return cls("vectors", *facts, one_scale=bool(len(deviations) >= 32 and alike))


def _deviations(rows: Any) -> np.ndarray:
    if not sparse.issparse(rows):
        return rows.std(axis=0)
    rows = rows.astype(float)
    return np.sqrt(np.maximum((rows * rows).mean(axis=0) - rows.mean(axis=0) ** 2, 0))
