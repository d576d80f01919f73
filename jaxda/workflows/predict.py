"""Files made from a model and some input."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rich.progress import Progress

from jaxda.data.read import read
from jaxda.data.scaling import Domain
from jaxda.errors import InputError
from jaxda.predictor.predictions import Chunk, write_predictions
from jaxda.predictor.predictor import Predictor
from jaxda.problem.embedding import Embedder, backbone_encoder
from jaxda.runtime import hosts
from jaxda.runtime.progress import progress_bar
from jaxda.store.files import replacing

_log = logging.getLogger(__name__)


def predict_to_file(predictor: Predictor, entry: str, output: Path, domain: Domain) -> None:
    """Predicts a chunk at a time, so the input may be larger than memory."""
    _refuse_overwriting(entry, output)

    def counted(bar: Progress) -> Iterator[Chunk]:
        task = bar.add_task("predicting", total=None)
        for ids, probabilities in predictor.stream(entry, domain):
            yield ids, probabilities
            bar.advance(task, len(probabilities))

    with progress_bar() as bar:
        rows = write_predictions(output, predictor.labels, counted(bar))
    _log.info("Wrote %d predictions to %s", rows, output)


def embed_to_file(entry: str, backbone: str, weights: str | None, output: Path) -> None:
    _refuse_overwriting(entry, output)
    dataset = read(entry)
    features = Embedder.pretrained(backbone, weights).embed_cached(
        dataset, backbone_encoder(backbone)
    )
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
    if output.exists() and Path(entry).exists() and output.samefile(entry):
        raise InputError(f"--output would overwrite the input, {entry}")
