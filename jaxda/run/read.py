"""Reads the data sets that a config names."""

import dataclasses
import logging
from pathlib import Path

from jaxda.config.request import Request
from jaxda.config.schema import DataConfig
from jaxda.data.dataset import Dataset
from jaxda.data.formats import table_path
from jaxda.data.pool import pool
from jaxda.data.read import is_named, read
from jaxda.data.signals import are_pixels, flattened, holds_windows
from jaxda.data.tables.options import ROLES, TableOptions, file_key
from jaxda.data.tables.read import require_label
from jaxda.errors import unknown
from jaxda.models.network import DIGIT_NETWORKS
from jaxda.models.pretrained import BACKBONES
from jaxda.predictor import storage
from jaxda.refine.sheet import read_sheet, reading_options
from jaxda.runtime import buckets

_log = logging.getLogger(__name__)


def read_datasets(data: DataConfig) -> dict[str, Dataset]:
    """The source and the target, and the test and validation sets if there are any."""
    options = data.table_options
    _check_file_keys(data)
    for entry in data.source:
        if not is_named(entry) and (path := table_path(entry)):
            require_label(path, options.for_role("source"))
    sources = [read(entry, options.for_role("source")) for entry in data.source]
    datasets = {"source": pool(sources)} if sources else {}
    for role in ("target", "test"):
        if entry := getattr(data, role):
            datasets[role] = read(entry, options.for_role(role))
    if data.validation:
        datasets["validation"] = _read_validation(data.validation, options, datasets["target"])
    return datasets


def _read_validation(entry: str, options: TableOptions, target: Dataset) -> Dataset:
    """A run's own sheet is a table, whatever its rows stand for."""
    path = None if is_named(entry) else table_path(entry)
    if not path or (target.kind == "table" and not is_sheet(path)):
        return read(entry, options.for_role("validation"))
    kind = "matrix" if holds_windows(target) and not are_pixels(target.inputs) else target.kind
    sheet = read_sheet(path, reading_options(options).for_role("validation"), kind)
    return dataclasses.replace(sheet.examples(), labels=sheet.labels, numeric_labels=sheet.amounts)


def is_sheet(path: Path) -> bool:
    return path.stem in ("labels", "to_label") and (path.parent / "run.json").exists()


def _check_file_keys(data: DataConfig) -> None:
    entries = [*data.source, data.target, data.test, data.validation]
    known = [*ROLES, *(file_key(Path(entry)) for entry in entries if entry)]
    for key in data.files:
        if key not in known:  # no error, since a run inherits them from `model.from`
            _log.warning("data.files.%s has no effect: %s", key, unknown("file", key, known))


def lay_out(datasets: dict[str, Dataset], request: Request) -> dict[str, Dataset]:
    """Flattens a source's windows of signals, and the others', unless the model takes images."""
    source, model = datasets.get("source"), request.given.get("model", {})
    if source is None or not holds_windows(source) or not request.data().robust:
        return datasets
    name = str(model.get("name", "mlp"))
    if name in (*BACKBONES, *DIGIT_NETWORKS):
        return datasets
    if "from" in model and storage.load_encoder(buckets.local_run(model["from"])).kind != "matrix":
        return datasets
    is_own = name not in ("mlp", "signalnet") or request.module
    if is_own and "from" not in model and are_pixels(source.inputs) and not request.data().array:
        return datasets
    return {role: flattened(datasets.pop(role)) for role in list(datasets)}
