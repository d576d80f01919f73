"""The record of a choice among candidates."""

from typing import NamedTuple


class Verdict(NamedTuple):
    """Whether the delivered model adapts, and three sentences for a person."""

    adapted: bool
    outcome: str
    accuracy: str
    trust: str


class Estimate(NamedTuple):
    """The accuracy on the target, with its range."""

    value: float
    low: float
    high: float


class LabelShift(NamedTuple):
    """`size` is the total variation between the source's class shares and the target's."""

    size: float
    suspected: bool
    target_shares: dict[str, float]


class Entry(NamedTuple):
    """One candidate. `veto` is why it was left out."""

    name: str
    chosen: bool
    veto: str | None
    signals: dict[str, float]
    validation_score: float | None


class Selection(NamedTuple):
    metric: str
    estimate: Estimate
    verdict: Verdict
    label_shift: LabelShift
    candidates: list[Entry]
    warnings: list[str]
