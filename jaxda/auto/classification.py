"""`auto`'s judge for classes. The constants here choose words, and never a model."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np

from jaxda.auto import geometry, portfolio
from jaxda.auto.choice import accuracy
from jaxda.auto.domains import mean_scores
from jaxda.auto.evidence import Evidence, Ruling
from jaxda.auto.portfolio import Candidate
from jaxda.auto.rule import Judgement, Rule, judge
from jaxda.config.schema import Config
from jaxda.data.scaling import Scaler
from jaxda.ensemble.member import Member
from jaxda.ensemble.recalibration import Recalibration
from jaxda.errors import InputError
from jaxda.problem.classes import (
    Classes,
    accuracy_of_decisions,
    class_priors,
    skill,
    total_variation,
)
from jaxda.problem.decisions import Aim
from jaxda.problem.problem import Labelled, Problem
from jaxda.result import (
    ESTIMATED,
    NOTICED_LABEL_SHIFT,
    OWN_MODEL,
    ClassScores,
    LabelShift,
    Notice,
    Verdict,
    notice,
)

_DISPLACED = 1.5
_NOTICED_CHANGE = 0.02
_NARROW_RANGE = 0.12
_WIDE_RANGE = 0.25
_FEW_ROWS = 200


class ClassJudge:
    """A `Judge` that goes by a `Rule`, and by what the config says of costs and priors."""

    def __init__(self, config: Config, problem: Problem, rule: Rule) -> None:
        self._config = config
        self._problem = problem
        self._rule = rule
        self._aim = Aim.from_method(config.method, problem.output)
        # A mistake in either is found before anything is trained.
        self._aim.costs_of(problem.classes)
        self._prevalence = _prevalence(config, problem)

    def portfolio(self, first: Member, source: Any, target: Any) -> list[list[Candidate]]:
        config, problem = self._config, self._problem
        from_scratch = not config.model.start and problem.kind != "images"
        displaced = from_scratch and _is_displaced(source, target)
        networks = portfolio.networks(config, problem, first, displaced)
        return [networks, portfolio.plain(config, problem)]

    def measure(self, source: Labelled, target: Any) -> geometry.Geometry:
        rescales = self._problem.kind not in ("counts", "images")
        if self._problem.kind == "vectors" and not isinstance(source.rows, np.ndarray):
            rescales = False  # ranks would make wide sparse rows dense
        classes = len(self._problem.output)
        return geometry.measure(
            source.rows, source.labels, target, classes, rescales, groups=source.groups
        )

    def rule(self, evidence: Evidence) -> Ruling:
        judged = judge(evidence, self._rule, self._prevalence)
        on_target = judged.final.on_target(evidence.target)
        output = self._aim.with_decisions(self._problem.classes, on_target)
        held_out = judged.baseline.source(judged.baseline.mean(evidence.held_out))
        source = output.score(held_out, evidence.held_out_labels)
        expected = accuracy_of_decisions(output.decide(on_target), on_target, judged.estimate)
        judged = judged._replace(estimate=expected)
        doubt = 0.1 + 0.25 * judged.moved
        recalibration = Recalibration.independent(
            len(output), likeliest=(0, doubt / 2), slope=(1, doubt), bias=(0, doubt)
        )
        estimates = recalibration.estimates(on_target, output, [*ESTIMATED, self._aim.metric])
        shift = output.label_shift(evidence.prior, on_target.mean(axis=0))
        is_news = shift.suspected and self._prevalence is None
        return Ruling(
            blend=judged.final,
            output=output,
            baseline=judged.baseline,
            source=source,
            estimates=estimates | {"accuracy": expected},
            recalibration=recalibration.figures(),
            verdict=verdict(judged, evidence, output, source, self._aim.metric),
            signals=_signals(judged, evidence),
            held_out_sources=judged.held_out_sources,
            label_shift=shift,
            data_warnings=(*_of_own_scores(evidence), *_of_sources(judged, evidence)),
            model_warnings=(_of_label_shift(shift, evidence, output),) if is_news else (),
        )


def verdict(
    judged: Judgement, evidence: Evidence, output: Classes, source: ClassScores, metric: str
) -> Verdict:
    before = judged.baseline.mean(evidence.target).argmax(axis=1)
    after = judged.final.on_target(evidence.target)
    changed = float(np.mean(after.argmax(axis=1) != before))
    ambiguity = _ambiguity(judged, evidence, before)
    kind: Literal["helped", "unclear", "unadapted"]
    if judged.helped:
        kind = "helped"
        outcome = [notice("probably_helped", changed=changed, reason=_reason(judged, evidence))]
    elif changed >= _NOTICED_CHANGE or ambiguity:
        kind = "unclear"
        outcome = [notice("unclear", changed=changed)]
    else:
        kind = "unadapted"
        outcome = [notice("unadapted")]
    if sources := judged.held_out_sources:
        outcome.append(notice("sources_accuracy", **mean_scores(sources)))

    remarks: list[Notice] = []
    commonest = float(after.mean(axis=0).max())
    if commonest >= judged.estimate.value - 0.02:
        remarks.insert(0, notice("no_better_than_commonest", share=commonest))
    trust = [_trust(judged, len(before), source, ambiguous=bool(ambiguity))]
    if ambiguity:
        trust.append(notice("two_readings", apart=ambiguity))
    trust.append(notice("label_free"))
    return Verdict(kind, tuple(outcome), tuple(remarks), tuple(trust))


def _prevalence(config: Config, problem: Problem) -> np.ndarray | None:
    """The classes that are not named divide the rest as they do in the source."""
    if not config.data.prevalence:
        return None
    assert problem.source is not None
    given = problem.classes.by_number(config.data.prevalence, "data.prevalence")
    others = np.isnan(given) * class_priors(problem.source.labels, len(given))
    rest = 1 - np.nansum(given)
    if rest < -0.02 or (rest > 0.02 and not others.any()):
        raise InputError(f"the shares in data.prevalence add up to {1 - rest:g}, and not to 1")
    whole = np.nan_to_num(given) + max(rest, 0) * others / (others.sum() or 1)
    return whole / whole.sum()


def _is_displaced(source: Any, target: Any) -> bool:
    """Whether standardising each domain brings the target much nearer to the source.

    A change of class priors alone doesn't: the target's rows are then near already.
    """
    if not (isinstance(source, np.ndarray) and isinstance(target, np.ndarray)):
        return False
    each = Scaler.fit(["standardize_per_domain"], source, target)
    standardised = each.apply(source, "source"), each.apply(target, "target")
    return geometry.remoteness(source, target) > _DISPLACED * geometry.remoteness(*standardised)


def _signals(judged: Judgement, evidence: Evidence) -> dict[str, dict[str, float]]:
    delivered = judged.final.on_target(evidence.target).argmax(axis=1)
    found: dict[str, dict[str, float]] = {name: {} for name in evidence.target}
    for name, held_out in evidence.held_out.items():
        found[name]["source_accuracy"] = accuracy(held_out, evidence.held_out_labels)
    for name, probabilities in evidence.target.items():
        labels = probabilities.argmax(axis=1)
        found[name]["confidence"] = float(probabilities.max(axis=1).mean())
        found[name]["agreement"] = float(np.mean(labels == delivered))
        found[name]["consistency"] = geometry.consistency(labels, evidence.geometry.neighbours)
        found[name] |= judged.signals.get(name, {})
    return found


def _reason(judged: Judgement, evidence: Evidence) -> str:
    """The code of why adapting helped."""
    weights = judged.final.weights
    if sum(weights.get(name, 0) for name in evidence.adapted) > 0.25:
        return "by_clusters"
    if OWN_MODEL in judged.baseline.weights and weights.get(OWN_MODEL, 0) < 0.75:
        return "by_other_models"
    return "by_priors"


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


def _trust(judged: Judgement, rows: int, source: ClassScores, *, ambiguous: bool) -> Notice:
    width = judged.estimate.high - judged.estimate.low
    doubts = {
        "poor_on_source": skill(source) < 0.2,
        "small_target": rows < _FEW_ROWS,
        "ambiguous_shift": ambiguous,
        "wide_range": width > _WIDE_RANGE,
    }
    if found := [doubt for doubt, holds in doubts.items() if holds]:
        return notice("trust_little", doubts=found)
    return notice("trust_well") if width < _NARROW_RANGE else notice("trust_moderately")


def _of_label_shift(shift: LabelShift, evidence: Evidence, output: Classes) -> Notice:
    source, target = output.by_label(evidence.prior), shift.target_shares
    label = max(source, key=lambda name: abs(target[name] - source[name]))
    return notice("label_shift", label=label, old=source[label], new=target[label])


def _of_sources(judged: Judgement, evidence: Evidence) -> Iterator[Notice]:
    for each in judged.held_out_sources:
        if max(each.adapted, each.baseline) < 0.8 / evidence.classes:
            yield notice("source_below_chance", name=each.source)


def _of_own_scores(evidence: Evidence) -> Iterator[Notice]:
    """The user's model is suspect if it makes under a third of the others' mistakes."""
    labels = evidence.held_out_labels
    errors = {name: 1 - accuracy(outputs, labels) for name, outputs in evidence.held_out.items()}
    own = errors.pop(OWN_MODEL, 1.0)
    best = min(errors.values())
    if own <= best / 3 - 0.01:
        yield notice("own_scores_in_sample", own=1 - own, others=1 - best)
