"""`auto`: many candidates, and a blend of them that needs no target label."""

import dataclasses
from typing import Any, ClassVar

import numpy as np

from jaxda.assess import choice, estimate, verdict
from jaxda.assess.decisions import Aim
from jaxda.assess.evidence import OWN, Evidence
from jaxda.assess.fitted import RULE
from jaxda.assess.geometry import consistency
from jaxda.assess.judgement import Judgement, judge
from jaxda.assess.rule import Rule
from jaxda.assess.selection import Entry, Selection
from jaxda.auto.candidates import Candidates
from jaxda.auto.gather import gather
from jaxda.config.schema import Config
from jaxda.errors import InputError
from jaxda.learners.base import Fitted, Session
from jaxda.predictor.member import Member
from jaxda.problem.outputs import shares
from jaxda.problem.problem import Problem


@dataclasses.dataclass(frozen=True)
class Auto:
    """`module` is a Linen module or class, in place of the config's import path."""

    config: Config
    module: Any = None
    rule: Rule = RULE
    adapts: ClassVar[bool] = True

    def fit(self, problem: Problem, session: Session, start: Member | None = None) -> Fitted:
        aim = Aim.of(problem.classes, self.config.method["metric"], self.config.method["costs"])
        prevalence = _prevalence(self.config, problem)
        trained, evidence = gather(self.config, problem, session, start, self.module)
        judged = judge(evidence, self.rule, prevalence)
        on_target = judged.final.on_target(evidence.target)
        output = aim.output_for(on_target)
        held_out = judged.baseline.source(judged.baseline.mean(evidence.held_out))
        source = output.score(held_out, evidence.held_out_labels)
        expected = estimate.for_decisions(judged.estimate, on_target, output.decide(on_target))
        judged = judged._replace(estimate=expected)
        words = verdict.label_free(judged, evidence, output, source, aim.metric)

        shift = verdict.label_shift(on_target.mean(axis=0), evidence.prior, output)
        warnings = _of_own_scores(evidence)
        if shift.suspected and prevalence is None:
            warnings.append(verdict.shift_warning(shift, output.by_label(evidence.prior)))
        selection = Selection(
            metric=aim.metric,
            baseline=judged.baseline,
            source=source,
            folds=trained.cross_validated,
            estimate=expected,
            verdict=words,
            label_shift=shift,
            candidates=_entries(trained, evidence, judged),
            warnings=warnings + _of_sources(judged, evidence),
            pretended=judged.pretended,
        )
        return trained.fitted(judged.final, output, selection)


def _prevalence(config: Config, problem: Problem) -> np.ndarray | None:
    """The classes that are not named divide the rest as they do in the source."""
    if not config.data.prevalence:
        return None
    assert problem.source is not None
    given = problem.classes.by_number(config.data.prevalence, "data.prevalence")
    others = np.isnan(given) * shares(problem.source.labels, len(given))
    rest = 1 - np.nansum(given)
    if rest < -0.02 or (rest > 0.02 and not others.any()):
        raise InputError(f"the shares in data.prevalence add up to {1 - rest:g}, and not to 1")
    whole = np.nan_to_num(given) + max(rest, 0) * others / (others.sum() or 1)
    return whole / whole.sum()


def _of_sources(judged: Judgement, evidence: Evidence) -> list[str]:
    return [
        f"the other sources predict {each.source} worse than chance would, so its labels may "
        "mean something else; consider leaving it out"
        for each in judged.pretended
        if max(each.adapted, each.baseline) < 0.8 / evidence.classes
    ]


def _of_own_scores(evidence: Evidence) -> list[str]:
    labels = evidence.held_out_labels
    errors = {name: 1 - choice.accuracy(x, labels) for name, x in evidence.held_out.items()}
    own = errors.pop(OWN, 1.0)
    if own > min(errors.values()) / 3 - 0.01:
        return []
    return [
        f"data.scores is {1 - own:.0%} right on the source, and other models at most "
        f"{1 - min(errors.values()):.0%}. If your model was trained on these rows, give its "
        "out-of-fold output for them, or it is trusted too far"
    ]


def _entries(trained: Candidates, evidence: Evidence, judged: Judgement) -> list[Entry]:
    delivered = judged.final.on_target(evidence.target).argmax(axis=1)
    entries = []
    for name, probabilities in evidence.target.items():
        labels, adapts = probabilities.argmax(axis=1), name in evidence.adapted
        signals = {
            "confidence": float(probabilities.max(axis=1).mean()),
            "agreement": float(np.mean(labels == delivered)),
            "consistency": consistency(labels, evidence.geometry.neighbours),
        }
        if adapts:
            signals |= judged.signals[name]
        else:
            held_out = evidence.held_out[name], evidence.held_out_labels
            signals = {"source_accuracy": choice.accuracy(*held_out)} | signals
        weight = judged.final.weights.get(name, 0.0)
        veto = None if weight else "others have more merit"
        entries.append(Entry(name, adapts, weight > 0, weight, veto, signals))
    return entries + trained.failed_entries()
