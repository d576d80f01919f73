"""`auto`'s judge for classes. The constants here choose what is tried."""

import dataclasses
from typing import Any

import numpy as np

from jaxda.auto import geometry, portfolio, signals, verdict
from jaxda.auto.choice import accuracy
from jaxda.auto.evidence import Evidence, Ruling
from jaxda.auto.portfolio import Candidate
from jaxda.auto.rule import Judgement, Rule, judge, other_metrics
from jaxda.config.schema import Config
from jaxda.data.scaling import Scaler
from jaxda.ensemble.member import Member
from jaxda.errors import InputError
from jaxda.problem.classes import (
    Classes,
    accuracy_of_decisions,
    class_priors,
)
from jaxda.problem.decisions import Aim
from jaxda.problem.problem import Labelled, Problem
from jaxda.result import (
    ESTIMATED,
)

_DISPLACED = 1.5
#: Unless the domains differ by so many times the noise, whatever the priors, little is trained.
_MOVED = 2.0
#: The confidence that a table's controls must lose, and the rehearsal's share of wrong clusters.
_CONFIDENCE_LOST = 0.15
_WRONG_CLUSTERS = 0.1
_LEAST_LOG_WEIGHT = -30.0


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

    @property
    def is_halved(self) -> bool:
        """It shows how far the AUROC of two classes can be believed."""
        problem = self._problem
        is_table = portfolio.kind_of(problem) == "table" and len(problem.output) == 2
        return is_table and portfolio.has_plain_rows(self._config, problem)

    def measure(self, source: Labelled, target: Any) -> geometry.Geometry:
        config, problem = self._config, self._problem
        rescales = problem.kind not in ("counts", "images")
        if problem.kind == "vectors" and not isinstance(source.rows, np.ndarray):
            rescales = False  # ranks would make wide sparse rows dense
        classes = len(problem.output)
        found = geometry.measure(
            source.rows, source.labels, target, classes, rescales, groups=source.groups
        )
        if config.model.start or problem.kind == "images" or portfolio.kind_of(problem) == "table":
            return found
        return found._replace(displaced=_is_displaced(source.rows, target))

    def portfolio(self, first: Member, geometry: geometry.Geometry) -> list[Candidate]:
        config, problem = self._config, self._problem
        candidates = portfolio.plain(config, problem)
        if self._rehearses(geometry):
            candidates += portfolio.clusters(problem, candidates)
        networks = portfolio.networks(config, problem, first, geometry.displaced)
        # The first of them trains beside the others, since it needs no compilation of its own.
        return [each for each in networks[:1] if each == portfolio.RESCALED] + candidates

    def rehearsed(
        self, candidates: list[Candidate], geometry: geometry.Geometry
    ) -> list[Candidate]:
        if not self._rehearses(geometry):
            return []
        quick = [each for each in candidates if portfolio.is_quick(each)]
        return quick if any(each.family != "control" for each in quick) else []

    def further(self, first: Member, evidence: Evidence) -> list[Candidate]:
        config, found = self._config, evidence.geometry
        networks = portfolio.networks(config, self._problem, first, found.displaced)
        networks = [each for each in networks if each.name not in evidence.target]
        if any(each.family == "control" for each in networks):  # of a second view
            return networks
        if not (_has_moved(found) or signals.confidence_lost(evidence) > _CONFIDENCE_LOST):
            return []
        if evidence.kind == "table" and config.model.name == "mlp" and not config.model.start:
            return networks if _networks_have_a_chance(evidence) else []
        return networks

    def _rehearses(self, found: geometry.Geometry) -> bool:
        """Among a few groups, a shift may be real and yet within the distance's noise."""
        assert self._problem.source is not None
        may_have_moved = _has_moved(found) or self._problem.source.groups is not None
        return may_have_moved and portfolio.has_plain_rows(self._config, self._problem)

    def rule(self, evidence: Evidence) -> Ruling:
        judged = judge(evidence, self._rule, self._prevalence)
        delivered = judged.final.on_target(evidence.target)
        believed = judged.believed.on_target(evidence.target)
        output = self._with_decisions(judged, believed)
        at_home = judged.final if judged.keeps_own else judged.unadapted
        held_out = at_home.source(at_home.mean(evidence.held_out))
        source = output.score(held_out, evidence.held_out_labels)

        known = self._prevalence is not None
        recalibration, fitted = other_metrics(evidence, judged, self._rule, priors_are_known=known)
        decided = output.decide(delivered)
        fitted["accuracy"] = accuracy_of_decisions(decided, believed, judged.estimate)
        others = [name for name in (*ESTIMATED, self._aim.metric) if name not in fitted]
        estimates = fitted | recalibration.estimates(delivered, output, others)
        ranking = None if self._aim.metric == "accuracy" else estimates.get("auroc")

        shift = output.label_shift(evidence.prior, believed.mean(axis=0))
        is_news = shift.suspected and not known
        return Ruling(
            blend=judged.final,
            output=output,
            baseline=judged.baseline,
            source=source,
            estimates=estimates,
            recalibration=recalibration.figures(),
            verdict=verdict.verdict(judged, evidence, source, ranking=ranking),
            signals=_signals(judged, evidence),
            held_out_sources=judged.held_out_sources,
            collapsed=judged.collapsed,
            label_shift=shift,
            data_warnings=(*verdict.of_own_scores(evidence), *verdict.of_sources(judged, evidence)),
            model_warnings=(verdict.of_label_shift(shift, evidence, output),) if is_news else (),
        )

    def _with_decisions(self, judged: Judgement, believed: np.ndarray) -> Classes:
        """A threshold that jaxda has chosen is carried over to the scale of the user's scores."""
        output = self._aim.with_decisions(self._problem.classes, believed)
        if not judged.keeps_own or output.weights is None or output.costs or output.threshold:
            return output
        temperature, bias = judged.believed.target
        log_weights = temperature * (np.log(output.weights) + bias)
        weights = np.exp(np.maximum(log_weights - log_weights.max(), _LEAST_LOG_WEIGHT))
        return dataclasses.replace(output, weights=tuple(weights.tolist()))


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


def _has_moved(found: geometry.Geometry) -> bool:
    return found.residual > _MOVED * found.noise


def _networks_have_a_chance(evidence: Evidence) -> bool:
    """On a table, only where the shift has unsettled the controls, and no closed form suits."""
    if evidence.classes < 3 or signals.confidence_lost(evidence) < _CONFIDENCE_LOST:
        return False
    return signals.rehearsed_accuracy(evidence, "clusters") < 1 - _WRONG_CLUSTERS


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
