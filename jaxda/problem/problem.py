"""A run's data: read, checked, encoded and split."""

import dataclasses
import hashlib
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from jaxda.config.schema import Config, DataConfig
from jaxda.data import split
from jaxda.data.dataset import Dataset, Rows
from jaxda.data.labels import MISSING, Label, class_numbers, find_classes
from jaxda.data.pool import pool
from jaxda.data.read import is_named, read
from jaxda.data.tables.checks import column_warnings
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.options import TABLE_SUFFIXES
from jaxda.data.tables.read import require_label
from jaxda.errors import InputError
from jaxda.predictor.predictor import Predictor
from jaxda.problem.inputs import Inputs
from jaxda.training.feed import fits
from jaxda.workflows.prepare import choose_inputs, idle_model_keys

_log = logging.getLogger(__name__)


class Labelled(NamedTuple):
    """Rows with their class numbers. `strangers` are labels that the source lacks."""

    rows: Rows
    labels: np.ndarray
    strangers: tuple[Label, ...] = ()

    def at_most(self, count: int) -> "Labelled":
        """Evenly spaced rows."""
        if count >= len(self.labels):
            return self
        chosen = np.linspace(0, len(self.labels) - 1, count).astype(int)
        return self._replace(rows=split.select(self.rows, chosen), labels=self.labels[chosen])


@dataclasses.dataclass(frozen=True)
class Task:
    """Encoded rows.

    Attributes:
        source: the rows to train on. A source-free method that starts from a model has none.
        holdout: source rows that training never sees.
        validation: the only target labels that may steer a choice.
        scored: the test set, or else the target with its labels. They are only ever reported.
        fingerprint: a hash of all that training depends on.
    """

    classes: tuple[Label, ...]
    inputs: Inputs
    source: Labelled | None
    holdout: Labelled | None
    target: Rows
    target_ids: np.ndarray | None
    validation: Labelled | None
    scored: Labelled | None
    fingerprint: dict[str, str]
    warnings: tuple[str, ...]


def read_datasets(data: DataConfig) -> dict[str, Dataset]:
    """The source and the target, and the test and validation sets if there are any."""
    options = data.table_options
    for entry in data.source:
        if not is_named(entry) and entry.lower().endswith(TABLE_SUFFIXES) and Path(entry).is_file():
            require_label(Path(entry), options)
    sources = [read(entry, options) for entry in data.source]
    datasets = {"source": pool(sources)} if sources else {}
    for role in ("target", "test", "validation"):
        if entry := getattr(data, role):
            datasets[role] = read(entry, options)
    return datasets


def prepare(config: Config, datasets: dict[str, Dataset], start: Predictor | None = None) -> Task:
    """Encodes the data sets, taking each out of `datasets` so that its memory is freed."""
    own_classes = find_classes(datasets["source"]) if "source" in datasets else ()
    classes = start.labels if start else own_classes
    _check(datasets)
    inputs = start.inputs if start else choose_inputs(config, datasets)
    warnings = idle_model_keys(config.model)
    if isinstance(inputs.encoder, TableEncoder) and not start:
        _log.info("Columns: %s", inputs.encoder.describe())
        warnings += column_warnings(datasets["source"], datasets["target"])
    groups = datasets["source"].groups if own_classes else None
    target_ids = datasets["target"].ids
    encoded, fingerprint = {}, {}
    for role in list(datasets):
        encoded[role], fingerprint[role] = _encode(role, datasets.pop(role), inputs, classes)
    fingerprint.pop("test", None)

    target, validation = encoded["target"], encoded.get("validation")
    if config.data.preprocess and len(target.rows.shape) > 2:
        raise InputError("data.preprocess applies to feature vectors, and this model takes images")
    source, holdout = _split(encoded.pop("source"), groups, config) if own_classes else (None, None)
    scored = _labelled_rows(encoded.get("test", target))
    if scored and scored.strangers:
        names = ", ".join(map(repr, scored.strangers[:5]))
        warnings.append(f"the source has no class {names}, so those rows are scored as wrong")
    return Task(
        classes=classes,
        inputs=inputs,
        source=source,
        holdout=holdout,
        target=target.rows,
        target_ids=target_ids,
        validation=validation and _labelled_rows(validation),
        scored=scored,
        fingerprint=fingerprint,
        warnings=tuple(warnings),
    )


def _split(
    source: Labelled, groups: np.ndarray | None, config: Config
) -> tuple[Labelled | None, Labelled | None]:
    if source.strangers:
        raise InputError(f"the model in model.from has no class {source.strangers[0]!r}")
    held = split.held_out(source.labels, groups, config.data.holdout, config.seed)
    return _where(source, ~held), _where(source, held)


def _labelled_rows(data: Labelled) -> Labelled | None:
    return _where(data, data.labels != MISSING)


def _check(datasets: dict[str, Dataset]) -> None:
    first = next(iter(datasets.values()))
    for role, dataset in datasets.items():
        if dataset.kind != first.kind:
            raise InputError(
                f"{first.name} holds {first.contents}, but {dataset.name} holds {dataset.contents}"
            )
        if role != "target" and dataset.labels is None:
            raise InputError(f"data.{role} needs labels, and {dataset.name} has none")


def _encode(
    role: str, dataset: Dataset, inputs: Inputs, classes: tuple[Label, ...]
) -> tuple[Labelled, str]:
    rows = inputs.encode(dataset, cached=True)
    if not hasattr(rows, "ndim") and fits(rows.shape, rows.dtype):
        rows = rows[:]
    labels = np.full(len(dataset), MISSING, np.int32)
    strangers: list[Label] = []
    if dataset.labels is not None:
        labels, strangers = class_numbers(dataset.labels, classes)

    sha = hashlib.sha256(b"" if role == "target" else labels.tobytes())
    if dataset.kind == "images":
        sha.update("".join(dataset.inputs.fingerprints(np.arange(len(dataset)))).encode())
    else:
        csr = [getattr(rows, part, None) for part in ("indptr", "indices", "data")]
        for part in csr if hasattr(rows, "indptr") else [rows]:
            sha.update(np.ascontiguousarray(part).data)
    return Labelled(rows, labels, tuple(strangers)), sha.hexdigest()


def _where(data: Labelled, mask: np.ndarray) -> Labelled | None:
    if mask.all():
        return data
    chosen = np.flatnonzero(mask)
    return (
        data._replace(rows=split.select(data.rows, chosen), labels=data.labels[chosen])
        if chosen.size
        else None
    )
