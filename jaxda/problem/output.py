"""What a model predicts. Classes and regression differ behind this one protocol."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np

from jaxda.data.dataset import Dataset, Rows
from jaxda.data.labels import MISSING, Label
from jaxda.result import Estimate, Scores, Shares, TaskName

Outcome = Literal["better", "worse", "unclear"]


class Output(Protocol):
    """The way from a model's outputs to decisions and scores.

    `outputs` has shape (rows, len(self)): each class's probability, or one standardised
    prediction, which its interval's relative width may follow. `truth` has each row's label as
    `encode` gives it.

    Attributes:
        main: the score that is estimated, and that models are compared by.
        training_score: what training logs, and picks its best step by. Higher is better.
    """

    task: ClassVar[TaskName]
    main: ClassVar[str]
    training_score: ClassVar[str]

    @property
    def labels(self) -> tuple[Label, ...]:
        """The classes. Regression has none."""

    def __len__(self) -> int:
        """The width of a model's last layer."""

    def suited_to(self, rows: Rows, source: Dataset) -> Self:
        """With its labels on the scale that suits the source, whose encoded rows these are."""

    def encode(self, dataset: Dataset) -> tuple[np.ndarray, list[Label]]:
        """A data set's labels as models see them, and any classes that this output lacks."""

    def decode(self, truth: np.ndarray, unseen: Sequence[Label] = ()) -> np.ndarray:
        """The inverse of `encode`."""

    def decide(self, outputs: Any) -> Any:
        """Each row's class number, or its prediction in the label's unit."""

    def present(self, outputs: np.ndarray) -> np.ndarray:
        """What a user is given: the probabilities, or each prediction and its interval."""

    def with_intervals(self, outputs: np.ndarray, truth: np.ndarray) -> Self:
        """With its intervals, if it has any, fitted to these rows."""

    def confidence(self, outputs: np.ndarray) -> float:
        """The mean probability of the decisions. It is 1 where outputs say nothing of that."""

    def priors(self, decisions: np.ndarray) -> Shares | None:
        """Each class's share of these labels or decisions."""

    def score(self, outputs: np.ndarray, truth: np.ndarray, unseen: Sequence[Label] = ()) -> Scores:
        """`unseen` names the classes past the last column, which are never predicted."""

    def metric(self, name: str, outputs: np.ndarray, truth: np.ndarray) -> float | None:
        """One of the scores. None if these rows don't define it."""

    def beats(self, score: float, other: float) -> bool:
        """Whether one value of a metric is better than another."""

    def compare(self, outputs: np.ndarray, others: np.ndarray, truth: np.ndarray) -> Outcome:
        """A paired test of two models' main scores, at about the 5% level."""

    def has_skill(self, scores: Any) -> bool:
        """Whether these `Scores` are clearly better than a constant prediction's."""

    def estimate_for(self, others: np.ndarray, outputs: np.ndarray, own: Estimate) -> Estimate:
        """Another model's main score, given this one's outputs and its `own` estimate."""

    def alarm_level(self, estimate: Estimate | None, on_source: float | None) -> float | None:
        """The worst main score to expect on a later file, if anything is known of that."""


def is_labelled(truth: np.ndarray) -> np.ndarray:
    """Which of the labels from `Output.encode` are present."""
    if truth.dtype.kind == "f":
        return ~np.isnan(truth)
    return truth != MISSING
