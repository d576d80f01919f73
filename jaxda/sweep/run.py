"""A whole sweep, from its members' configs to a folder of runs and a table."""

import contextlib
import dataclasses
import functools
import hashlib
import itertools
import logging
from collections.abc import Callable, Hashable, Iterator
from typing import Any

from jaxda.config.schema import Config
from jaxda.errors import TrainingError
from jaxda.learners.neural import Neural
from jaxda.predictor import storage
from jaxda.predictor.predictor import Predictor
from jaxda.run import identity
from jaxda.run.job import Job, load_start
from jaxda.run.read import lay_out, read_datasets
from jaxda.run.run import Run
from jaxda.runtime import devices, hosts, notices
from jaxda.store.sweep_folder import SweepFolder
from jaxda.sweep.grid import Grid, Point, task_of
from jaxda.sweep.groups import family, groups, stackable
from jaxda.sweep.select import Select, Trained, compare, settled_select
from jaxda.sweep.settle import Read, settled
from jaxda.sweep.table import as_csv, as_json, tabulate
from jaxda.sweep.together import Saved, fit_together

_log = logging.getLogger(__name__)


def sweep(grid: Grid, folder: SweepFolder) -> dict[str, Any]:
    """Trains the members that are not finished, and writes and returns the table."""
    read = functools.lru_cache(maxsize=1)(read_datasets)
    family_of = functools.partial(_Family, folder=folder, read=read, described=set())
    with folder.claim():
        step, saved = folder.restore()
        points = settled(grid.points, folder, saved, read)
        select = settled_select(grid.select, [point.config for point in points])
        for members in _grouped(points, family):
            family_of(members).check(saved)
        # There is one checkpoint, so its group goes first.
        if resumed := [point for point in points if point.name in saved]:
            kin = family_of(resumed)
            kin.train([*kin.jobs()], step, saved)
        folder.drop_checkpoints()

        left = [point for point in points if not folder.member(point.name).finished]
        _log.info("%d of %d members to train", len(left), len(points))
        for members in _grouped(left, family):
            kin = family_of(members)
            for group in kin.groups():
                kin.train(group, 0, {})

        results = [folder.member(point.name).results() for point in points]
        sound = [x for x, result in zip(points, results, strict=True) if "diverged" not in result]
        table = tabulate(points, results, select, _scores(select, sound, family_of))
        folder.write("sweep.json", as_json(table))
        folder.write("sweep.csv", as_csv(table))
    return table


@dataclasses.dataclass
class _Family:
    """Members that differ only in their seeds and float hyperparameters.

    Attributes:
        described: the sweep's inputs whose notes and warnings have been given.
    """

    points: list[Point]
    folder: SweepFolder
    read: Read
    described: set[str]

    @hosts.first_only
    def check(self, saved: Saved) -> None:
        """Refuses to mix in members that were trained with other settings or data."""
        job = None
        for point in self.points:
            member = self.folder.member(point.name)
            if member.has_progress() or point.name in saved:
                job = job or self._job(point)
                fingerprint = job.task.fingerprint
                identity.check_same_run(member.path, point.config, fingerprint, may_grow=False)

    def jobs(self) -> Iterator[Job]:
        """Made as they are needed, since each seed has its own copy of the rows."""
        job = None
        for point in sorted(self.points, key=lambda point: point.config.seed):
            if job is None or job.config.seed != point.config.seed:
                job = self._job(point)
            member = self.folder.member(point.name)
            yield job._replace(request=point.request, config=point.config, folder=member)

    def groups(self) -> Iterator[list[Job]]:
        jobs = self.jobs()
        first = next(jobs)
        jobs = itertools.chain([first], jobs)
        learner = first.learner
        if not (stackable(first) and isinstance(learner, Neural) and self.points[1:]):
            return ([job] for job in jobs)
        return groups(jobs, learner.set_up(first.task.problem, first.start).member.variables)

    def train(self, group: list[Job], step: int, saved: Saved) -> None:
        jobs = {job.folder.path.name: job for job in group if job.folder}
        others = f" and {len(jobs) - 1} more" if group[1:] else ""
        _log.info("Training %s%s", next(iter(jobs)), others)
        devices.make_room()
        with self.folder.watch(self.folder.stop), contextlib.ExitStack() as claims:
            for request, config, task, _, folder in group:
                assert folder is not None
                claims.enter_context(identity.claim(folder, request, config, task.fingerprint))
            together = bool(group[1:] or saved)
            fits = fit_together(jobs, self.folder, step, saved) if together else {}
            for name, job in jobs.items():
                member = self.folder.member(name)
                try:
                    if fitted := fits.get(name) if together else job.fit():
                        Run.conclude(job, fitted, group_size=len(jobs))
                except TrainingError as error:
                    member.mark_diverged(job.config.method["name"], str(error))
                if cause := member.results().get("diverged"):
                    _log.warning("%s: %s", name, cause)
        self.folder.drop_checkpoints()
        self.folder.stop_if_asked()

    def trained(self) -> Iterator[tuple[str, Trained]]:
        """Each member's stored model, by its name."""
        for _, config, task, _, folder in self.jobs():
            assert folder is not None
            predictor = storage.load(folder.path, module=config.model.import_path)
            yield folder.path.name, Trained(predictor, task.problem)

    @functools.cached_property
    def _start(self) -> Predictor | None:
        return load_start(self.points[0].config)

    def _job(self, point: Point) -> Job:
        """Its data serves every member with the same seed."""
        datasets = lay_out(dict(self.read(point.config.data)), point.request)
        inputs = point.config.model_dump_json(include={"data", "model"})
        with notices.silenced() if inputs in self.described else contextlib.nullcontext():
            job = Job.prepare(point.request, point.config, datasets, folder=None, start=self._start)
        self.described.add(inputs)
        # A finished member is never scored again, so the labels that score it must not change.
        labels = job.task.scored.labels.tobytes() if job.task.scored else b""
        fingerprint = job.task.fingerprint | {"scored": hashlib.sha256(labels).hexdigest()}
        return job._replace(task=dataclasses.replace(job.task, fingerprint=fingerprint))


@hosts.first_only
def _scores(
    select: Select, points: list[Point], family_of: Callable[[list[Point]], _Family]
) -> dict[str, float]:
    """From the stored models, so that a finished sweep can be ranked in another way."""
    scores: dict[str, float] = {}
    for peers in _grouped(points, task_of):
        trained = (each for kin in _grouped(peers, family) for each in family_of(kin).trained())
        scores |= compare(select, {name: member.evidence(select) for name, member in trained})
    return scores


def _grouped(points: list[Point], key: Callable[[Config], Hashable]) -> list[list[Point]]:
    found: dict[Hashable, list[Point]] = {}
    for point in points:
        found.setdefault(key(point.config), []).append(point)
    return list(found.values())
