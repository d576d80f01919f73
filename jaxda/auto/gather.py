"""Trains the candidates, and collects what can be known of them without target labels."""

import dataclasses
import functools
from typing import Any, Protocol

import numpy as np

from jaxda.auto import portfolio
from jaxda.auto.candidates import Candidates
from jaxda.auto.domains import leave_one_out
from jaxda.auto.evidence import Evidence, Ruling
from jaxda.auto.portfolio import Candidate
from jaxda.auto.rehearsal import between_halves, rehearse
from jaxda.data import split
from jaxda.data.dataset import Rows
from jaxda.data.scaling import Domain, is_per_domain
from jaxda.ensemble.member import Member
from jaxda.errors import InputError
from jaxda.learners.base import fit_scaler, on_source
from jaxda.monitor.calendars import calendar_features
from jaxda.problem.problem import Labelled, Problem
from jaxda.runtime import progress

_ROWS = 2000


class Judge(Protocol):
    """All that differs in `auto` between classes and regression.

    `source` and `target` are samples of the domains, in a space where distance means something.
    """

    @property
    def is_halved(self) -> bool:
        """Whether one half of the source is to be predicted from the other."""

    def measure(self, source: Labelled, target: Any) -> Any:
        """The evidence's `geometry`."""

    def portfolio(self, first: Member, geometry: Any) -> list[Candidate]:
        """The cheap candidates, after the `first`."""

    def rehearsed(self, candidates: list[Candidate], geometry: Any) -> list[Candidate]:
        """Those of them that are to be tried under a planted shift."""

    def further(self, first: Member, evidence: Evidence) -> list[Candidate]:
        """The dear candidates that the evidence so far gives a chance."""

    def rule(self, evidence: Evidence) -> Ruling:
        """Weighs the candidates."""


def gather(trained: Candidates, judge: Judge, start: Member | None = None) -> Evidence:
    """Trains the judge's candidates into `trained`. `start` is a model of the user's to adapt."""
    problem = trained.problem
    count = problem.target.shape[0]
    if count < 2:
        raise InputError(
            f"the target has only {count} row; auto needs at least two target rows, and does "
            "better with hundreds. To predict one row, train on others and use jaxda predict"
        )
    assert problem.source is not None
    source = _sample(problem.source)
    unlabelled = Labelled(problem.target, np.zeros(count, source.labels.dtype))
    if problem.shared:
        unlabelled = unlabelled.take(np.setdiff1d(np.arange(count), problem.shared))
    target = _sample(unlabelled).rows
    calendar = calendar_features(problem.inputs)
    is_dear = problem.kind == "images" or bool(start)

    @functools.cache
    def outputs(name: str) -> tuple[np.ndarray, np.ndarray]:
        member = trained.members[name]
        return on_source(member, source), member.probabilities(target, "target")

    def outputs_on_target(names: list[str]) -> dict[str, np.ndarray]:
        return {name: outputs(name)[1] for name in names if name in trained.members}

    def evidence() -> Evidence:
        members = trained.members
        families = {each.name: each.family for each in candidates}
        return Evidence(
            kind=portfolio.kind_of(problem),
            labels=source.labels,
            source={name: outputs(name)[0] for name in members},
            target=outputs_on_target([*members]),
            held_out_labels=unseen.labels,
            held_out=held_out,
            per_domain=tuple(name for name in members if is_per_domain(members[name].scaler.steps)),
            families={name: families.get(name, "control") for name in members},
            geometry=geometry,
            rehearsal=rehearsal,
            halves=halves,
            calendar=split.dense(unseen.rows[:, calendar]) if calendar.size else None,
            rows=(unseen, target),
        )

    with progress.stages(5) as end_stage, trained:
        first = trained.train_first(start)
        source_points, target_points = _comparable(first, problem, source.rows, target)
        geometry = judge.measure(source._replace(rows=source_points), target_points)
        candidates = [portfolio.FIRST, *judge.portfolio(first, geometry)]
        trained.train(candidates[1:])
        trained.read_own()
        end_stage()
        # All that needs no network comes first, while those may still be training.
        rehearsal = None
        if rehearsed := judge.rehearsed(candidates, geometry):
            plain = [each.name for each in rehearsed if each.family != "clusters"]
            rehearsal = rehearse(trained, rehearsed, target, outputs_on_target(plain))
        halves = between_halves(trained, target) if judge.is_halved else {}
        end_stage()
        unseen, held_out = _held_out(trained, is_dear)
        trained.wait()
        end_stage()
        if further := judge.further(first, evidence()):
            candidates += further
            trained.train(further)
            unseen, held_out = _held_out(trained, is_dear)
            trained.wait()
        end_stage()
        domains = {} if is_dear else leave_one_out(trained, candidates)
    return evidence()._replace(domains=domains)


def _held_out(trained: Candidates, is_dear: bool) -> tuple[Labelled, dict[str, np.ndarray]]:
    """Some source rows, and what each control predicts for them unseen."""
    problem = trained.problem
    assert problem.source is not None
    labels, config = problem.source.labels, trained.config
    is_fine = config.data.revision >= 2  # a run of 0.2.0 has stored its three folds' outputs
    folds = [] if is_dear else split.folds(labels, problem.source.groups, config.seed, fine=is_fine)
    if folds:
        # The network is last, by when its first fit has compiled its step.
        found = {name: trained.cross_validate(name, folds) for name in reversed(trained.controls)}
        return problem.source.take(np.concatenate(folds)), dict(reversed(found.items()))
    trained.wait()
    data = _sample(problem.holdout or problem.source)
    members = trained.members
    return data, {n: members[n].probabilities(data.rows, "source") for n in trained.controls}


def _comparable(first: Member, problem: Problem, source: Rows, target: Rows) -> tuple[Any, Any]:
    """Rows as the first network scales them, signals by their summaries, images by its features."""
    if problem.kind == "signals":
        scaler = fit_scaler(("summarize", "standardize"), problem, None)
        first = dataclasses.replace(first, scaler=scaler)

    def points(rows: Rows, domain: Domain) -> Any:
        if len(rows.shape) == 2:
            return first.scaler.for_comparing().apply(rows, domain)
        return first.layer("features", rows, domain).reshape(rows.shape[0], -1)

    return points(source, "source"), points(target, "target")


def _sample(data: Labelled) -> Labelled:
    """Random rows, and at least one of each class."""
    if len(data.labels) <= _ROWS:
        return data
    drawn = split.sample(len(data.labels), _ROWS)
    if data.labels.dtype.kind == "f":  # regression has no classes to keep
        return data.take(drawn)
    return data.take(np.union1d(drawn, np.unique(data.labels, return_index=True)[1]))
