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
from jaxda.errors import InputError
from jaxda.problem import text_encoder
from jaxda.problem.text_encoder import COUNTS

_log = logging.getLogger(__name__)


def recognise(request: Request, source: Dataset | None) -> Request:
    """Where a text's encoder can't be downloaded, word counts take its place."""
    request = dataclasses.replace(request, kept=merge(found_in(source, request), request.kept))
    model = request.settings.get("model", {})
    if source is None or "from" in model or not request.data().text:
        return request
    default = ModelConfig.model_fields["text_encoder"].default
    return _with_available_encoder(request, str(model.get("text_encoder", default)))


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


def _with_available_encoder(request: Request, name: str) -> Request:
    if name == COUNTS:
        return request
    try:
        text_encoder.files_of(name)
    except InputError as error:
        if error.__cause__ is None:  # a mistake in a folder, and no failed download
            raise
        cause = str(error).replace("\n", ". ")
        _log.warning("only word counts are used, which is mostly far less accurate: %s", cause)
        counts = {"model": {"text_encoder": COUNTS}}
        if "text_encoder" in request.given.get("model", {}):
            return dataclasses.replace(request, given=merge(request.given, counts))
        return dataclasses.replace(request, kept=merge(request.kept, counts))
    return request
