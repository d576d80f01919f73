"""Trains the candidates, and collects what can be known of them without target labels."""

import dataclasses
import functools
from typing import Any

import numpy as np

from jaxda.assess import geometry
from jaxda.assess.evidence import Evidence
from jaxda.auto import portfolio
from jaxda.auto.candidates import Candidates
from jaxda.auto.rehearse import rehearse
from jaxda.config.schema import Config
from jaxda.data import split
from jaxda.data.dataset import Rows
from jaxda.data.scaling import Domain, Scaler, is_per_domain
from jaxda.errors import InputError
from jaxda.learners.base import Session, fit_scaler, on_source
from jaxda.predictor.member import Member
from jaxda.problem.problem import Labelled, Problem

_ROWS = 2000
_DISPLACED = 1.5


def gather(
    config: Config, problem: Problem, session: Session, start: Member | None, module: Any
) -> tuple[Candidates, Evidence]:
    if (count := problem.target.shape[0]) < 2:
        raise InputError(
            f"the target has only {count} row; auto needs at least two target rows, and does "
            "better with hundreds. To predict one row, train on others and use jaxda predict"
        )
    assert problem.source is not None
    source = _sample(problem.source)
    target = _sample(Labelled(problem.target, np.zeros(count, int))).rows

    is_dear = problem.kind == "images" or bool(start)
    classes, rescales = len(problem.output), problem.kind not in ("counts", "images")
    with Candidates(config, problem, session, module) as trained:
        first = trained.train_first(start)
        places = places_of(first, problem, source.rows, target)
        displaced = start is None and problem.kind != "images" and _displaced(*places)
        trained.train(networks := portfolio.networks(config, problem, first, displaced))
        trained.train(plain := portfolio.plain(config, problem))
        trained.read_own()
        # All that needs no other network comes first, while those may still be training.
        measured = geometry.measure(places[0], source.labels, places[1], classes, rescales)
        outputs = functools.cache(lambda name: _outputs(trained.members[name], source, target))
        for name in trained.members:
            outputs(name)
        held_out_labels, unseen = held_out(trained, is_dear)
        trained.wait()

    members = trained.members.items()
    evidence = Evidence(
        kind=portfolio.kind_of(problem),
        labels=source.labels,
        source={name: outputs(name)[0] for name, _ in members},
        target={name: outputs(name)[1] for name, _ in members},
        held_out_labels=held_out_labels,
        held_out=unseen,
        per_domain=tuple(name for name, member in members if is_per_domain(member.scaler.steps)),
        geometry=measured,
        rehearsals={} if is_dear else rehearse(trained, [*networks, *plain]),
    )
    return trained, evidence


def _outputs(member: Member, source: Labelled, target: Rows) -> tuple[np.ndarray, np.ndarray]:
    return on_source(member, source), member.probabilities(target, "target")


def held_out(trained: Candidates, is_dear: bool) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Some source labels, and what each control predicts for them unseen."""
    problem = trained.problem
    assert problem.source is not None
    labels = problem.source.labels
    folds = [] if is_dear else split.folds(labels, problem.source.groups, trained.config.seed)
    if folds:
        found = {name: trained.cross_validate(name, folds) for name in trained.controls}
        return labels[np.concatenate(folds)], found
    trained.wait()
    data = _sample(problem.holdout or problem.source)
    members = trained.members
    return data.labels, {n: members[n].probabilities(data.rows, "source") for n in trained.controls}


def places_of(first: Member, problem: Problem, source: Rows, target: Rows) -> tuple[Any, Any]:
    """Signals are compared by their summaries."""
    if problem.kind == "signals":
        scaler = fit_scaler(("summarize", "standardize"), problem, None)
        first = dataclasses.replace(first, scaler=scaler)
    return _place(first, source, "source"), _place(first, target, "target")


def _place(member: Member, rows: Rows, domain: Domain) -> Any:
    """Rows are compared as the first network scales them, and images by its features."""
    if len(rows.shape) == 2:
        return member.scaler.apply(rows, domain)
    return member.layer("features", rows, domain).reshape(rows.shape[0], -1)


def _displaced(source: Any, target: Any) -> bool:
    """Whether standardising each domain brings the target much nearer to the source.

    A change of class shares alone doesn't: the target's rows are then near already.
    """
    if not (isinstance(source, np.ndarray) and isinstance(target, np.ndarray)):
        return False
    each = Scaler.fit(["standardize_per_domain"], source, target)
    standardised = each.apply(source, "source"), each.apply(target, "target")
    return geometry.remoteness(source, target) > _DISPLACED * geometry.remoteness(*standardised)


def _sample(data: Labelled) -> Labelled:
    """Random rows, and at least one of each class."""
    if len(data.labels) <= _ROWS:
        return data
    drawn = split.sample(len(data.labels), _ROWS)
    if data.labels.dtype.kind == "f":  # amounts have no classes to keep
        return data.take(drawn)
    return data.take(np.union1d(drawn, np.unique(data.labels, return_index=True)[1]))
