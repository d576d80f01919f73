"""`auto`: many candidates, and a blend of them that needs no target label."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar

from jaxda.auto.candidates import Candidates
from jaxda.auto.classification import ClassJudge
from jaxda.auto.evidence import Evidence, Ruling
from jaxda.auto.fitted import RULE
from jaxda.auto.gather import Judge, gather
from jaxda.auto.regression import RegressionJudge
from jaxda.auto.rule import Rule
from jaxda.config.schema import Config
from jaxda.ensemble.member import Member
from jaxda.learners.base import Fitted, Session, source_scores
from jaxda.problem.decisions import Aim
from jaxda.problem.problem import Problem
from jaxda.result import Candidate, Result, Selection, TaskName, notice

JUDGES: dict[TaskName, Callable[[Config, Problem, Rule], Judge]] = {
    "classification": ClassJudge,
    "regression": RegressionJudge,
}


@dataclasses.dataclass(frozen=True)
class Auto:
    """`module` is a Linen module or class, in place of the config's import path."""

    config: Config
    module: Any = None
    rule: Rule = RULE
    adapts: ClassVar[bool] = True

    def fit(self, problem: Problem, session: Session, start: Member | None = None) -> Fitted:
        judge = JUDGES[problem.output.task](self.config, problem, self.rule)
        trained = Candidates(self.config, problem, session, self.module)
        evidence = gather(trained, judge, start)
        ruling = judge.rule(evidence)

        selection = Selection(
            metric=Aim.from_method(self.config.method, problem.output).metric,
            baseline=ruling.baseline.weights,
            candidates=_candidates(trained, evidence, ruling),
            held_out_sources=ruling.held_out_sources,
        )
        source = None
        if rows := trained.cross_validated:
            source = source_scores("cross-validation, unadapted", ruling.source, rows)
        result = Result(
            selection=selection,
            verdict=ruling.verdict,
            source=source,
            estimates=ruling.estimates,
            recalibration=ruling.recalibration,
            label_shift=ruling.label_shift,
            data_warnings=ruling.data_warnings,
            model_warnings=ruling.model_warnings,
        )
        model = trained.ensemble(ruling.blend)
        return Fitted(
            model=dataclasses.replace(model, error_model=ruling.error_model),
            steps=trained.steps,
            seconds=trained.seconds,
            selected_by=notice("label_free_signals"),
            output=ruling.output,
            candidates=trained.members,
            result=result,
        )


def _candidates(trained: Candidates, evidence: Evidence, ruling: Ruling) -> tuple[Candidate, ...]:
    found = []
    for name in evidence.target:
        adapts = name in evidence.adapted
        weight = ruling.blend.weights.get(name, 0.0)
        veto = ruling.veto if adapts else notice("outweighed")
        if name in ruling.collapsed:
            veto = notice("collapsed")
        found.append(
            Candidate(name, adapts, weight, None if weight else veto, ruling.signals[name])
        )
    failed = [Candidate(name, True, 0.0, cause) for name, cause in trained.failures.items()]
    return (*found, *failed)
