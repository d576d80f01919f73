"""The whole rule: from the evidence to a blend, an estimate and a claim."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from jaxda.assess import choice, estimate, priors, rehearsal
from jaxda.assess.choice import Blend
from jaxda.assess.estimate import Estimate
from jaxda.assess.evidence import OWN, Evidence
from jaxda.assess.rule import Rule, Terms, weigh


class Judgement(NamedTuple):
    """What is made of the evidence.

    Attributes:
        signals: each adapted candidate's.
        moved: how sure it is that more has changed than the class shares.
        gain: the accuracy that `final` expects to have over `baseline`.
        helped: whether that is enough to say so.
        pretended: how it did on each source that stood in for the target.
    """

    baseline: Blend
    final: Blend
    signals: dict[str, dict[str, float]]
    moved: float
    estimate: Estimate
    gain: float
    helped: bool
    pretended: Sequence[rehearsal.Outcome] = ()


def judge(evidence: Evidence, rule: Rule, prevalence: np.ndarray | None = None) -> Judgement:
    """`prevalence` is the target's class shares, if they are known."""
    base = choice.baseline(evidence, rule.sharpness)
    signals = choice.signals(evidence, base, rule.tolerance)
    final = choose(evidence, base, signals, rule)
    pretended = rehearsal.outcomes(final, base, evidence.rehearsals)
    final = rehearsal.reweighted(final, evidence.rehearsals)
    if prevalence is not None:
        final = _with_prevalence(final, evidence, prevalence)
    found = estimate.signals(evidence, base, final, rule.tolerance)
    final, expected, gain = conclude(evidence, base, final, found, rule)
    if prevalence is not None:  # tempering has drawn the shares together
        final = _with_prevalence(final, evidence, prevalence)
    if OWN in evidence.held_out:  # the claim is then against the user's model alone
        base = base._replace(weights={OWN: 1.0})
        gain = _gain(final.on_target(evidence.target), evidence.target[OWN])
    moved = evidence.geometry.moved(rule.tolerance)
    borne_out = not pretended or sum(x.adapted - x.baseline for x in pretended) > 0
    helped = gain > rule.claim and borne_out
    return Judgement(base, final, signals, moved, expected, gain, helped, pretended)


def choose(evidence: Evidence, base: Blend, signals: Mapping[str, Terms], rule: Rule) -> Blend:
    """Weighs the candidates, and allows for the target's class shares."""
    merits = {name: weigh(rule.merit, each) for name, each in signals.items()}
    moved = evidence.geometry.moved(rule.tolerance)
    blend = choice.blend(base, merits, rule.boldness, rule.lean.get(evidence.kind, 0.0), moved)
    bias = rule.probe.get(evidence.kind, 0.0) * priors.probed_shift(evidence, blend)
    bias = bias + priors.pure_shift(evidence, base, rule.tolerance)
    return blend._replace(target=blend.target.shifted(bias))


def conclude(
    evidence: Evidence, base: Blend, final: Blend, signals: Terms, rule: Rule
) -> tuple[Blend, Estimate, float]:
    """The blend, made as sure as its estimate; that estimate; and the gain that it expects."""
    expected, mean = estimate.estimate(signals, rule), final.mean(evidence.target)
    calibration = estimate.as_sure_as(final.target, mean, expected.value)
    gain = _gain(calibration(mean), base.mean(evidence.target))
    return final._replace(target=calibration), expected, gain


def _gain(probabilities: np.ndarray, other: np.ndarray) -> float:
    believed = probabilities[np.arange(len(other)), other.argmax(axis=1)]
    return float(np.mean(probabilities.max(axis=1) - believed))


def _with_prevalence(blend: Blend, evidence: Evidence, prevalence: np.ndarray) -> Blend:
    bias = priors.bias_for_shares(blend.on_target(evidence.target), prevalence)
    return blend._replace(target=blend.target.shifted(bias))
