"""The rule for classes: from the evidence to a blend, its estimates and a claim."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from jaxda.auto import choice, domains, estimate, own, priors, signals
from jaxda.auto.evidence import Evidence
from jaxda.auto.recalibrate import recalibration
from jaxda.auto.signals import Signals
from jaxda.ensemble.blend import Blend, pruned
from jaxda.ensemble.recalibration import Recalibration
from jaxda.problem.classes import Classes
from jaxda.result import OWN_MODEL, Estimate, HeldOutSource

Terms = Mapping[str, float]

#: Even known priors leave this much doubt of a class's log odds.
_KNOWN_PRIORS = 0.05


class Rule(NamedTuple):
    """Its constants, whose values are in `fitted.py`.

    `Terms` are the coefficients of a linear function of signals.

    Attributes:
        sharpness: how fast a control's weight falls with its cross-validated Brier score.
        tolerance: how many times its noise a distance between the domains must be, to count.
        rescaled, clusters: the log of those candidates' weight, relative to all before them.
        networks: the log odds that one is right where it and the baseline disagree.
        inverse_temperature: how fast a network's weight grows with those.
        log_prior: what is added to its log weight, for each kind of data.
        accuracy: the logit of the accuracy on the target, on a scale that starts at chance.
        auroc: what is added to the AUROC that two classes' probabilities expect.
        log_odds: what is added to the log odds that they expect of the second class.
        accuracy_margin, auroc_margin, log_odds_margin: the log of half of each one's 90% range.
        claim: the least expected gain for which "helped" is said.
    """

    sharpness: float
    tolerance: float
    rescaled: Terms = {}  # noqa: RUF012
    clusters: Terms = {}  # noqa: RUF012
    networks: Terms = {}  # noqa: RUF012
    inverse_temperature: float = 0.0
    log_prior: Terms = {}  # noqa: RUF012
    accuracy: Terms = {}  # noqa: RUF012
    accuracy_margin: Terms = {}  # noqa: RUF012
    auroc: Terms = {}  # noqa: RUF012
    auroc_margin: Terms = {}  # noqa: RUF012
    log_odds: Terms = {}  # noqa: RUF012
    log_odds_margin: Terms = {}  # noqa: RUF012
    claim: float = 0.0


class Judgement(NamedTuple):
    """What the rule makes of the evidence.

    Attributes:
        unadapted: the controls' blend, with any own model, calibrated on the source.
        baseline: the model to beat, which is that blend or the user's own model.
        believed: the blend to deliver, calibrated for the target.
        signals: each adapted candidate's.
        collapsed: those that were left out for merging classes.
        moved: how sure it is that more has changed than the class priors.
        estimate: the accuracy of the believed labels.
        gain: the accuracy that they expect to have over the baseline's.
        helped: whether that is enough to say so.
        against_own: what the source's folds show of any own model.
    """

    unadapted: Blend
    baseline: Blend
    believed: Blend
    signals: dict[str, Signals]
    collapsed: tuple[str, ...]
    moved: float
    estimate: Estimate
    gain: float
    helped: bool
    held_out_sources: tuple[HeldOutSource, ...] = ()
    against_own: own.Comparison | None = None
    keeps_own: bool = False

    @property
    def final(self) -> Blend:
        """The blend to deliver. The user's own model is delivered as it is."""
        return self.baseline if self.keeps_own else self.believed


def judge(evidence: Evidence, rule: Rule, prevalence: np.ndarray | None = None) -> Judgement:
    """`prevalence` is the target's class priors, if they are known."""
    collapsed = signals.collapsed(evidence)
    evidence = evidence.without(collapsed)
    base = baseline = choice.baseline(evidence, rule.sharpness)
    against_own = None
    if OWN_MODEL in evidence.held_out:
        base, against_own = own.kept_or_blended(base, evidence)
        baseline = Blend({OWN_MODEL: 1.0})
    found = signals.of_candidates(evidence, base, rule.tolerance)
    final = choose(evidence, base, found, rule)
    sources = domains.scores(final, base, evidence.domains, Classes(tuple(range(evidence.classes))))
    final = domains.reweighted(final, evidence.domains)
    final, expected = _calibrated(evidence, base, final, rule, prevalence)

    # A new calibration of the user's model is no gain by adapting.
    gain = expected_gain(final.on_target(evidence.target), base.on_target(evidence.target))
    borne_out = not sources or sum(each.adapted - each.baseline for each in sources) > 0
    helped = gain > rule.claim and borne_out
    keeps_own = False
    if against_own and not helped:
        final, expected = _calibrated(evidence, base, base, rule, prevalence)
        keeps_own = not against_own.share and prevalence is None
    return Judgement(
        unadapted=base,
        baseline=baseline,
        believed=final,
        signals=found,
        collapsed=collapsed,
        moved=signals.chance_moved(evidence, rule.tolerance),
        estimate=expected,
        gain=gain,
        helped=helped,
        held_out_sources=sources,
        against_own=against_own,
        keeps_own=keeps_own,
    )


def choose(evidence: Evidence, base: Blend, found: Mapping[str, Signals], rule: Rule) -> Blend:
    """Each family in turn challenges the blend so far. It then allows for the target's priors."""
    rescaled = evidence.named("rescaled")
    clusters = evidence.named("clusters")
    networks = evidence.named("adapted")
    log_prior = rule.log_prior.get(evidence.kind, 0.0)
    rounds = (
        {name: weigh(rule.rescaled, found[name]) - np.log(len(rescaled)) for name in rescaled},
        {name: weigh(rule.clusters, found[name]) for name in clusters},
        {
            name: log_prior
            + rule.inverse_temperature * weigh(rule.networks, found[name])
            - np.log(len(networks))
            for name in networks
        },
    )
    blend, moved = base, signals.chance_moved(evidence, rule.tolerance)
    for log_weights in rounds:
        blend = choice.challenged(blend, log_weights, moved=moved)
    bias = priors.pure_shift(evidence, base, rule.tolerance)
    return blend._replace(weights=pruned(blend.weights), target=blend.target.shifted(bias))


def conclude(
    evidence: Evidence, final: Blend, found: Signals, rule: Rule
) -> tuple[Blend, Estimate]:
    """The blend, made as sure as its estimate of the accuracy, and that estimate."""
    value = float(estimate.expected_accuracy(weigh(rule.accuracy, found), found))
    margin = float(np.exp(weigh(rule.accuracy_margin, found | error_signal(value))))
    expected = Estimate(value, max(value - margin, 0.0), min(value + margin, 1.0))
    # Between two classes, tempering would mostly make the rarer one commoner.
    if evidence.classes == 2 and not found["networks"]:
        return final, expected
    calibration = estimate.as_sure_as(final.target, final.mean(evidence.target), value)
    return final._replace(target=calibration), expected


def other_metrics(
    evidence: Evidence, judged: Judgement, rule: Rule, *, priors_are_known: bool = False
) -> tuple[Recalibration, dict[str, Estimate]]:
    """How far the delivered probabilities can be believed, and with two classes their AUROC."""
    delivered = judged.final.on_target(evidence.target)
    believed = judged.believed.on_target(evidence.target)
    shares, score, estimates = believed.mean(axis=0), judged.estimate, {}
    found = estimate.of_priors(evidence, judged.unadapted, believed, rule.tolerance)
    margin = float(np.exp(weigh(rule.log_odds_margin, found)))
    if evidence.classes == 2:
        found |= estimate.of_two_classes(evidence, judged.unadapted, believed)
        found |= error_signal(min(found["expected_auroc"], 1))
        value = float(np.clip(found["expected_auroc"] + weigh(rule.auroc, found), 0.5, 1))
        reach = float(np.exp(weigh(rule.auroc_margin, found)))
        score = estimates["auroc"] = Estimate(value, max(value - reach, 0), min(value + reach, 1))
        if not priors_are_known:
            shares = special.softmax([0, found["log_odds"] + weigh(rule.log_odds, found)])
    margin = _KNOWN_PRIORS if priors_are_known else margin
    return recalibration(delivered, score, priors=shares, priors_margin=margin), estimates


def weigh(coefficients: Terms, found: Terms) -> float:
    """The sum of the products. The coefficient named `constant` stands alone."""
    found = {"constant": 1.0, **found}
    return sum(coefficient * found[name] for name, coefficient in coefficients.items())


def error_signal(accuracy: float) -> Signals:
    """The fewer mistakes are expected, the less an estimate can be off."""
    return {"error": float(np.log(1.01 - accuracy))}


def expected_gain(probabilities: np.ndarray, other: np.ndarray) -> float:
    """The accuracy that these probabilities expect their labels to have over the other's."""
    believed = probabilities[np.arange(len(other)), other.argmax(axis=1)]
    return float(np.mean(probabilities.max(axis=1) - believed))


def _calibrated(
    evidence: Evidence, base: Blend, final: Blend, rule: Rule, prevalence: np.ndarray | None
) -> tuple[Blend, Estimate]:
    final = priors.with_prevalence(final, evidence, prevalence)
    found = estimate.signals(evidence, base, final, rule.tolerance)
    final, expected = conclude(evidence, final, found, rule)
    # Tempering has drawn the priors together.
    return priors.with_prevalence(final, evidence, prevalence), expected
