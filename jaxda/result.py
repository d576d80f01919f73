"""What a run has found: figures and coded notices. `report` puts them into words."""

import dataclasses
from typing import Any, Literal, NamedTuple

import numpy as np

TaskName = Literal["classification", "regression"]
Shares = dict[str, float]

#: A column that has lost this much of what it held is broken, and has not merely drifted.
_BROKEN = 0.3
#: The total variation from which class priors are said to differ.
NOTICED_LABEL_SHIFT = 0.1
#: The share of novel rows from which they are pointed out.
NOTICED_NOVELTY = 0.15


@dataclasses.dataclass(frozen=True)
class Notice:
    """Something to tell the user. `report.sentences` has a sentence for each code."""

    code: str
    arguments: dict[str, Any] = dataclasses.field(default_factory=dict)


Notices = tuple[Notice, ...]


def notice(code: str, /, **arguments: Any) -> Notice:
    """The arguments must be values that JSON can hold, or NumPy's scalars."""
    plain = {name: x.item() if isinstance(x, np.generic) else x for name, x in arguments.items()}
    return Notice(code, plain)


def verbatim(*texts: str) -> Notices:
    """Notices of messages that are worded already, as a file's reader logs them."""
    return tuple(notice("verbatim", text=text) for text in texts)


class Estimate(NamedTuple):
    """A score, with its 90% range."""

    value: float
    low: float
    high: float


class Gaussian(NamedTuple):
    mean: list[float]
    covariance: list[list[float]]


#: The metrics of a classifier that are estimated, besides any that its decisions go by.
ESTIMATED = ("accuracy", "auroc", "recall", "precision", "f1", "cost")


@dataclasses.dataclass(frozen=True)
class ClassScores:
    """With two classes, F1, AUROC and average precision are the positive one's.

    With more, they are the mean over the classes, each against the rest. `cost` is the mean over
    the rows, if the classes have costs.
    """

    accuracy: float
    balanced_accuracy: float
    f1: float | None
    auroc: float | None
    average_precision: float | None
    recall: dict[str, float]
    majority_baseline: float
    precision: dict[str, float] = dataclasses.field(default_factory=dict)
    cost: float | None = None


@dataclasses.dataclass(frozen=True)
class RegressionScores:
    """In the label's own unit. `mean_baseline` is the MAE of always giving these rows' mean."""

    mae: float
    rmse: float
    r2: float | None
    coverage: float
    interval_width: float
    mean_baseline: float


Scores = ClassScores | RegressionScores
SCORES: dict[TaskName, type[Scores]] = {
    "classification": ClassScores,
    "regression": RegressionScores,
}
#: The score that is estimated, and that models are compared by.
MAIN_SCORE: dict[TaskName, str] = {"classification": "accuracy", "regression": "mae"}

ShiftKind = Literal[
    "missing",
    "filled",
    "constant",
    "sentinel",
    "unit",
    "respelled",
    "new_categories",
    "categories",
    "offset",
    "scale",
    "shape",
    "frequency",
    "words",
    "appearance",
    "jump",
    "out_of_step",
    "relation",
    "recurring",
]


@dataclasses.dataclass(frozen=True)
class Distributions:
    """Shares of two files' rows: for each of the `names`, or else in even bins across `span`."""

    before: tuple[float, ...]
    after: tuple[float, ...]
    names: tuple[str, ...] = ()
    span: tuple[float, float] | None = None


@dataclasses.dataclass(frozen=True)
class Shift:
    """How one column differs between two files.

    Attributes:
        size: the share of rows that would have to change to undo it, from 0 to 1.
        importance: the column's share of all that the model relies on.
        advice: the figures that show it.
        outside: the share of rows with values that the model has not met.
    """

    column: str
    kind: ShiftKind
    size: float
    importance: float
    advice: Notice
    outside: float = 0.0
    distributions: Distributions | None = None

    @property
    def is_fault(self) -> bool:
        """Whether it looks like a mistake in how the file was made, which is better mended."""
        if self.kind in ("missing", "constant"):
            return self.size >= _BROKEN
        return self.kind in ("unit", "respelled", "sentinel", "jump", "out_of_step")

    @property
    def harm(self) -> float:
        return self.size * self.importance


@dataclasses.dataclass(frozen=True)
class LabelShift:
    """`size` is the total variation between the source's class priors and the target's."""

    size: float
    target_shares: Shares

    @property
    def suspected(self) -> bool:
        return self.size > NOTICED_LABEL_SHIFT


@dataclasses.dataclass(frozen=True)
class Verdict:
    """Whether the model beats the baseline, and how far to believe that.

    Attributes:
        outcome: what adapting or refining did.
        remarks: what there is to add to the estimate.
        trust: what the estimate rests on.
    """

    kind: Literal["helped", "unclear", "unadapted"]
    outcome: Notices
    remarks: Notices
    trust: Notices


@dataclasses.dataclass(frozen=True)
class Candidate:
    """One of the models that `auto` trained.

    Attributes:
        veto: why it has no weight.
        validation_score: its metric on the rows that the model was refined with.
        target_score: its main score on the labels that only score the run.
    """

    name: str
    adapts: bool
    weight: float
    veto: Notice | None = None
    signals: dict[str, float] = dataclasses.field(default_factory=dict)
    validation_score: float | None = None
    target_score: float | None = None


@dataclasses.dataclass(frozen=True)
class HeldOutSource:
    """The main scores on one source, of models that were trained and weighted without it."""

    source: str
    adapted: float
    baseline: float


#: The candidates that are the user's own model, and the network that does not adapt.
OWN_MODEL, SOURCE_ONLY = "your_model", "source_only"


@dataclasses.dataclass(frozen=True)
class Selection:
    """How `auto` chose. `baseline` has the weights of the model that the verdict compares with."""

    metric: str
    baseline: dict[str, float]
    candidates: tuple[Candidate, ...]
    held_out_sources: tuple[HeldOutSource, ...] = ()


@dataclasses.dataclass(frozen=True)
class Decision:
    """How a classifier's probabilities become labels. The fields are `Aim`'s and `Classes`'s.

    Attributes:
        leading: the metrics to tell first. Models are compared by the first of them.
        threshold: with two classes, the probability from which a row gets the positive one.
    """

    rule: str
    leading: tuple[str, ...]
    positive: str | None
    rare: tuple[str, ...]
    costs: dict[str, float] | None
    threshold: float | None


@dataclasses.dataclass(frozen=True)
class Training:
    """What was trained, and where. `group_size` counts the sweep's members that trained with it."""

    method: str = ""
    model: str = ""
    steps: int = 0
    seconds: float = 0.0
    group_size: int | None = None
    versions: dict[str, str] = dataclasses.field(default_factory=dict)
    device: str = ""
    devices: int = 1


@dataclasses.dataclass(frozen=True)
class SourceScores:
    """How the model does on the source. `accuracy_range` is a 90% one, for unseen rows alone."""

    scored_on: Literal["held-out rows", "cross-validation, unadapted", "training rows"]
    scores: Scores
    accuracy_range: tuple[float, float] | None = None


@dataclasses.dataclass(frozen=True)
class TargetScores:
    """What the labels show that only score a run, once every choice has been made.

    Attributes:
        baseline, source_only: the same of the baseline, and of the network that does not adapt.
        label_free: the main score before the model was refined.
        comparison: the outcome of a paired test against the baseline, and its figures.
    """

    scored_on: Literal["target", "test"]
    scores: Scores
    baseline: Scores | None = None
    source_only: dict[str, float | None] = dataclasses.field(default_factory=dict)
    label_free: float | None = None
    comparison: tuple[Notice, Notice] | None = None


@dataclasses.dataclass(frozen=True)
class Overlap:
    """The rows that are copies of source rows. A model knows their labels, so they measure nothing.

    Attributes:
        target: their numbers in the target.
        scored, scored_rows: their numbers among the rows that have labels to score by, of so many.
    """

    target: tuple[int, ...] = ()
    scored: tuple[int, ...] = ()
    scored_rows: int = 0


@dataclasses.dataclass(frozen=True)
class Result:
    """All that is known of a run's model. What a run can't know stays empty.

    Attributes:
        findings: what was recognised in the data, and has shaped the model or its validation.
        source_weights: each source's share of the training, where several are kept apart.
        estimates: by metric, on the target's rows that were not learned from.
        recalibration: how far a classifier's probabilities can be believed there.
        own_estimate: the main score of the user's own model there.
        label_free_estimate: the main score's, before the model was refined.
        labelled_rows: how many target rows it was refined with.
        validation_score: the main score on those, or on `data.validation`.
        shifts: None where the columns were not compared.
        data_warnings: of the files and the settings. They stand however the model is refined.
        model_warnings: of this model and its labels. Refining replaces them.
    """

    task: TaskName = "classification"
    training: Training = dataclasses.field(default_factory=Training)
    selected_by: Notice = dataclasses.field(default_factory=lambda: notice("last_step"))
    selection: Selection | None = None
    decision: Decision | None = None
    verdict: Verdict | None = None
    findings: Notices = ()
    overlap: Overlap = Overlap()

    source: SourceScores | None = None
    source_shares: Shares | None = None
    source_weights: Shares | None = None
    target: TargetScores | None = None
    predicted_shares: Shares | None = None

    estimates: dict[str, Estimate] = dataclasses.field(default_factory=dict)
    recalibration: Gaussian | None = None
    own_estimate: Estimate | None = None
    label_free_estimate: Estimate | None = None
    labelled_rows: int = 0
    validation_score: float | None = None
    rows_to_label: int | None = None

    shifts: tuple[Shift, ...] | None = None
    label_shift: LabelShift | None = None
    unfamiliar_share: float | None = None

    data_warnings: Notices = ()
    model_warnings: Notices = ()

    @property
    def main(self) -> str:
        return MAIN_SCORE[self.task]

    @property
    def metric(self) -> str:
        """What models are compared by."""
        if self.decision:
            return self.decision.leading[0]
        return self.selection.metric if self.selection else self.main

    @property
    def estimate(self) -> Estimate | None:
        return self.estimates.get(self.main)

    @property
    def scores(self) -> Scores | None:
        return self.target.scores if self.target else None

    def with_warnings(self, *, data: Notices = (), model: Notices = ()) -> "Result":
        return dataclasses.replace(
            self,
            data_warnings=self.data_warnings + data,
            model_warnings=self.model_warnings + model,
        )
