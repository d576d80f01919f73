"""What a learner is."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from jaxda.assess.selection import Selection
from jaxda.data.scaling import Scaler, Step
from jaxda.errors import InputError
from jaxda.predictor.member import Ensemble, Member
from jaxda.problem import sources
from jaxda.problem.problem import Labelled, Problem
from jaxda.problem.quantity import Output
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
        selection, candidates: how a learner of learners chose, and from what.
    """

    model: Ensemble
    steps: int
    seconds: float
    selected_by: str
    output: Output | None = None
    selection: Selection | None = None
    candidates: dict[str, Member] = {}  # noqa: RUF012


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
    inputs, window = problem.inputs, getattr(problem.inputs.encoder, "window", None)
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
    )


def on_source(member: Member, source: Labelled) -> np.ndarray:
    """Its output for source rows, with each source scaled as it was in training."""
    rows = sources.scaled(source, member.scaler).rows
    return dataclasses.replace(member, scaler=Scaler()).probabilities(rows, "source")


def require_vectors(problem: Problem, who: str) -> None:
    if problem.kind == "images":
        raise InputError(f"{who} take feature vectors; for images, use a frozen backbone")
