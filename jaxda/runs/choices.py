"""Chooses a config from the data, for users who give none."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import sparse

from jaxda.data.dataset import Dataset
from jaxda.data.images import Images
from jaxda.data.labels import class_numbers, find_classes
from jaxda.methods import Method
from jaxda.methods.subspace import Subspace
from jaxda.runs.config import Config
from jaxda.runs.defaults import Settings, merge
from jaxda.runs.resolve import anchor, resolve
from jaxda.runs.task import read_datasets

_log = logging.getLogger(__name__)
_SMALL_IMAGE = 48
_RARE_SHARE = 0.1


def read_and_choose(
    sources: Sequence[str], target: str, label: str | None, overrides: Settings
) -> tuple[Config, dict[str, Dataset]]:
    """The data sets, and a config for them that honours `overrides`."""
    data: Settings = {"source": list(sources), "target": target}
    given = anchor(merge({"data": data | ({"label": label} if label else {})}, overrides), Path())
    datasets = read_datasets(resolve(given).data)
    config = choose(datasets["source"], given)
    _log.info("%s", _describe(config, datasets))
    return config, datasets


def choose(source: Dataset, given: Settings, method: Method | Subspace | None = None) -> Config:
    """A config for this source. What the user has `given` always wins."""
    model = given.get("model", {})
    chosen: Settings = {}
    if "from" in model:
        pass
    elif source.kind == "images":
        images = source.inputs
        images = images if isinstance(images, Images) else Images.from_array(images[:1])
        chosen = {
            "model": {"name": "lenet" if images.typical_size() <= _SMALL_IMAGE else "resnet18"}
        }
    else:
        chosen = _for_vectors(source, model.get("name", "mlp") == "mlp")
    if _has_rare_classes(source):
        chosen = merge(chosen, {"train": {"class_weight": "balanced"}})
    if method is None and given.get("method", {}).get("name", "wdgrl") == "wdgrl":
        chosen["method"] = {"weight": 0.1, "critic_learning_rate": 1e-3}
    return resolve(merge(chosen, given), method)


def _for_vectors(source: Dataset, is_mlp: bool) -> Settings:
    steps = int(np.clip(round(len(source) / 10, -3), 1000, 10_000))
    train = {"steps": steps, "batch_size": 64, "learning_rate": 1e-3, "schedule": "cosine"}
    chosen: Settings = {"train": train}
    if sparse.issparse(source.inputs):
        # Counts, most likely. A narrow network suffices for them, and its first layer is the cost.
        chosen["data"], model = {"preprocess": ["log1p"]}, {"hidden": [64], "dropout": 0.2}
    else:
        # A table's encoder has standardised its numbers already.
        chosen["data"] = {"preprocess": ["standardize"] if source.kind == "matrix" else []}
        model = {"hidden": [256], "dropout": 0.2}
    return chosen | ({"model": model} if is_mlp else {})


def _has_rare_classes(source: Dataset) -> bool:
    """Whether all classes but the commonest are rare, so that ignoring them would score well."""
    classes = find_classes(source)
    assert source.labels is not None
    counts = np.bincount(class_numbers(source.labels, classes)[0])
    return bool(counts.max() / counts.sum() >= 1 - _RARE_SHARE)


def _describe(config: Config, datasets: dict[str, Dataset]) -> str:
    source, target, model = datasets["source"], datasets["target"], config.model
    hidden = f", hidden layers {list(model.hidden)}" if model.hidden else ""
    weighted = ", classes weighted evenly" if config.train.class_weight == "balanced" else ""
    return (
        f"Data: {source.contents}; {len(source):,} source rows in {len(find_classes(source))} "
        f"classes, {len(target):,} target rows\n"
        f"Preprocessing: {', '.join(config.data.preprocess) or 'the reader’s own'}\n"
        f"Model: {model.name}{hidden}\n"
        f"Method: {config.method['name']}, {config.train.steps:,} steps{weighted}"
    )
