"""A regressor's intervals outside `auto`, from rows that its model never saw."""

import dataclasses
import logging
from collections.abc import Iterator

import numpy as np

from jaxda.data import split
from jaxda.ensemble.ensemble import Ensemble
from jaxda.errors import Stopped
from jaxda.learners.base import Fitted, Session, on_source
from jaxda.learners.plain import Plain
from jaxda.predictor.predictor import Predictor
from jaxda.problem.error_model import ErrorModel
from jaxda.problem.problem import Labelled
from jaxda.run.job import Job
from jaxda.runtime import notices

_log = logging.getLogger(__name__)
_MOST_ROWS = 5000
#: Folds are trained until so many rows are unseen. The dearer a fit, the fewer will do.
_ENOUGH_FOR_PLAIN = 3000
_ENOUGH_FOR_NETWORKS = 500
_ENOUGH_FOR_IMAGES = 100


def predictor_of(job: Job, fitted: Fitted) -> Predictor:
    """The source's errors shape any intervals, and those of `data.validation` set their size."""
    problem, model = job.task.problem, fitted.model
    output = fitted.output or problem.output
    if fitted.output or output.labels:  # they are set already, or classes have none
        return Predictor(output, problem.inputs, model)
    if problem.source:
        data, outputs = _unseen(job, model)
        output = output.with_intervals(outputs, data.labels)
        error_model = ErrorModel.fit(
            data.rows, outputs, data.labels, groups=data.groups, seed=job.config.seed
        )
        model = dataclasses.replace(model, error_model=error_model)
    if problem.validation:
        data = problem.validation.at_most(_MOST_ROWS)
        output = output.with_intervals(model.probabilities(data.rows, "target"), data.labels)
    return Predictor(output, problem.inputs, model)


def _unseen(job: Job, model: Ensemble) -> tuple[Labelled, np.ndarray]:
    """Source rows and their outputs. A source that can't be split has only its training rows."""
    source = job.task.problem.source
    assert source is not None
    parts = list(_cross_validated(job, model))
    if not parts:
        return source, on_source(model.members[0], source)
    data = [part for part, _ in parts]
    labels = np.concatenate([part.labels for part in data])
    rows = np.zeros((len(labels), 0))  # an error model reads no pixels
    if len(source.rows.shape) == 2:
        rows = split.stacked([part.rows for part in data])
    groups = None
    if source.groups is not None:
        groups = np.concatenate([part.groups for part in data if part.groups is not None])
    return Labelled(rows, labels, groups=groups), np.concatenate([found for _, found in parts])


def _cross_validated(job: Job, model: Ensemble) -> Iterator[tuple[Labelled, np.ndarray]]:
    """The held-out rows, and then as many folds as it takes."""
    problem, learner = job.task.problem, job.learner
    source, count = problem.source, 0
    assert source is not None
    if problem.holdout:
        data = problem.holdout.at_most(_MOST_ROWS)
        count = len(data.labels)
        yield data, on_source(model.members[0], data)
    enough = _ENOUGH_FOR_IMAGES if len(source.rows.shape) > 2 else _ENOUGH_FOR_NETWORKS
    is_cheap = isinstance(learner, Plain)
    if is_cheap:
        enough = _ENOUGH_FOR_PLAIN
    elif job.start and count:  # the network that it starts from may have learned any fold's rows
        return
    for fold in split.folds(source.labels, source.groups, job.config.seed, fine=is_cheap):
        if count >= enough:
            return
        if job.folder and job.folder.stopping():
            raise Stopped("stopped before the intervals were set; run the same command to go on")
        _log.info("Training again without %d source rows, to set the intervals", len(fold))
        rest = source.take(np.setdiff1d(np.arange(len(source.labels)), fold))
        without = dataclasses.replace(problem, source=rest, holdout=None, validation=None)
        with notices.silenced():  # the run has given them
            (member,) = learner.fit(without, Session(), job.start).model.members
        data = source.take(fold)
        count += len(fold)
        yield data, on_source(member, data)
