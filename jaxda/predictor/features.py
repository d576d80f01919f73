"""A file of images' features, from a pretrained backbone."""

import logging
from pathlib import Path
from typing import Any

import numpy as np

from jaxda.config.request import as_published
from jaxda.config.schema import ModelConfig
from jaxda.data.read import read
from jaxda.errors import unknown
from jaxda.models.pretrained import BACKBONES
from jaxda.predictor.files import refuse_overwriting_input
from jaxda.problem.embedding import Embedder, backbone_encoder
from jaxda.runtime import hosts
from jaxda.store.files import replacing

_log = logging.getLogger(__name__)


def embed_to_file(entry: str, backbone: str, weights: str | None, output: Path) -> None:
    refuse_overwriting_input(entry, output)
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
