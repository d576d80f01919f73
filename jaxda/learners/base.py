"""What a learner is."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from jaxda.data.scaling import Scaler, Step
from jaxda.ensemble.ensemble import Ensemble
from jaxda.ensemble.member import Member
from jaxda.errors import InputError
from jaxda.problem import sources
from jaxda.problem.classes import wilson
from jaxda.problem.output import Output
from jaxda.problem.problem import Labelled, Problem
from jaxda.result import ClassScores, Notice, Result, Scores, SourceScores
from jaxda.store.folder import RunFolder


@dataclasses.dataclass(frozen=True)
class Session:
    """What surrounds one fit.

    Attributes:
        folder: where it logs, and keeps what it would resume from. Without one it runs in memory.
        monitor: scores a member on the target's labels, for the log alone.
        name, offset: what the log calls this fit, and the steps of those before it.
        records: given for a brief fit beside others, which has no folder. It logs here, draws no
            bar, and pads its rows to share a compilation.
    """

    folder: RunFolder | None = None
    monitor: Callable[[Member], float] | None = None
    name: str | None = None
    offset: int = 0
    records: list[dict[str, Any]] | None = None

    @property
    def is_brief(self) -> bool:
        return self.records is not None

    def log(self, record: dict[str, Any]) -> None:
        if self.records is not None:
            self.records.append(record)
        elif self.folder:
            self.folder.log(record)


class Fitted(NamedTuple):
    """A trained model, the step that it ended at, and what it took.

    Attributes:
        output: the problem's, with any rule for decisions or intervals that was fitted.
        candidates, result: what a learner of learners chose from, and what it found.
    """

    model: Ensemble
    steps: int
    seconds: float
    selected_by: Notice
    output: Output | None = None
    candidates: dict[str, Member] = {}  # noqa: RUF012
    result: Result = Result()


class Learner(Protocol):
    @property
    def adapts(self) -> bool:
        """Whether the target shapes the model. A better one that doesn't is no gain of adapting."""

    def fit(self, problem: Problem, session: Session, start: Member | None = None) -> Fitted:
        """Trains, or resumes. `start` is a trained member to go on from."""


def fit_scaler(steps: tuple[Step, ...], problem: Problem, start: Member | None) -> Scaler:
    if start:
        return start.scaler.retarget(problem.target)
    assert problem.source is not None
    inputs = problem.inputs
    window = inputs.window
    for step, fits in {"words": inputs.texts.columns, "summarize": window}.items():
        if step in steps and not (fits and steps[0] == step):
            needs = "text" if step == "words" else "signals"
            raise InputError(f"data.preprocess: {step} is for {needs}, and must come first")
    # The user's model may have been trained on the source, where its output would then mislead.
    first, stop = inputs.texts.words * bool(inputs.texts.encoder), -inputs.score_features or None
    if "words" in steps:
        first, stop = 0, inputs.texts.words
    columns = (first, stop) if first or stop else None
    dense = bool(first) and not getattr(inputs.encoder, "sparse", False)
    return Scaler.fit(
        steps,
        problem.source.rows,
        problem.target,
        columns=columns,
        dense=dense,
        window=window or (),
        guard=problem.guard,
    )


def on_source(member: Member, source: Labelled) -> np.ndarray:
    """Its output for source rows, with each source scaled as it was in training."""
    rows = sources.scaled(source, member.scaler).rows
    return dataclasses.replace(member, scaler=Scaler()).probabilities(rows, "source")


def source_scores(scored_on: Any, scores: Scores, unseen_rows: int) -> SourceScores:
    """With a range, if the scores are a classifier's on rows that it never saw."""
    if not (unseen_rows and isinstance(scores, ClassScores)):
        return SourceScores(scored_on, scores)
    _, low, high = wilson(round(scores.accuracy * unseen_rows), unseen_rows)
    return SourceScores(scored_on, scores, (low, high))


def require_vectors(problem: Problem, who: str) -> None:
    if problem.kind == "images":
        raise InputError(f"{who} take feature vectors; for images, use a frozen backbone")
