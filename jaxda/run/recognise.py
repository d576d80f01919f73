"""The settings that follow from what the data holds: prose, or a regression target."""

import dataclasses
import logging

from jaxda.config.request import Request
from jaxda.config.schema import ModelConfig
from jaxda.config.settings import Settings, flatten, from_dotted, merge
from jaxda.data import task
from jaxda.data.dataset import Dataset
from jaxda.data.folding import fold_name
from jaxda.data.tables import prose
from jaxda.data.tables.cells import quoted
from jaxda.errors import DiskError, InputError
from jaxda.models.text_usage import ModelFiles
from jaxda.problem.text_encoder import COUNTS

_log = logging.getLogger(__name__)


def recognise(request: Request, source: Dataset | None) -> Request:
    """Where the default encoder of text can't be downloaded, word counts take its place."""
    request = dataclasses.replace(request, kept=merge(found_in(source, request), request.kept))
    model = request.settings.get("model", {})
    if source is None or "from" in model or not request.data().text:
        return request
    return _with_encoder(request, model)


def found_in(source: Dataset | None, request: Request) -> Settings:
    """Values for the keys that neither the user nor an earlier attempt at this run has settled."""
    known = dict(flatten(request.settings))
    if source is None or "model.from" in known:
        return {}
    found: Settings = {}
    data = request.data()
    if "data.task" not in known:
        found["data.task"] = "regression" if task.is_regression(source) else "classification"
    if source.kind == "table" and "data.text" not in known and data.robust:
        scores = {*map(fold_name, data.scores)}
        found["data.text"] = [x for x in prose.recognised(source) if fold_name(x) not in scores]
    if names := found.get("data.text", data.text):
        _log.info("Read as text: %s", quoted(list(names)))
    return from_dotted(found)


def _with_encoder(request: Request, model: Settings) -> Request:
    """With its commit pinned. One that the user or a stored run names is never replaced."""
    name = str(model.get("text_encoder", ModelConfig.model_fields["text_encoder"].default))
    if name == COUNTS:
        return request
    found = {}
    try:
        files = ModelFiles.find(name, model.get("revision"))
        files.network()
    except (InputError, DiskError) as error:
        if "text_encoder" in model or "revision" in model:
            raise
        cause = str(error).replace("\n", ". ")
        _log.warning("only word counts are used, which is mostly far less accurate: %s", cause)
        found["text_encoder"] = COUNTS
    else:
        if files.revision and model.get("text_as_published", True):
            found["revision"] = files.revision
    return dataclasses.replace(request, kept=merge(request.kept, {"model": found}))
