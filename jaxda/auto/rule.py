"""The rule for classes: from the evidence to a blend, an estimate and a claim."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from jaxda.auto import choice, domains, estimate, priors
from jaxda.auto.evidence import Evidence
from jaxda.ensemble.blend import Blend
from jaxda.problem.classes import Classes
from jaxda.result import OWN_MODEL, Estimate, HeldOutSource

Terms = Mapping[str, float]


class Rule(NamedTuple):
    """Its constants, whose values are in `fitted.py`.

    `log_odds`, `accuracy` and `spread` are the coefficients of linear functions of signals.

    Attributes:
        sharpness: how fast a control's weight falls with its cross-validated Brier score.
        tolerance: how many times its noise a distance between the domains must be, to count.
        log_odds: that an adapted candidate is right where it and the baseline disagree.
        inverse_temperature: how fast its weight grows with those.
        log_prior: what is added to its log weight, for each kind of data.
        accuracy: the logit of the accuracy on the target.
        spread: the log of half the range's width.
        claim: the least expected gain for which "helped" is said.
    """

    sharpness: float
    tolerance: float
    log_odds: Terms
    inverse_temperature: float
    log_prior: Terms
    accuracy: Terms
    spread: Terms
    claim: float


class Judgement(NamedTuple):
    """What the rule makes of the evidence.

    Attributes:
        signals: each adapted candidate's.
        moved: how sure it is that more has changed than the class priors.
        gain: the accuracy that `final` expects to have over `baseline`.
        helped: whether that is enough to say so.
    """

    baseline: Blend
    final: Blend
    signals: dict[str, dict[str, float]]
    moved: float
    estimate: Estimate
    gain: float
    helped: bool
    held_out_sources: tuple[HeldOutSource, ...] = ()


def judge(evidence: Evidence, rule: Rule, prevalence: np.ndarray | None = None) -> Judgement:
    """`prevalence` is the target's class priors, if they are known."""
    base = choice.baseline(evidence, rule.sharpness)
    signals = choice.signals(evidence, base, rule.tolerance)
    final = choose(evidence, base, signals, rule)
    sources = domains.scores(final, base, evidence.domains, Classes(tuple(range(evidence.classes))))
    final = domains.reweighted(final, evidence.domains)
    if prevalence is not None:
        final = _with_prevalence(final, evidence, prevalence)
    found = estimate.signals(evidence, base, final, rule.tolerance)
    final, expected, gain = conclude(evidence, base, final, found, rule)
    if prevalence is not None:  # tempering has drawn the priors together
        final = _with_prevalence(final, evidence, prevalence)
    if OWN_MODEL in evidence.held_out:  # the claim is then against the user's model alone
        base = base._replace(weights={OWN_MODEL: 1.0})
        gain = _gain(final.on_target(evidence.target), evidence.target[OWN_MODEL])
    moved = evidence.geometry.moved(rule.tolerance)
    borne_out = not sources or sum(each.adapted - each.baseline for each in sources) > 0
    helped = gain > rule.claim and borne_out
    return Judgement(base, final, signals, moved, expected, gain, helped, sources)


def choose(evidence: Evidence, base: Blend, signals: Mapping[str, Terms], rule: Rule) -> Blend:
    """Weighs the candidates, and allows for the target's class priors."""
    blend = choice.blend(
        base,
        {name: weigh(rule.log_odds, each) for name, each in signals.items()},
        inverse_temperature=rule.inverse_temperature,
        log_prior=rule.log_prior.get(evidence.kind, 0.0),
        moved=evidence.geometry.moved(rule.tolerance),
    )
    bias = priors.pure_shift(evidence, base, rule.tolerance)
    return blend._replace(target=blend.target.shifted(bias))


def conclude(
    evidence: Evidence, base: Blend, final: Blend, signals: Terms, rule: Rule
) -> tuple[Blend, Estimate, float]:
    """The blend, made as sure as its estimate; that estimate; and the gain that it expects."""
    value = float(estimate.expected_accuracy(weigh(rule.accuracy, signals), signals))
    margin = float(np.exp(weigh(rule.spread, signals)))
    expected = Estimate(value, max(value - margin, 0.0), min(value + margin, 1.0))
    mean = final.mean(evidence.target)
    calibration = estimate.as_sure_as(final.target, mean, value)
    gain = _gain(calibration(mean), base.mean(evidence.target))
    return final._replace(target=calibration), expected, gain


def weigh(coefficients: Terms, signals: Terms) -> float:
    """The sum of the products. The coefficient named `constant` stands alone."""
    signals = {"constant": 1.0, **signals}
    return sum(coefficient * signals[name] for name, coefficient in coefficients.items())


def _gain(probabilities: np.ndarray, other: np.ndarray) -> float:
    believed = probabilities[np.arange(len(other)), other.argmax(axis=1)]
    return float(np.mean(probabilities.max(axis=1) - believed))


def _with_prevalence(blend: Blend, evidence: Evidence, prevalence: np.ndarray) -> Blend:
    bias = priors.bias_for_priors(blend.on_target(evidence.target), prevalence)
    return blend._replace(target=blend.target.shifted(bias))
