"""A whole sweep, from its members' configs to a folder of runs and a table."""

import contextlib
import dataclasses
import functools
import hashlib
import itertools
import logging
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from jaxda.config.method_table import build_method
from jaxda.config.schema import Config, DataConfig
from jaxda.data.dataset import Dataset
from jaxda.errors import TrainingError
from jaxda.learners.neural import Fit, fit
from jaxda.learners.setup import set_up
from jaxda.methods import Method
from jaxda.predictor.predictor import Member, Predictor
from jaxda.problem.problem import Task, prepare, read_datasets
from jaxda.runtime import hosts
from jaxda.store.sweep_folder import SweepFolder
from jaxda.workflows.deliver import deliver, load_start
from jaxda.workflows.identity import check_same_run
from jaxda.workflows.results import Outcome
from jaxda.workflows.sweep.grid import Point
from jaxda.workflows.sweep.groups import Job, family, groups, stackable
from jaxda.workflows.sweep.table import as_csv, as_json, tabulate
from jaxda.workflows.sweep.together import Saved, fit_together

_log = logging.getLogger(__name__)


def sweep(points: list[Point], folder: SweepFolder) -> dict[str, Any]:
    """Trains the members that are not finished, and writes and returns the table."""
    read = functools.lru_cache(maxsize=1)(read_datasets)
    with folder.claim():
        step, saved = folder.restore()
        for members in _by_family(points):
            _Family(members, folder, read).check(saved)
        # There is one checkpoint, so its group goes first.
        if resumed := [point for point in points if point.name in saved]:
            kin = _Family(resumed, folder, read)
            kin.train([*kin.jobs()], step, saved)
        folder.drop_checkpoints()

        left = [point for point in points if not folder.member(point.name).finished]
        _log.info("%d of %d members to train", len(left), len(points))
        for members in _by_family(left):
            kin = _Family(members, folder, read)
            for group in kin.groups():
                kin.train(group, 0, {})

        table = tabulate(points, [folder.member(p.name).results() for p in points])
        folder.write("sweep.json", as_json(table))
        folder.write("sweep.csv", as_csv(table))
    return table


@dataclasses.dataclass
class _Family:
    """Members that differ only in their seeds and float hyperparameters."""

    points: list[Point]
    folder: SweepFolder
    read: Callable[[DataConfig], dict[str, Dataset]]

    @hosts.first_only
    def check(self, saved: Saved) -> None:
        """Refuses to mix in members that were trained with other settings or data."""
        task = None
        for point in self.points:
            member = self.folder.member(point.name)
            if member.finished or member.checkpoints.steps() or point.name in saved:
                task = task or self._task(point.config)
                check_same_run(member.path, point.config, task.fingerprint, may_grow=False)

    def jobs(self) -> Iterator[Job]:
        """Made as they are needed, since each seed has its own copy of the rows."""
        task, seed = None, None
        for point in sorted(self.points, key=lambda point: point.config.seed):
            config = point.config
            if task is None or config.seed != seed:
                task, seed = self._task(config), config.seed
            yield Job(config, build_method(config.method), task, self.folder.member(point.name))

    def groups(self) -> Iterator[list[Job]]:
        jobs = self.jobs()
        first = next(jobs)
        jobs = itertools.chain([first], jobs)
        if not (stackable(first) and isinstance(first.method, Method) and self.points[1:]):
            return ([job] for job in jobs)
        _, member = set_up(first.config, first.method, first.task, self._start_member)
        return groups(jobs, member.variables)

    def train(self, jobs: list[Job], step: int, saved: Saved) -> None:
        start, first = self._start_member, jobs[0]
        _log.info("Training %s%s", first.name, f" and {len(jobs) - 1} more" if jobs[1:] else "")
        with self.folder.watch(self.folder.stop), contextlib.ExitStack() as claims:
            for job in jobs:
                claims.enter_context(job.folder.claim(job.config, job.task.fingerprint))
            together = bool(jobs[1:] or saved)
            fits = fit_together(jobs, start, self.folder, step, saved) if together else {}
            for job in jobs:
                try:
                    if not together:
                        fits[job.name] = fit(job.config, job.method, job.task, job.folder, start)
                    if job.name in fits:
                        _deliver(job, fits[job.name], len(jobs))
                except TrainingError as error:
                    job.folder.mark_diverged(job.config, str(error))
                if cause := job.folder.results().get("diverged"):
                    _log.warning("%s: %s", job.name, cause)
        self.folder.drop_checkpoints()
        self.folder.stop_if_asked()

    @functools.cached_property
    def _start(self) -> Predictor | None:
        return load_start(self.points[0].config)

    @property
    def _start_member(self) -> Member | None:
        return self._start.members[0] if self._start else None

    def _task(self, config: Config) -> Task:
        task = prepare(config, dict(self.read(config.data)), self._start)
        # A finished member is never scored again, so the labels that score it must not change.
        labels = task.scored.labels.tobytes() if task.scored else b""
        scored = {"scored": hashlib.sha256(labels).hexdigest()}
        return dataclasses.replace(task, fingerprint=task.fingerprint | scored)


def _deliver(job: Job, fitted: Fit, group_size: int) -> None:
    config, _, task, folder = job
    details: dict[str, Any] = {"group_size": group_size}
    if task.validation:
        predicted = fitted.member.probabilities(task.validation.rows, "target").argmax(axis=1)
        details["validation_accuracy"] = float(np.mean(predicted == task.validation.labels))
    deliver(config, task, Outcome.of(fitted, details), folder)


def _by_family(points: list[Point]) -> list[list[Point]]:
    families: dict[Hashable, list[Point]] = {}
    for point in points:
        families.setdefault(family(point.config), []).append(point)
    return list(families.values())
