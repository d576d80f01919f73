"""Files made from a model and some input."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import Progress

from jaxda.config.request import as_published
from jaxda.config.schema import ModelConfig, validate
from jaxda.config.settings import Settings, flatten, parse_overrides
from jaxda.data.formats import table_path
from jaxda.data.read import read
from jaxda.data.scaling import Domain
from jaxda.data.tables.options import PARQUET_SUFFIXES, FileOptions, TableOptions
from jaxda.errors import InputError, unknown
from jaxda.models.pretrained import BACKBONES
from jaxda.predictor.predictions import Chunk, write_predictions
from jaxda.predictor.predictor import Predictor
from jaxda.problem.embedding import Embedder, backbone_encoder
from jaxda.runtime import hosts
from jaxda.runtime.progress import progress_bar
from jaxda.store.files import replacing

_log = logging.getLogger(__name__)


def with_reading(predictor: Predictor, overrides: Iterable[str]) -> Predictor:
    """The model, reading its input as `data.KEY=VALUE` overrides say."""
    options = overridden(predictor.inputs.options, parse_overrides(overrides))
    return dataclasses.replace(
        predictor, inputs=dataclasses.replace(predictor.inputs, options=options)
    )


def overridden(options: TableOptions, settings: Settings) -> TableOptions:
    known = [f"data.{key}" for key in (*FileOptions.model_fields, "id", "label", "ignore")]
    changes = settings.get("data", {})
    for key, _ in flatten(settings):
        if key not in known and not key.startswith("data.files.") and (changes or key != "data"):
            raise unknown("key for reading a file:", key, known)
    validate(TableOptions, changes, "data.")
    return options.overridden(changes)


def predict_to_file(predictor: Predictor, entry: str, output: Path, domain: Domain) -> None:
    """Predicts a chunk at a time, so the input may be larger than memory."""
    _refuse_overwriting(entry, output)

    def counted(bar: Progress) -> Iterator[Chunk]:
        task = bar.add_task("predicting", total=None)
        for ids, probabilities in predictor.stream(entry, domain):
            yield ids, probabilities
            bar.advance(task, len(probabilities))

    with progress_bar() as bar:
        rows = write_predictions(output, predictor.output, counted(bar))
    _log.info("Wrote %d predictions to %s", rows, output)


def embed_to_file(entry: str, backbone: str, weights: str | None, output: Path) -> None:
    _refuse_overwriting(entry, output)
    dataset = read(entry)
    if backbone not in BACKBONES:
        raise unknown("backbone", backbone, BACKBONES)
    model = as_published(ModelConfig(name=backbone, weights=weights))
    encoder = backbone_encoder(backbone, crop=model.crop).scaled_to([dataset])
    features = Embedder(backbone, model.pretrained_variables()).embed_cached(dataset, encoder)
    arrays: dict[str, Any] = {"features": features}
    arrays["ids"] = (
        np.arange(len(dataset)) if dataset.ids is None else np.array(dataset.ids.tolist())
    )
    # A list of objects would be stored as a pickle.
    if dataset.labels is not None and None not in (labels := dataset.labels.tolist()):
        arrays["labels"] = np.array(labels)
    elif dataset.labels is not None:
        _log.warning("%s: some images have no label, so no labels are written", entry)
    _write_arrays(output, arrays)
    _log.info("Wrote %d × %d features to %s", *features.shape, output)


@hosts.first_only
def _write_arrays(output: Path, arrays: dict[str, Any]) -> None:
    with replacing(output) as file:
        np.savez(file, allow_pickle=False, **arrays)


def _refuse_overwriting(entry: str, output: Path) -> None:
    path = Path(entry).expanduser()
    if not path.exists():
        path = Path(str(path).rpartition("#")[0] or path)  # arrays, named with their keys
    if output.exists() and path.exists() and output.samefile(path):
        raise InputError(f"--output would overwrite the input, {entry}")
    if (
        path.is_dir()
        and output.suffix.lower() in PARQUET_SUFFIXES
        and output.resolve().is_relative_to(path.resolve())
        and table_path(entry)
    ):
        raise InputError(f"--output would become a part of the input, {entry}")
