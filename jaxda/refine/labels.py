"""Target labels as a model learns from them, and what comes of that."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxda.data.labels import Label
from jaxda.ensemble.ensemble import Layer, Outputs, Refinement
from jaxda.problem.decisions import Aim
from jaxda.problem.output import Output
from jaxda.result import Estimate, Gaussian, Notice, Notices


class Encoded(NamedTuple):
    """Labels as the frozen model's `Output` has them.

    Attributes:
        usable: a mask of the labels that are kept.
        unseen: the classes that the model lacks, which are numbered after its own.
        warnings: of labels that were corrected or left out.
    """

    truth: np.ndarray
    usable: np.ndarray
    unseen: tuple[Label, ...]
    warnings: Notices


class TargetLabels(NamedTuple):
    """The labelled rows, and what the frozen model makes of them and of the target.

    Attributes:
        truth, unseen: as in `Encoded`.
        numbers: each row's place in the target, or −1 for a row from elsewhere.
        asked: which of the rows jaxda chose.
        skipped: some rows that were asked for have no label.
        row_keys: the whole target's, which are equal where rows are copies.
        shared: the target rows that are source rows, which no estimate is for.
        labelled, target: the frozen model's outputs for them, and for a sample of the target.
        layer: where those outputs' features are from.
        before: the estimate of the main score without any label, if there was one.
        predict: the outputs for the whole target, under a refinement.
    """

    truth: np.ndarray
    unseen: tuple[Label, ...]
    numbers: np.ndarray
    asked: np.ndarray
    skipped: bool
    row_keys: np.ndarray
    shared: tuple[int, ...]
    labelled: Outputs
    target: Outputs
    layer: Layer
    aim: Aim
    before: Estimate | None
    predict: Callable[[Refinement], np.ndarray]

    @property
    def others(self) -> np.ndarray:
        """The numbers of the target rows whose labels the model has not seen."""
        return np.setdiff1d(np.arange(len(self.row_keys)), [*self.numbers, *self.shared])

    def unlabelled(self, on_target: np.ndarray) -> np.ndarray:
        """The outputs for those."""
        return on_target[self.others]


class Learned(NamedTuple):
    """A refinement, and how good it is.

    Attributes:
        on_target: its outputs for the whole target.
        cross_fitted: its outputs for the labelled rows, each made without that row's label.
        estimates: by metric, for the target's other rows.
        flaw: why the rows are plainly no fair sample, if they are not.
        recalibration: how far a classifier's new probabilities can be believed.
    """

    refinement: Refinement
    output: Output
    on_target: np.ndarray
    cross_fitted: np.ndarray
    estimates: dict[str, Estimate]
    flaw: Notice | None = None
    recalibration: Gaussian | None = None
