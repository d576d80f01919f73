"""From a request to a job that is ready to train: the settled config, and the encoded data."""

import dataclasses
import functools
import logging
from typing import Any, NamedTuple

from jaxda.config.methods import LEARNERS
from jaxda.config.request import Request, with_published
from jaxda.config.schema import Config
from jaxda.data.codings import check_codings
from jaxda.data.dataset import Dataset
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.task import distinct_numbers
from jaxda.ensemble.member import Member
from jaxda.learners.base import Fitted, Learner, Session
from jaxda.learners.build import build_learner
from jaxda.learners.phase import accuracy
from jaxda.predictor import storage
from jaxda.predictor.predictor import Predictor
from jaxda.problem.profile import Profile
from jaxda.problem.text_encoder import COUNTS
from jaxda.result import SOURCE_ONLY, Notices, notice
from jaxda.run import identity
from jaxda.run.read import lay_out, read_datasets
from jaxda.run.recognise import recognise
from jaxda.run.task import Task, prepare
from jaxda.runtime import devices, hosts
from jaxda.store.folder import RunFolder

_log = logging.getLogger(__name__)
_WITHOUT_A_NETWORK = {*LEARNERS, "tca", "gfk", "clusters"} - {"auto"}


class Job(NamedTuple):
    """A run that is ready to train. Without a folder, it stays in memory.

    Attributes:
        start: the network that `model.from` names.
    """

    request: Request
    config: Config
    task: Task
    start: Member | None
    folder: RunFolder | None

    @classmethod
    def plan(
        cls,
        request: Request,
        folder: RunFolder | None = None,
        datasets: dict[str, Dataset] | None = None,
    ) -> "Job":
        """`datasets`, by role, stand in for the files that the request names."""
        devices.make_room()
        if folder and folder.has_progress():
            request = dataclasses.replace(
                request, kept=identity.kept_defaults(folder.path, request)
            )
        datasets = lay_out(datasets or read_datasets(request.data()), request)
        request = recognise(request, datasets.get("source"))
        profile = _profile(request, datasets.get("source"))
        config = settled_config(request, profile)
        if profile:
            _log.info("%s", _describe(config, profile, datasets))
        return cls.prepare(request, config, datasets, folder=folder, start=load_start(config))

    @classmethod
    def prepare(
        cls,
        request: Request,
        config: Config,
        datasets: dict[str, Dataset],
        *,
        folder: RunFolder | None,
        start: Predictor | None,
    ) -> "Job":
        """The second half of `plan`, for a config that is settled."""
        if config.data.task == "classification":
            check_codings(datasets)
        of_the_label = _task_taken(request, config, datasets.get("source"))
        stored = None if config.data.robust or folder is None else _stored_encoder(folder)
        encoder = TableEncoder.model_validate(stored) if stored else None
        task = prepare(config, datasets, start, encoder=encoder)
        task = dataclasses.replace(task, findings=of_the_label + task.findings)
        return cls(request, config, task, start.members[0] if start else None, folder)

    @property
    def learner(self) -> Learner:
        if self.config.method["name"] != "auto":
            return build_learner(self.config, self.request.method, self.request.module)
        from jaxda.auto.auto import Auto

        return Auto(self.config, self.request.module)

    @property
    def session(self) -> Session:
        scored = self.task.scored
        monitor = scored and functools.partial(accuracy, data=scored, domain="target")
        return Session(self.folder, monitor)

    def fit(self) -> Fitted:
        return self.learner.fit(self.task.problem, self.session, self.start)


def settled_config(request: Request, source: Profile | None = None) -> Config:
    """With the details of any pretrained weights. A run keeps those that it began with."""
    config = request.resolve(source)
    return config if "model" in request.kept else with_published(config)


def load_start(config: Config) -> Predictor | None:
    """The model that `model.from` names."""
    if not config.model.start:
        return None
    return storage.load(config.model.start, module=config.model.import_path).unrefined()


def _task_taken(request: Request, config: Config, source: Dataset | None) -> Notices:
    """What numeric labels were taken for, unless the user has said."""
    if source is None or config.model.start or "task" in request.given.get("data", {}):
        return ()
    if not (count := distinct_numbers(source)):
        return ()
    if config.data.task == "regression":
        return (notice("taken_as_amounts", count=count),)
    return (notice("taken_as_classes", count=count),)


@hosts.first_only
def _stored_encoder(folder: RunFolder) -> dict[str, Any] | None:
    """0.1.0 read some columns as categories that are numbers now, and its weights expect them."""
    for model in (folder.path / "model", folder.candidate(SOURCE_ONLY)):
        if (model / "model.json").is_file():
            encoder = storage.load_encoder(model)
            return encoder.model_dump(mode="json") if encoder.kind == "table" else None
    return None


def _profile(request: Request, source: Dataset | None) -> Profile | None:
    """What the defaults are chosen from, if they are to suit the data."""
    if source is None or not request.needs_profile:
        return None
    data = request.data()
    encoder = request.settings.get("model", {}).get("text_encoder")
    counts_words = bool(data.text) and encoder == COUNTS
    has_classes = data.task == "classification"
    return Profile.from_source(source, data, counts_words=counts_words, has_classes=has_classes)


def _describe(config: Config, source: Profile, datasets: dict[str, Dataset]) -> str:
    model, method = config.model, config.method["name"]
    labels = f"in {source.classes} classes" if source.classes else "with a numeric label"
    lines = [
        f"Data: {datasets['source'].contents}; {source.rows:,} source rows {labels}, "
        f"{len(datasets['target']):,} target rows",
    ]
    if config.data.preprocess:
        lines.append(f"Preprocessing: {', '.join(config.data.preprocess)}")
    if method not in _WITHOUT_A_NETWORK and (method, model.name) != ("auto", "mlp"):
        hidden = f", hidden layers {list(model.hidden)}" if model.hidden else ""
        lines.append(f"Network: {model.name}{hidden}")
    weighted = ", classes weighted evenly" if config.train.class_weight == "balanced" else ""
    return "\n".join([*lines, f"Method: {method}{weighted}"])
