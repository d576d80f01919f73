"""`auto`: a control and a portfolio, and a choice among them that needs no target label."""

import dataclasses
from typing import Any

from jaxda.assess import verdict
from jaxda.assess.decision import SUSPECTED_SHIFT, Decision, decide, estimate_accuracy
from jaxda.assess.signals import Evidence, Predictions
from jaxda.auto.candidates import Candidates
from jaxda.auto.portfolio import CONTROL, PER_DOMAIN, portfolio
from jaxda.auto.samples import Samples
from jaxda.config.schema import Config
from jaxda.errors import InputError
from jaxda.predictor.predictor import Member, average_probabilities
from jaxda.problem import scores
from jaxda.problem.problem import Labelled, Task
from jaxda.store.folder import RunFolder
from jaxda.workflows.results import Outcome

_MIN_TARGET_ROWS = 2


def adapt_automatically(
    config: Config, task: Task, folder: RunFolder | None, start: Member | None, module: Any
) -> Outcome:
    if task.target.shape[0] < _MIN_TARGET_ROWS:
        raise InputError("auto needs at least two target rows, and does better with hundreds")
    samples = Samples.of(task)
    trained = Candidates(config, task, folder, module)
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
    judged = verdict.judge(
        decision, estimate, models, evidence, metric, on_validation, task.validation, final
    )

    # The choice is made. From here on, labels that the target came with are only reported.
    measured = {name: _score(task.scored, (member,), task) for name, member in members.items()}
    shift = decision.shift
    details = {
        "chosen": ", ".join(decision.chosen),
        "metric": metric,
        **judged,
        "source_only_target_accuracy": measured[CONTROL].get("accuracy"),
        f"source_only_target_{metric}": measured[CONTROL].get(metric),
        "label_shift": {
            "size": shift.size,
            "suspected": shift.size > SUSPECTED_SHIFT,
            "target_shares": scores.by_label(shift.shares, task.classes),
        },
        "candidates": [
            {
                "name": name,
                "chosen": name in decision.chosen,
                "veto": trained.failures.get(name) or decision.vetoes.get(name),
                "signals": _signals(name, models, evidence),
                "validation_score": on_validation.get(name),
                "target_accuracy": measured.get(name, {}).get("accuracy"),
            }
            for name in (*members, *trained.failures)
        ],
    }
    selected_by = f"data.validation ({metric})" if task.validation else "label-free signals"
    warnings = verdict.shift_warnings(shift, evidence.probe.prior, task.classes)
    return Outcome(final, trained.steps, trained.seconds, selected_by, details, warnings)


def _signals(name: str, models: dict[str, Predictions], evidence: Evidence) -> dict[str, float]:
    if name not in models:
        return {}
    others = [model for other, model in models.items() if other != name]
    return evidence.signals(models[name], others or [models[name]])


def _members_of(decision: Decision, members: dict[str, Member]) -> tuple[Member, ...]:
    bias = None if decision.shift.bias is None else tuple(decision.shift.bias.tolist())
    return tuple(dataclasses.replace(members[name], target_bias=bias) for name in decision.chosen)


def _score(data: Labelled | None, members: tuple[Member, ...], task: Task) -> dict[str, Any]:
    if data is None:
        return {}
    probabilities = average_probabilities(members, data.rows, "target")
    return scores.score(probabilities, data.labels, task.classes + data.strangers)


def _consult(
    validation: Labelled, members: dict[str, Member], proposal: Decision, metric: str, task: Task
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
