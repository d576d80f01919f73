"""The one driver: read, resolve the config, prepare, fit, assess and deliver."""

import dataclasses
import functools
import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxda.assess import verdict
from jaxda.assess.unfamiliar import allowing_for
from jaxda.config.methods import LEARNERS
from jaxda.config.request import Request, with_published
from jaxda.config.schema import Config
from jaxda.config.settings import merge
from jaxda.data import keys
from jaxda.data.dataset import Dataset
from jaxda.data.scaling import Domain
from jaxda.errors import TrainingError
from jaxda.learners.base import Fitted, Learner, Session
from jaxda.learners.build import build_learner
from jaxda.learners.phase import accuracy
from jaxda.predictor import storage
from jaxda.predictor.member import Member
from jaxda.predictor.predictor import Predictor
from jaxda.problem.problem import Labelled, Problem
from jaxda.problem.profile import Profile
from jaxda.problem.quantity import Output, Quantity
from jaxda.problem.task import Task
from jaxda.problem.text_encoder import COUNTS
from jaxda.runtime import buckets, devices, notices, plugins
from jaxda.store.folder import RunFolder
from jaxda.workflows import identity, scoring, survey
from jaxda.workflows.deliver import Product, deliver
from jaxda.workflows.lesson import Lesson
from jaxda.workflows.read import lay_out, prepare, read_datasets
from jaxda.workflows.recognise import recognise
from jaxda.workflows.results import assess
from jaxda.workflows.teach import teach

_log = logging.getLogger(__name__)


class Job(NamedTuple):
    """A run that is ready to train. Without a folder, it stays in memory."""

    request: Request
    config: Config
    task: Task
    start: Member | None
    folder: RunFolder | None

    @property
    def learner(self) -> Learner:
        if self.config.method["name"] == "auto":
            from jaxda.auto.amounts import AutoForQuantity
            from jaxda.auto.learner import Auto

            is_quantity = isinstance(self.task.problem.output, Quantity)
            return (AutoForQuantity if is_quantity else Auto)(self.config, self.request.module)
        return build_learner(self.config, self.request.method, self.request.module)

    @property
    def session(self) -> Session:
        scored = self.task.scored
        monitor = scored and functools.partial(accuracy, data=scored, domain="target")
        return Session(self.folder, monitor)

    def fit(self) -> Fitted:
        return self.learner.fit(self.task.problem, self.session, self.start)


class Finished(NamedTuple):
    config: Config
    task: Task
    product: Product
    candidates: dict[str, Member]

    @property
    def results(self) -> dict[str, Any]:
        return self.product.results


def run(
    request: Request, folder: RunFolder | None = None, datasets: dict[str, Dataset] | None = None
) -> Finished:
    """Trains or resumes. `datasets`, by role, stand in for the files that the request names."""
    with notices.collected() as warnings:
        job = plan(request, folder, datasets)
        if folder is None:
            return finish(job, job.fit(), warnings)
        with identity.claim(folder, job.request, job.config, job.task.fingerprint):
            return finish(job, job.fit(), warnings)


def plan(request: Request, folder: RunFolder | None, datasets: dict[str, Dataset] | None) -> Job:
    devices.make_room()
    if folder and folder.has_progress():
        request = dataclasses.replace(request, kept=identity.kept_defaults(folder.path, request))
    has_begun = bool(request.kept)
    datasets = lay_out(datasets or read_datasets(request.data()), request)
    request, source = recognise(request, datasets.get("source")), None
    if request.needs_profile and "source" in datasets:
        encoder = merge(request.kept, request.given).get("model", {}).get("text_encoder")
        data = request.data()
        counts_words, is_quantity = bool(data.text) and encoder == COUNTS, data.task == "regression"
        source = Profile.of(datasets["source"], counts_words, is_quantity)
    config = request.resolve(source)
    if not has_begun:  # a run keeps what it began with
        config = with_published(config)
    if source:
        _log.info("%s", _describe(config, source, datasets))
    start = load_start(config)
    task = prepare(config, datasets, start)
    return Job(request, config, task, start.members[0] if start else None, folder)


def finish(
    job: Job, fitted: Fitted, warnings: Sequence[str] = (), group_size: int | None = None
) -> Finished:
    """Assesses the model, and delivers it.

    Args:
        warnings: those that have been logged.
        group_size: for the members of a sweep, which are only scored.
    """
    config, task = job.config, job.task
    problem = task.problem
    probabilities = fitted.model.probabilities(problem.target, "target")
    if not np.isfinite(probabilities).all():
        raise TrainingError("training diverged: some predictions are not finite")
    output = fitted.output or _with_intervals(problem, fitted)
    results = assess(config, task, fitted, output, group_size).as_json()
    results["warnings"] = [*warnings, *results["warnings"]]
    product = Product(Predictor(output, problem.inputs, fitted.model), results, probabilities)
    if group_size is None:
        product = _surveyed(product, task)
    product = _scored(product, task, fitted).with_standing()
    if fitted.selection and problem.validation:
        product = _taught(product, problem.validation, job, fitted)
    if folder := job.folder:
        shared = folder.candidate("source_only")
        if config.model.start:
            shared = storage.model_folder(buckets.local_run(config.model.start))
        product = deliver(product, config, task, folder, shared, set())
    return Finished(config, task, product, fitted.candidates)


def _with_intervals(problem: Problem, fitted: Fitted) -> Output:
    """A quantity's come from the best labelled rows that there are."""
    data = problem.validation or problem.holdout or problem.source
    if not (isinstance(problem.output, Quantity) and data):
        return problem.output
    domain: Domain = "target" if problem.validation else "source"
    data = data.at_most(5000)
    return problem.output.shaped_by(fitted.model.probabilities(data.rows, domain), data.labels)


def _surveyed(product: Product, task: Task) -> Product:
    found, reference = survey.of_run(product.predictor, task, product.probabilities)
    warnings = [*product.results["warnings"], *found.warnings()]
    return product._replace(
        predictor=dataclasses.replace(product.predictor, reference=reference),
        results=product.results | found.as_json() | {"warnings": warnings},
        survey=found,
    )


def _scored(product: Product, task: Task, fitted: Fitted) -> Product:
    results, on_target = product.results, (task.problem.target, product.probabilities)
    if fitted.selection:
        estimate = fitted.selection.estimate
        if product.survey and product.survey.unfamiliar:
            estimate = allowing_for(product.survey.unfamiliar.overlooked, estimate)
            results = results | {
                "verdict": verdict.restated(fitted.selection.verdict, estimate)._asdict()
            }
        output = product.predictor.output
        results |= scoring.estimates(
            {output.main: estimate}, results, output, fitted.candidates, *on_target
        )
    scores = scoring.on_target(
        results, product.predictor, fitted.candidates, *on_target, task.scored
    )
    return product._replace(results=results | scores)


def _taught(product: Product, data: Labelled, job: Job, fitted: Fitted) -> Product:
    output, target = job.task.problem.output, job.task.problem.target
    if isinstance(output, Quantity):
        typed = output.mean + output.scale * data.labels.astype(float)
    else:
        typed = np.array([*output.labels, *data.unseen], object)[data.labels]
    numbers = keys.locate(keys.row_keys(data.rows), keys.row_keys(target))
    places, asked = ["data.validation"] * len(typed), np.zeros(len(typed), bool)
    with notices.collected() as said:
        lesson = Lesson.of(output, data.rows, typed, places, numbers, asked, False)
    lesson = lesson._replace(origin="data.validation")
    product = teach(product, lesson, fitted.candidates, target, job.task.scored, job.config.method)
    product.results["warnings"] += said
    return product


def load_start(config: Config) -> Predictor | None:
    """The model that `model.from` names."""
    if not config.model.start:
        return None
    named = config.model.name if plugins.is_import_path(config.model.name) else None
    return storage.load(config.model.start, module=named).unrefined()


def _describe(config: Config, source: Profile, datasets: dict[str, Dataset]) -> str:
    model = config.model
    hidden = f", hidden layers {list(model.hidden)}" if model.hidden else ""
    weighted = ", classes weighted evenly" if config.train.class_weight == "balanced" else ""
    has_network = (
        config.method["name"] not in (*LEARNERS, "tca", "gfk") or config.method["name"] == "auto"
    )
    network = f"Network: {model.name}{hidden}\n" * has_network
    labels = f"in {source.classes} classes" if source.classes else "with an amount"
    return (
        f"Data: {datasets['source'].contents}; {source.rows:,} source rows {labels}, "
        f"{len(datasets['target']):,} target rows\n"
        f"Preprocessing: {', '.join(config.data.preprocess) or 'the reader’s own'}\n"
        f"{network}"
        f"Method: {config.method['name']}{weighted}"
    )
