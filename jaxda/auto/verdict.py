"""What `auto` says of its classifier. The constants here choose words, and never a model."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from jaxda.auto.choice import accuracy
from jaxda.auto.domains import mean_scores
from jaxda.auto.evidence import Evidence
from jaxda.auto.rule import Judgement
from jaxda.problem.classes import Classes, class_priors, skill, total_variation
from jaxda.result import (
    NOTICED_LABEL_SHIFT,
    OWN_MODEL,
    ClassScores,
    Estimate,
    LabelShift,
    Notice,
    Verdict,
    notice,
)

_NOTICED_CHANGE = 0.02
_NARROW_RANGE = 0.12
_WIDE_RANGE = 0.25
_FEW_ROWS = 200

Kind = Literal["helped", "unclear", "unadapted"]


def verdict(
    judged: Judgement, evidence: Evidence, source: ClassScores, *, ranking: Estimate | None = None
) -> Verdict:
    """`ranking` is the estimated AUROC, if that leads in the place of the accuracy."""
    before = judged.baseline.mean(evidence.target).argmax(axis=1)
    after = judged.final.on_target(evidence.target)
    changed = float(np.mean(after.argmax(axis=1) != before))
    ambiguity = _ambiguity(judged, evidence, before)
    kind, outcome = _outcome(judged, evidence, changed=changed, ambiguous=bool(ambiguity))
    if sources := judged.held_out_sources:
        outcome.append(notice("sources_accuracy", **mean_scores(sources)))

    remarks = []
    commonest = float(judged.believed.on_target(evidence.target).mean(axis=0).max())
    if ranking is None and commonest >= judged.estimate.value - 0.02:
        remarks.append(notice("no_better_than_commonest", share=commonest))
    trust = [_trust(ranking or judged.estimate, len(before), source, ambiguous=bool(ambiguity))]
    if ambiguity:
        trust.append(notice("two_readings", apart=ambiguity))
    trust.append(notice("label_free"))
    return Verdict(kind, tuple(outcome), tuple(remarks), tuple(trust))


def _outcome(
    judged: Judgement, evidence: Evidence, *, changed: float, ambiguous: bool
) -> tuple[Kind, list[Notice]]:
    """Which model is delivered, and why."""
    own_weight = judged.final.weights.get(OWN_MODEL, 0.0)
    if judged.helped:
        outcome = [notice("probably_helped", changed=changed, reason=_reason(judged, evidence))]
        if judged.against_own:
            outcome.append(notice("own_model_weight", weight=own_weight))
        return "helped", outcome
    if judged.keeps_own:
        return "unadapted", [notice("own_model_kept")]
    if (found := judged.against_own) and found.share:
        figures = {"metric": "auroc", "own": found.own, "blended": found.blended}
        return "unclear", [notice("own_model_outdone", weight=own_weight, **figures)]
    if found:
        return "unclear", [notice("own_model_shifted")]
    if changed >= _NOTICED_CHANGE or ambiguous:
        return "unclear", [notice("unclear", changed=changed)]
    return "unadapted", [notice("barely_adapted") if changed else notice("unadapted")]


def _reason(judged: Judgement, evidence: Evidence) -> str:
    """The code of why adapting helped."""
    weights = judged.final.weights
    rescaled = sum(weights.get(name, 0) for name in evidence.named("rescaled"))
    others = sum(weights.get(name, 0) for name in evidence.adapted) - rescaled
    if others > 0.25:
        return "by_clusters"
    return "by_rescaling" if rescaled + others > 0.25 else "by_priors"


def _ambiguity(judged: Judgement, evidence: Evidence, before: np.ndarray) -> float:
    """A skewed prediction may mean other priors, or features that have moved.

    This is the share of the rows on which those readings differ, or 0 if one of them is plain.
    """
    skew = total_variation(class_priors(before, evidence.classes), evidence.prior)
    if skew <= NOTICED_LABEL_SHIFT or judged.moved < 0.5 or judged.helped or not evidence.adapted:
        return 0.0
    adapted = np.mean([evidence.target[name] for name in evidence.adapted], axis=0)
    apart = float(np.mean(adapted.argmax(axis=1) != before))
    return apart if apart > NOTICED_LABEL_SHIFT else 0.0


def _trust(estimate: Estimate, rows: int, source: ClassScores, *, ambiguous: bool) -> Notice:
    width = estimate.high - estimate.low
    doubts = {
        "poor_on_source": skill(source) < 0.2,
        "small_target": rows < _FEW_ROWS,
        "ambiguous_shift": ambiguous,
        "wide_range": width > _WIDE_RANGE,
    }
    if found := [doubt for doubt, holds in doubts.items() if holds]:
        return notice("trust_little", doubts=found)
    return notice("trust_well") if width < _NARROW_RANGE else notice("trust_moderately")


def of_label_shift(shift: LabelShift, evidence: Evidence, output: Classes) -> Notice:
    source, target = output.by_label(evidence.prior), shift.target_shares
    label = max(source, key=lambda name: abs(target[name] - source[name]))
    return notice("label_shift", label=label, old=source[label], new=target[label])


def of_sources(judged: Judgement, evidence: Evidence) -> Iterator[Notice]:
    for each in judged.held_out_sources:
        if max(each.adapted, each.baseline) < 0.8 / evidence.classes:
            yield notice("source_below_chance", name=each.source)


def of_own_scores(evidence: Evidence) -> Iterator[Notice]:
    """The user's model is suspect if it makes under a third of the others' mistakes."""
    labels = evidence.held_out_labels
    errors = {name: 1 - accuracy(outputs, labels) for name, outputs in evidence.held_out.items()}
    own = errors.pop(OWN_MODEL, 1.0)
    best = min(errors.values())
    if own <= best / 3 - 0.01:
        yield notice("own_scores_in_sample", own=1 - own, others=1 - best)
