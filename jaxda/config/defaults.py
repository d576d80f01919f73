"""The defaults of the network, the preprocessing and the training, which follow the model and data.

A method's defaults are on its class, and none is here.
"""

import numpy as np

from jaxda.config.methods import decides
from jaxda.config.settings import Settings, merge
from jaxda.models.pretrained import BACKBONES
from jaxda.problem.profile import Profile

METHOD = "wdgrl"
MODEL = "mlp"

# The WDGRL paper's for Amazon and for MNIST → USPS, and the LDC and SHOT papers' for digits.
_AMAZON = {"steps": 10_000, "batch_size": 32, "learning_rate": 1e-4}
_USPS = {**_AMAZON, "weight_decay": 1e-5}
_DIGITS = {"steps": 2000, "batch_size": 128, "learning_rate": 1e-3}
_NESTEROV = {**_DIGITS, "learning_rate": 0.1, "optimizer": "nesterov", "schedule": "steps"}
_SHOT = {
    "steps": 10_000,
    "batch_size": 64,
    "learning_rate": 0.01,
    "optimizer": "nesterov",
    "schedule": "inverse",
    "weight_decay": 1e-3,
    "label_smoothing": 0.1,
}
_PRETRAINED = {"steps": 500, "batch_size": 64, "learning_rate": 1e-3, "schedule": "cosine"}
_CORRECTIONS = {"steps": 200, "batch_size": 256, "learning_rate": 0.01, "schedule": "cosine"}
_SIGNALS = {**_PRETRAINED, "steps": 1000, "learning_rate": 3e-3}
_FINE_TUNING = {"optimizer": "adamw", "weight_decay": 0.01, "warmup": 0.1, "clip": 1.0}
_ADAM = {"optimizer": "adam", "batch_size": 64, "learning_rate": 1e-3, "schedule": "cosine"}

_TRAINING_BY_FAMILY: dict[str, Settings] = {
    "pretrained": _PRETRAINED,
    "convnet": _USPS,
    "signalnet": _SIGNALS,
}
_SOURCE_FREE_TRAINING: dict[str, Settings] = {
    "shot": _PRETRAINED,
    "adabn": {**_PRETRAINED, "steps": 100, "batch_size": 256},
}
_HEADS: dict[str, Settings] = {
    "mlp": {"hidden": [500]},
    "pretrained": {"hidden": [256], "dropout": 0.5},
}

_SMALL_IMAGE = 48
_OF_A_BACKBONE = {"weights", "revision", "image_size", "finetune", "finetune_from"}
_DOMINANT_PRIOR = 0.9


def for_run(model: str, method: str, given: Settings) -> Settings:
    """A config, less its data entries, for these names. It goes under what is `given`."""
    family = "pretrained" if model in BACKBONES else model
    settings: Settings = {
        "data": {"preprocess": _preprocessing(family, method)},
        "model": {"name": model, **_HEADS.get(family, {})},
        "method": {"name": method},
        "train": _training(family, method),
    }
    network = given.get("model", {})
    if family == "pretrained" and network.get("finetune") is True and "from" not in network:
        if method in _SOURCE_FREE_TRAINING or given.get("method", {}).get("adabn"):
            settings["model"]["fixed_statistics"] = False  # these estimate the target's
        if method != "ldc":
            settings["train"] = settings["train"] | _FINE_TUNING
    return settings


def for_data(source: Profile, given: Settings) -> Settings:
    """What `adapt`, `auto` and the estimator lay over `for_run`, and under what is `given`."""
    model = given.get("model", {})
    method = given.get("method", {}).get("name", METHOD)
    chosen: Settings = {}
    if "from" not in model:
        chosen = _for_images(source, given) if source.kind == "images" else _for_vectors(source)
        if method != "auto" and _is_regression_on_vectors(source):  # `auto` tries these if they pay
            chosen["train"]["steps"] = max(chosen["train"]["steps"], 4000)
        if model.get("name", chosen["model"]["name"]) != chosen["model"]["name"]:
            del chosen["model"]
    if method in ("ldc", *_SOURCE_FREE_TRAINING) and "train" in chosen:
        chosen["pretrain"] = chosen.pop("train")
    is_on_words = source.kind == "words" or "words" in given.get("data", {}).get("preprocess", ())
    if method == "linear" and is_on_words and source.classes:
        chosen["method"] = {"penalty": 0.03}  # rows of length 1 need larger weights
    is_new_auto = method == "auto" and "from" not in model
    if is_new_auto and _trains_on_vectors(source, merge(chosen, given)):
        chosen = merge(chosen, {"data": {"holdout": 0.0}})  # it cross-validates instead
    if source.commonest >= _DOMINANT_PRIOR and not decides(method):
        chosen = merge(chosen, {"train": {"class_weight": "balanced"}})
    return chosen


def _preprocessing(family: str, method: str) -> list[str]:
    if family == "signalnet" or (family, method) == ("mlp", "linear"):
        return ["standardize"]
    if (family, method) == ("pretrained", "linear"):
        return ["rescale"]
    return []


def _training(family: str, method: str) -> Settings:
    if family == "shot_dtn" and method not in ("adabn", "ldc"):
        return _SHOT
    if method in _SOURCE_FREE_TRAINING:
        return _SOURCE_FREE_TRAINING[method]
    if family in ("lenet", "svhnnet"):
        return _NESTEROV if method in ("source_only", "ldc") else _DIGITS
    if method == "ldc":
        return _CORRECTIONS
    return _TRAINING_BY_FAMILY.get(family, _AMAZON)


def _is_regression_on_vectors(source: Profile) -> bool:
    return source.kind in ("table", "vectors") and not source.classes


def _trains_on_vectors(source: Profile, settings: Settings) -> bool:
    if source.kind != "images":
        return True
    model = settings.get("model", {})
    features_change = model.get("finetune") or settings.get("train", {}).get("augment")
    return model.get("name") in BACKBONES and not features_change


def _for_images(source: Profile, given: Settings) -> Settings:
    model, method = given.get("model", {}), given.get("method", {})
    # DINOv2 is best as it is published. A ResNet has stages and BatchNorm, and is cheaper to train.
    is_as_published = not (model.keys() & _OF_A_BACKBONE or method.keys() & {"layers", "adabn"})
    backbone = "dinov2" if is_as_published and method.get("name") != "adabn" else "resnet18"
    by_size = "lenet" if source.image_size <= _SMALL_IMAGE else backbone
    name = model.get("name", by_size)
    if name != "lenet":
        return {"model": {"name": name}}
    train = {**_ADAM, "steps": 600, "learning_rate": 3e-3, "augment": {"zoom": 0.2, "shift": 0.05}}
    return {"model": {"name": name, "per_image": True}, "train": train}


def _for_vectors(source: Profile) -> Settings:
    steps = int(np.clip(round(source.rows / 10, -3), 1000, 5000))
    train: Settings = {**_ADAM, "steps": steps}
    model: Settings
    if source.kind == "signals":
        model = {"name": "signalnet"}
    elif source.kind in ("counts", "words"):
        # They need few hidden units, and the first layer is all the cost.
        model = {"name": "mlp", "hidden": [min(8 * source.classes, 128) or 32]}
        train |= {"learning_rate": 3e-3, "weight_decay": 1e-3}
    elif source.classes:
        model = {"name": "mlp", "hidden": [256], "dropout": 0.5}
    else:  # dropout would blur a regression
        model = {"name": "mlp", "hidden": [128, 64]}
        train |= {"learning_rate": 3e-3, "weight_decay": 3e-4}
    return {"data": {"preprocess": _scaling(source)}, "model": model, "train": train}


def _scaling(source: Profile) -> list[str]:
    if source.kind in ("table", "words"):
        return []  # its encoder has scaled the numbers already
    if source.kind == "counts":
        return ["log1p", "idf", "l2"]
    if source.one_scale and source.kind != "signals":
        return ["rescale"]  # where features share a scale, their sizes matter
    return ["standardize"]
