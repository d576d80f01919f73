"""All that a learner may see."""

import dataclasses
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from jaxda.data import split
from jaxda.data.bounds import Guard
from jaxda.data.dataset import Rows
from jaxda.data.labels import Label, balancing_weights, class_numbers
from jaxda.data.signals import FEWEST_STEPS
from jaxda.problem.classes import Classes
from jaxda.problem.inputs import Inputs
from jaxda.problem.output import Output

Kind = Literal["table", "counts", "vectors", "embeddings", "text", "signals", "images"]


class Labelled(NamedTuple):
    """Rows with their class numbers, or as floats their standardised values.

    Attributes:
        unseen: the labels that the source lacks, which are numbered after its own.
        weights: how much each row counts in training, if they differ.
        groups: rows that share a value stay on one side of a split.
        domains: which source each row is from, if several are kept apart.
    """

    rows: Rows
    labels: np.ndarray
    unseen: tuple[Label, ...] = ()
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    domains: np.ndarray | None = None

    def take(self, numbers: np.ndarray) -> "Labelled":
        optional = self.weights, self.groups, self.domains
        taken = (None if x is None else x[numbers] for x in optional)
        rows = split.select(self.rows, numbers)
        return Labelled(rows, self.labels[numbers], self.unseen, *taken)

    def where(self, mask: np.ndarray) -> "Labelled | None":
        if mask.all():
            return self
        return self.take(np.flatnonzero(mask)) if mask.any() else None

    def at_most(self, count: int) -> "Labelled":
        """Evenly spaced rows."""
        if count >= len(self.labels):
            return self
        return self.take(np.linspace(0, len(self.labels) - 1, count).astype(int))

    def among(self, old: Sequence[Label], new: Sequence[Label]) -> "Labelled":
        """Numbered among the `new` classes instead of the `old`."""
        numbers, unseen = class_numbers(np.array([*old, *self.unseen], object), new)
        return self._replace(labels=numbers[self.labels], unseen=tuple(unseen))

    def weighted(self, class_weight: str) -> "Labelled":
        """With `train.class_weight` multiplied into the weights."""
        if class_weight != "balanced" or self.labels.dtype.kind == "f":
            return self
        own = 1 if self.weights is None else self.weights
        return self._replace(weights=own * balancing_weights(self.labels))


@dataclasses.dataclass(frozen=True)
class Problem:
    """Encoded rows. There is no field for the labels that score the result.

    Attributes:
        source: the rows to train on. A source-free method that starts from a model has none.
        holdout: source rows that are kept out of training.
        validation: the only target labels that may steer a choice.
        shared: the numbers of the target rows that are copies of source rows, and so tell nothing.
    """

    output: Output
    inputs: Inputs
    source: Labelled | None
    holdout: Labelled | None
    target: Rows
    validation: Labelled | None = None
    source_names: tuple[str, ...] = ()
    shared: tuple[int, ...] = ()

    @property
    def classes(self) -> Classes:
        """The output, for code that only classes reach."""
        assert isinstance(self.output, Classes)
        return self.output

    @property
    def kind(self) -> Kind:
        if self.inputs.embedder:
            return "embeddings"
        if len(self.target.shape) > 2:
            return "images"
        if self.inputs.texts.columns:
            return "text" if self.inputs.texts.encoder else "counts"
        if self.inputs.window and self.inputs.window[0] >= FEWEST_STEPS:
            return "signals"
        if self.inputs.encoder.kind == "table":
            return "table"
        are_counts = getattr(self.inputs.encoder, "counts", None)
        if are_counts is None:
            are_counts = sparse.issparse(self.target)
        return "counts" if are_counts else "vectors"

    @property
    def guard(self) -> Guard | None:
        """For rows of readings. Words, waves and a network's features have no odd columns."""
        inputs, options = self.inputs, self.inputs.options
        is_table = inputs.encoder.kind == "table"
        if not (options.robust and options.revision >= 2 and (is_table or self.kind == "vectors")):
            return None
        assert self.source is not None
        amounts = None if self.output.labels else self.source.labels
        if inputs.encoder.kind != "table":
            return Guard(amounts)
        names = np.array(inputs.column_names)
        dates = [column.name for column in inputs.encoder.columns if column.kind == "date"]
        owners = inputs.owners.astype(int)
        timelike = np.isin(names, dates)[owners]
        return Guard(amounts, timelike, muted=np.isin(names, inputs.encoder.lost)[owners])
