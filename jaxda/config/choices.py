"""Chooses a config from the data, for users who give none."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy import sparse

from jaxda.config.resolve import resolve
from jaxda.config.schema import Config
from jaxda.config.settings import Settings, anchor, merge, parse_overrides
from jaxda.data.dataset import Dataset
from jaxda.data.images.collection import Images
from jaxda.data.labels import class_numbers, find_classes
from jaxda.methods import Method
from jaxda.methods.subspace import Subspace
from jaxda.problem.problem import read_datasets

_log = logging.getLogger(__name__)
_SMALL_IMAGE = 48
_RARE_SHARE = 0.1
_ADAM = {"optimizer": "adam", "batch_size": 64, "learning_rate": 1e-3, "schedule": "cosine"}
_HAVE_OWN_TRAINING = ("ldc", "shot", "adabn")


def adapt_settings(
    sources: Sequence[str], target: str, label: str | None, overrides: Iterable[str]
) -> Settings:
    """The settings that `jaxda adapt`'s arguments stand for."""
    data: Settings = {"source": list(sources), "target": target} | (
        {"label": label} if label else {}
    )
    given = merge({"data": data, "method": {"name": "auto"}}, parse_overrides(overrides))
    return anchor(given, Path())


def read_and_choose(given: Settings) -> tuple[Config, dict[str, Dataset]]:
    """The data sets, and a config for them that honours what is `given`."""
    datasets = read_datasets(resolve(given).data)
    if "source" not in datasets:
        return resolve(given), datasets
    config = choose(datasets["source"], given)
    _log.info("%s", _describe(config, datasets))
    return config, datasets


def choose(source: Dataset, given: Settings, method: Method | Subspace | None = None) -> Config:
    """A config for this source. What the user has `given` always wins."""
    model, method_name = given.get("model", {}), given.get("method", {}).get("name", "wdgrl")
    chosen: Settings = {}
    if "from" not in model:
        chosen = _for_images(source, model) if source.kind == "images" else _for_vectors(source)
        if model.get("name", chosen["model"]["name"]) != chosen["model"]["name"]:
            del chosen["model"]
    if method_name in _HAVE_OWN_TRAINING and "train" in chosen:
        chosen["pretrain"] = chosen.pop("train")
    # Scores other than accuracy reward finding the rare classes.
    if _has_rare_classes(source) or given.get("method", {}).get("metric", "accuracy") != "accuracy":
        chosen = merge(chosen, {"train": {"class_weight": "balanced"}})
    if method is None and method_name == "wdgrl":
        chosen["method"] = {"weight": 0.1, "critic_learning_rate": 1e-3}
    return resolve(merge(chosen, given), method)


def _for_images(source: Dataset, model: Settings) -> Settings:
    images = source.inputs
    images = images if isinstance(images, Images) else Images.from_array(images[:1])
    name = model.get("name", "lenet" if images.typical_size() <= _SMALL_IMAGE else "resnet18")
    if name != "lenet":
        return {"model": {"name": name}}
    train = {**_ADAM, "steps": 600, "learning_rate": 3e-3, "augment": {"zoom": 0.2, "shift": 0.05}}
    return {"model": {"name": name, "per_image": True}, "train": train}


def _for_vectors(source: Dataset) -> Settings:
    train = {**_ADAM, "steps": int(np.clip(round(len(source) / 10, -3), 1000, 5000))}
    if sparse.issparse(source.inputs):
        # Counts, most likely. They need few hidden units, and the first layer is all the cost.
        width = min(8 * len(find_classes(source)), 128)
        return {
            "data": {"preprocess": ["log1p", "idf", "l2"]},
            "model": {"name": "mlp", "hidden": [width]},
            "train": train | {"learning_rate": 3e-3, "weight_decay": 1e-3},
        }
    return {
        "data": {"preprocess": _scaling(source)},
        "model": {"name": "mlp", "hidden": [256], "dropout": 0.5},
        "train": train,
    }


def _scaling(source: Dataset) -> list[str]:
    if source.kind == "table":
        return []  # its encoder has standardised the numbers already
    deviations = source.inputs[:: 1 + len(source) // 2000].std(axis=0)
    # Many features on one scale are pixels, an embedding or a histogram, whose sizes matter.
    alike = len(deviations) >= 32 and np.quantile(deviations, 0.25) >= deviations.max() / 50
    return ["rescale" if alike else "standardize"]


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
        f"Method: {config.method['name']}{weighted}"
    )
