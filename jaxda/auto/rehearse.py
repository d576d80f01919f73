"""Trains the candidates again with each of several sources as a pretend target."""

import dataclasses
import logging

import numpy as np

from jaxda.assess.evidence import Rehearsal
from jaxda.auto.candidates import Candidates
from jaxda.auto.portfolio import Candidate
from jaxda.data import split
from jaxda.learners.base import Session
from jaxda.problem.problem import Labelled
from jaxda.runtime import notices

_log = logging.getLogger(__name__)
_RECORD = "candidates/pretend-{}.json"
_PRETEND_TARGETS, _FEWEST_ROWS, _STEPS = 3, 30, 1000
_SOURCE_ROWS, _TARGET_ROWS = 4000, 1500


def rehearse(trained: Candidates, candidates: list[Candidate]) -> dict[str, Rehearsal]:
    """For up to three sources: the heaviest rows', which are the most like the target."""
    source, names = trained.problem.source, trained.problem.source_names
    if source is None or source.domains is None or source.weights is None:
        return {}
    rehearsals: dict[str, Rehearsal] = {}
    sizes = np.bincount(source.domains)
    heaviness = np.bincount(source.domains, source.weights) / np.sqrt(np.maximum(sizes, 1))
    for domain in np.argsort(-heaviness, kind="stable"):
        own, rest = (source.where(x) for x in (source.domains == domain, source.domains != domain))
        if not (own and rest and len(np.unique(rest.labels)) > 1):
            continue
        if min(len(own.labels), len(rest.labels)) < _FEWEST_ROWS:
            continue
        own = own.take(split.sample(len(own.labels), _TARGET_ROWS))
        if not (record := trained.read(_RECORD.format(domain))):
            _log.info("Trying %s as the target", names[domain])
            record = _predictions(trained, candidates, rest, own)
            trained.write(_RECORD.format(domain), record)
        found = {
            name: np.array(x) for name, x in record["found"].items() if name in trained.members
        }
        rehearsals[names[domain]] = Rehearsal(own.labels, found)
        trained.seconds += record["seconds"]
        if len(rehearsals) == _PRETEND_TARGETS:
            break
    return rehearsals


def _predictions(
    trained: Candidates, candidates: list[Candidate], rest: Labelled, own: Labelled
) -> dict:
    trained.stop_if_asked()
    rest = rest.take(split.sample(len(rest.labels), _SOURCE_ROWS))
    problem = dataclasses.replace(trained.problem, source=rest, holdout=None, target=own.rows)
    train = trained.config.train
    train = train.model_copy(update={"steps": min(train.steps, _STEPS)})
    config = trained.config.model_copy(update={"train": train})
    again = Candidates(config, problem, Session(), trained.module)
    with notices.silenced():
        again.train_all(candidates)
    found = {name: x.probabilities(own.rows, "target") for name, x in again.members.items()}
    rounded = {name: x.astype(float).round(4).tolist() for name, x in found.items()}
    return {"seconds": again.seconds, "found": rounded}
