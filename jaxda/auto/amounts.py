"""`auto` for a quantity."""

import dataclasses
from typing import Any, ClassVar

import numpy as np

from jaxda.assess import amounts, geometry, rehearsal, verdict
from jaxda.assess.amounts import Findings
from jaxda.assess.choice import Blend
from jaxda.assess.evidence import OWN
from jaxda.assess.fitted import RULE
from jaxda.assess.selection import Entry, Selection
from jaxda.auto import portfolio
from jaxda.auto.candidates import Candidates
from jaxda.auto.gather import held_out, places_of
from jaxda.auto.rehearse import rehearse
from jaxda.config.schema import Config
from jaxda.data import split
from jaxda.errors import InputError
from jaxda.learners.base import Fitted, Session
from jaxda.predictor.member import Member
from jaxda.problem.problem import Problem
from jaxda.problem.quantity import Quantity

_ROWS = 2000


@dataclasses.dataclass(frozen=True)
class AutoForQuantity:
    config: Config
    module: Any = None
    adapts: ClassVar[bool] = True

    def fit(self, problem: Problem, session: Session, start: Member | None = None) -> Fitted:
        assert isinstance(problem.output, Quantity)
        method = self.config.method
        if method["metric"] != "accuracy" or method["costs"] or self.config.data.prevalence:
            raise InputError("method.metric, method.costs and data.prevalence are for classes")
        with Candidates(self.config, problem, session, self.module) as trained:
            findings = _gather(trained, start)
        base = amounts.baseline(findings)
        unseen = base.mean(findings.held_out), findings.held_out_labels
        output = problem.output.shaped_by(*unseen)
        source = output.score(*unseen)
        error = amounts.estimate(source, findings.moved)
        pretended = rehearsal.outcomes(base, base, findings.rehearsals, output)
        final = amounts.choose(findings, base, pretended)
        if OWN in findings.held_out:
            base = Blend({OWN: 1.0})
        selection = Selection(
            metric=output.main,
            baseline=base,
            source=source,
            folds=trained.cross_validated,
            estimate=error,
            verdict=amounts.label_free(
                findings, error, pretended, verdict.baseline_name(base.weights)
            ),
            label_shift=None,
            candidates=_entries(trained, findings, final, output),
            warnings=amounts.of_sources(findings),
            pretended=pretended,
        )
        return trained.fitted(final, output.stretched(amounts.widening(findings.moved)), selection)


def _gather(trained: Candidates, start: Member | None) -> Findings:
    problem = trained.problem
    assert problem.source is not None
    first, is_dear = trained.train_first(start), problem.kind == "images" or bool(start)
    others = portfolio.for_quantity(trained.config, problem, first)
    trained.train(others)
    trained.read_own()
    held_out_labels, unseen = held_out(trained, is_dear)
    trained.wait()
    source, target = (
        split.select(rows, split.sample(rows.shape[0], _ROWS))
        for rows in (problem.source.rows, problem.target)
    )
    places = places_of(first, problem, source, target)
    # A network's features, or words, have no instrument behind them.
    are_readings = problem.kind in ("table", "vectors") and isinstance(places[0], np.ndarray)
    return Findings(
        {name: x.probabilities(target, "target") for name, x in trained.members.items()},
        held_out_labels,
        unseen,
        rehearsals={} if is_dear else rehearse(trained, others),
        moved=geometry.differ(*places, RULE.tolerance),
        is_offset=are_readings and amounts.is_offset(*(x.astype(float) for x in places)),
    )


def _entries(
    trained: Candidates, findings: Findings, final: Blend, output: Quantity
) -> list[Entry]:
    entries = []
    for name, found in findings.target.items():
        signals = {"mean_prediction": float(output.decide(found).mean())}
        if is_control := name in findings.held_out:
            errors = output.errors(findings.held_out[name], findings.held_out_labels)
            signals = {"source_error": float(errors.mean())} | signals
        weight = final.weights.get(name, 0.0)
        veto = "others have more merit" if is_control else "the quantity itself may have moved"
        entries.append(
            Entry(name, not is_control, weight > 0, weight, None if weight else veto, signals)
        )
    return entries + trained.failed_entries()
