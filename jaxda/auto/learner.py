"""`auto`: a control and a portfolio, and a choice among them that needs no target label."""

import dataclasses
from typing import Any

from jaxda.assess import verdict
from jaxda.assess.decision import SUSPECTED_SHIFT, Decision, decide, estimate_accuracy
from jaxda.assess.selection import Entry, LabelShift, Selection
from jaxda.assess.signals import Evidence, Predictions
from jaxda.auto.candidates import Candidates
from jaxda.auto.portfolio import CONTROL, PER_DOMAIN, portfolio
from jaxda.auto.samples import Samples
from jaxda.config.schema import Config
from jaxda.errors import InputError
from jaxda.learners.base import Fitted, Session
from jaxda.predictor.member import Ensemble, Member
from jaxda.problem.problem import Labelled, Problem

_MIN_TARGET_ROWS = 2


@dataclasses.dataclass(frozen=True)
class Auto:
    config: Config
    module: Any = None
    adapts: bool = True

    def fit(self, problem: Problem, session: Session, start: Member | None = None) -> Fitted:
        return _fit(self.config, problem, session, start, self.module)


def _fit(
    config: Config, task: Problem, session: Session, start: Member | None, module: Any
) -> Fitted:
    if task.target.shape[0] < _MIN_TARGET_ROWS:
        raise InputError("auto needs at least two target rows, and does better with hundreds")
    samples = Samples.of(task)
    trained = Candidates(config, task, session, module)
    control = trained.train_control(start)
    displaced = start is None and samples.displaced(control)
    trained.train(portfolio(config, task, control, displaced))
    members, metric = trained.members, config.method["metric"]

    reference = PER_DOMAIN if displaced and PER_DOMAIN in members else CONTROL
    models = {name: samples.predictions(member) for name, member in members.items()}
    evidence = samples.evidence(members[reference])
    decision = decide(models, evidence, reference)
    on_validation: dict[str, float] = {}
    if task.validation:
        decision, on_validation = _consult(task.validation, members, decision, metric, task)
    final = _members_of(decision, members)
    estimate = estimate_accuracy(models, decision, evidence)
    right = None
    if task.validation:
        right = (
            final.probabilities(task.validation.rows, "target").argmax(axis=1)
            == task.validation.labels
        )
    words, measure = verdict.judge(
        decision, estimate, models, evidence, metric, on_validation, right
    )
    shift = decision.shift
    entries = [
        Entry(
            name,
            name in decision.chosen,
            trained.failures.get(name) or decision.vetoes.get(name),
            _signals(name, models, evidence),
            on_validation.get(name),
        )
        for name in (*members, *trained.failures)
    ]
    label_shift = LabelShift(
        shift.size, shift.size > SUSPECTED_SHIFT, task.output.by_label(shift.shares)
    )
    selected_by = f"data.validation ({metric})" if task.validation else "label-free signals"
    warnings = verdict.shift_warnings(shift, evidence.probe.prior, task.output.labels)
    selection = Selection(metric, measure, words, label_shift, entries, warnings)
    return Fitted(final, trained.steps, trained.seconds, selected_by, selection, members)


def _signals(name: str, models: dict[str, Predictions], evidence: Evidence) -> dict[str, float]:
    if name not in models:
        return {}
    others = [model for other, model in models.items() if other != name]
    return evidence.signals(models[name], others or [models[name]])


def _members_of(decision: Decision, members: dict[str, Member]) -> Ensemble:
    bias = None if decision.shift.bias is None else tuple(decision.shift.bias.tolist())
    return Ensemble(
        tuple(dataclasses.replace(members[name], target_bias=bias) for name in decision.chosen)
    )


def _score(data: Labelled, model: Ensemble, task: Problem) -> dict[str, Any]:
    return task.output.score(
        model.probabilities(data.rows, "target"), data.labels, data.unseen
    )._asdict()


def _consult(
    validation: Labelled, members: dict[str, Member], proposal: Decision, metric: str, task: Problem
) -> tuple[Decision, dict[str, float]]:
    """The user's labelled rows decide. The label-free choice runs too, and wins a tie."""
    unbiased = proposal.shift._replace(bias=None)
    options = {"delivered": proposal} | {
        name: proposal._replace(chosen=[name], shift=unbiased) for name in members
    }
    scored = {
        name: _score(validation, _members_of(option, members), task)[metric]
        for name, option in options.items()
    }
    if None in scored.values():
        raise InputError(f"data.validation needs rows of two classes to measure {metric}")
    winner = max(scored, key=scored.__getitem__)
    vetoes = {
        n: "it did no better on data.validation" for n in members if n not in options[winner].chosen
    }
    decision = options[winner]._replace(
        vetoes=vetoes, reason="that did best on your labelled target rows"
    )
    return decision, scored | {"delivered": scored[winner]}
