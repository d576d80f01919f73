"""The record of a choice among candidates."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from jaxda.assess.choice import Blend
from jaxda.assess.estimate import Estimate
from jaxda.assess.rehearsal import Outcome
from jaxda.problem.outputs import Scores
from jaxda.problem.quantity import Errors


class Verdict(NamedTuple):
    """`adapted` claims a gain over the baseline. The last three are sentences for a person."""

    adapted: bool
    kind: Literal["helped", "unclear", "unadapted"]
    outcome: str
    accuracy: str
    trust: str


class LabelShift(NamedTuple):
    """`size` is the total variation between the source's class shares and the target's."""

    size: float
    suspected: bool
    target_shares: dict[str, float]


class Entry(NamedTuple):
    """One candidate. `veto` is why it has no weight."""

    name: str
    adapts: bool
    chosen: bool
    weight: float
    veto: str | None
    signals: dict[str, float]
    validation_score: float | None = None


class Selection(NamedTuple):
    """`source` scores the baseline on source rows: `folds` of them by cross-validation, if any."""

    metric: str
    baseline: Blend
    source: Scores | Errors
    folds: int
    estimate: Estimate
    verdict: Verdict
    label_shift: LabelShift | None
    candidates: list[Entry]
    warnings: list[str]
    pretended: Sequence[Outcome] = ()
