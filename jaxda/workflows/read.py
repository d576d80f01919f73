"""Reads a config's data, chooses its encoder, and makes the task."""

import dataclasses
import logging
from pathlib import Path
from typing import Literal

import numpy as np

from jaxda.config.request import Request
from jaxda.config.schema import Config, DataConfig, ModelConfig
from jaxda.data import numeric_labels, sheets
from jaxda.data.arrays import converted
from jaxda.data.dataset import Dataset
from jaxda.data.folding import NOT_APPLICABLE
from jaxda.data.formats import table_path
from jaxda.data.images.encoder import ImageEncoder
from jaxda.data.labels import find_classes
from jaxda.data.matrix_encoder import MatrixEncoder
from jaxda.data.pool import pool
from jaxda.data.read import is_named, read
from jaxda.data.signals import are_pixels, flattened, holds_windows
from jaxda.data.tables.checks import column_warnings
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.options import ROLES, TableOptions, file_key
from jaxda.data.tables.read import require_label
from jaxda.errors import InputError, unknown
from jaxda.models.network import DIGIT_NETWORKS, backbone_module
from jaxda.models.pretrained import BACKBONES
from jaxda.predictor import storage
from jaxda.predictor.predictor import Predictor
from jaxda.problem.embedding import Embedder, backbone_encoder
from jaxda.problem.inputs import Encoder, Inputs
from jaxda.problem.outputs import Classes
from jaxda.problem.quantity import Output, Quantity
from jaxda.problem.task import Task, encode_task
from jaxda.problem.text_encoder import COUNTS, TextEncoder
from jaxda.problem.texts import Texts
from jaxda.runtime import buckets, plugins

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
    sheet = sheets.read_sheet(path, sheets.reading_options(options).for_role("validation"), kind)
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
    if "from" in model and not storage.takes_a_matrix(buckets.local_run(model["from"])):
        return datasets
    is_own = name not in ("mlp", "signalnet") or request.module
    if is_own and "from" not in model and are_pixels(source.inputs) and not request.data().array:
        return datasets
    return {role: flattened(datasets.pop(role)) for role in list(datasets)}


def prepare(config: Config, datasets: dict[str, Dataset], start: Predictor | None = None) -> Task:
    """Encodes the data sets, taking each out of `datasets` so that its memory is freed."""
    if "source" in datasets:
        datasets["source"] = _as_weighted(datasets["source"], config.data.pool)
    output = _output(config, datasets.get("source"), start)
    for role, dataset in datasets.items():
        if start and isinstance(start.inputs.encoder, MatrixEncoder):
            datasets[role] = flattened(dataset)
        elif holds_windows(dataset):
            datasets[role] = converted(dataset)
    _check(datasets)
    inputs = start.inputs if start else _choose_inputs(config, datasets, output)
    warnings = _idle_model_keys(config.model)
    for key in ("prevalence", "scores"):
        if getattr(config.data, key) and config.method["name"] != "auto":
            warnings.append(f"data.{key} has an effect only on auto")
    for label in sorted({*output.labels} & {*NOT_APPLICABLE}):
        warnings.append(f"the label {label!r} is a class; if it means none, delete those rows")
    if isinstance(inputs.encoder, TableEncoder) and not start:
        _log.info("Columns: %s", inputs.encoder.describe(config.data.text))
        warnings += column_warnings(datasets["source"], datasets["target"])
    task = encode_task(datasets, inputs, output, config.data.holdout, config.seed)
    if config.data.preprocess and task.problem.kind == "images":
        raise InputError("data.preprocess applies to feature vectors, and this model takes images")
    return dataclasses.replace(task, warnings=tuple(warnings))


def _output(config: Config, source: Dataset | None, start: Predictor | None) -> Output:
    own: Output | None = None
    if source is not None and config.data.task == "regression":
        own = Quantity.of(
            numeric_labels.source_values(source), numeric_labels.from_dataset(source).unit
        )
    elif source is not None:
        own = Classes(find_classes(source))
    if start is None:
        assert own is not None
        return own
    if start.output.task != config.data.task:
        raise InputError(f"data.task is {config.data.task}, unlike that of the model in model.from")
    return start.output if isinstance(start.output, Quantity) else Classes(start.labels)


def _as_weighted(source: Dataset, pool: bool) -> Dataset:
    """With weights that average 1, and without the rows that have none."""
    if pool:
        source = dataclasses.replace(source, domains=None, sources=())
    if (weights := source.weights) is None:
        return source
    if (wrong := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))).size:
        raise InputError(
            f"{source.name}: the weight of row {wrong[0]} (counting from 0) is missing, negative "
            "or no number"
        )
    if not weights.any():
        raise InputError(f"{source.name}: every weight is zero")
    weights = (weights / weights[weights > 0].mean()).astype(np.float32)
    source = dataclasses.replace(source, weights=weights)
    return source if weights.all() else source.take(np.flatnonzero(weights))


def _check(datasets: dict[str, Dataset]) -> None:
    first = next(iter(datasets.values()))
    for role, dataset in datasets.items():
        if dataset.kind != first.kind:
            raise InputError(
                f"{first.name} holds {first.contents}, but {dataset.name} holds {dataset.contents}"
            )
        if role != "target" and dataset.labels is None:
            raise InputError(f"data.{role} needs labels, and {dataset.name} has none")


def _choose_inputs(config: Config, datasets: dict[str, Dataset], output: Output) -> Inputs:
    source, model = datasets["source"], config.model
    options = config.data.table_options.for_role("target")  # later files are like the target
    _check_scores(options, source)
    if source.kind != "images":
        if model.name in (*BACKBONES, *DIGIT_NETWORKS):
            raise InputError(
                f"{model.name} takes images, but {source.name} holds {source.contents}"
            )
        if config.train.augment.enabled or (config.pretrain and config.pretrain.augment.enabled):
            raise InputError(
                f"augmentation is for images, but {source.name} holds {source.contents}"
            )
        encoder: Encoder = (
            TableEncoder.fit(
                source,
                datasets["target"],
                robust=options.robust,
                scores=options.scores,
                text=options.text,
                classes=output.labels,
            )
            if source.kind == "table"
            # The test set has no say, so that it changes nothing in the model.
            else MatrixEncoder.fit([data for role, data in datasets.items() if role != "test"])
        )
        return Inputs(options, encoder, texts=_texts(config, datasets))
    channels: Literal[1, 3] = 1 if model.name == "convnet" else 3
    encoder, embedder = ImageEncoder(size=model.image_size or 28, channels=channels), None
    if model.name in BACKBONES:
        encoder = backbone_encoder(model.name, model.image_size, model.crop)
        if _embeds_once(config):
            embedder = Embedder(model.name, model.pretrained_variables(), config.train.precision)
    if options.robust:
        encoder = encoder.scaled_to([source, datasets["target"]])
    return Inputs(options, encoder, embedder)


def _texts(config: Config, datasets: dict[str, Dataset]) -> Texts:
    source, model = datasets["source"], config.model
    if not config.data.text:
        return Texts()
    if source.kind != "table":
        raise InputError(f"data.text names columns, but {source.name} holds {source.contents}")
    encoder = None
    if model.text_encoder != COUNTS:
        encoder = TextEncoder.pretrained(
            model.text_encoder, model.text_tokens, config.train.precision
        )
    return Texts.fit(config.data.text, source, datasets["target"], encoder)


def _check_scores(options: TableOptions, source: Dataset) -> None:
    if not options.scores or source.kind == "table":
        return
    width = source.inputs.shape[1] if source.kind == "matrix" else 0
    if options.scores != tuple(range(width)[1:][-len(options.scores) :]):
        raise InputError(
            "data.scores names columns of a table, or the last positions of a matrix from 0, "
            f"and {source.name} holds {source.contents}" + f" of width {width}" * bool(width)
        )


def _embeds_once(config: Config) -> bool:
    """Whether the backbone's output for an image never changes, and nothing inside it is needed."""
    phases = [phase for phase in (config.pretrain, config.train) if phase]
    inner = set(backbone_module(config.model.name).names[:-1]) & set(
        config.method.get("layers", ())
    )
    return not (config.model.finetune or inner or any(phase.augment.enabled for phase in phases))


def _idle_model_keys(model: ModelConfig) -> list[str]:
    """A warning for each key of `[model]` that is set, but means nothing to this network."""
    is_own = plugins.is_import_path(model.name)
    applies = {
        "hidden": not is_own,
        "dropout": not is_own,
        "per_image": model.name in DIGIT_NETWORKS,
        "weights": model.name in BACKBONES,
        "finetune": model.name in BACKBONES,
        "finetune_from": model.finetune,
        "crop": model.name in BACKBONES,
        "options": is_own,
    }
    idle = (key for key, used in applies.items() if getattr(model, key) and not used)
    return [f"model.{key} has no effect on {model.name}" for key in idle]
