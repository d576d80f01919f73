"""The defaults that depend on the model, the method or the data.

A key's default in `schema` never changes, since it is what a stored run that lacks the key meant.
A better default goes here.
"""

import numpy as np

from jaxda.config.settings import Settings, merge
from jaxda.models.pretrained import BACKBONES
from jaxda.problem.profile import Profile

METHOD, MODEL = "wdgrl", "mlp"

# The WDGRL paper's for Amazon and for MNIST → USPS, and the LDC paper's for digits.
_AMAZON = {"steps": 10_000, "batch_size": 32, "learning_rate": 1e-4}
_USPS = {**_AMAZON, "weight_decay": 1e-5}
_DIGITS = {"steps": 2000, "batch_size": 128, "learning_rate": 1e-3}
_NESTEROV = {**_DIGITS, "learning_rate": 0.1, "optimizer": "nesterov", "schedule": "steps"}
_PRETRAINED = {"steps": 500, "batch_size": 64, "learning_rate": 1e-3, "schedule": "cosine"}
_CORRECTIONS = {"steps": 200, "batch_size": 256, "learning_rate": 0.01, "schedule": "cosine"}
_SIGNALS = {**_PRETRAINED, "steps": 1000, "learning_rate": 3e-3}
_BY_FAMILY: dict[str, Settings] = {
    "pretrained": _PRETRAINED,
    "convnet": _USPS,
    "signalnet": _SIGNALS,
}
_FROM_SOURCE_MODEL = {
    "shot": _PRETRAINED,
    "adabn": {**_PRETRAINED, "steps": 100, "batch_size": 256},
}

_MODELS: dict[str, Settings] = {
    "mlp": {"hidden": [500]},
    "pretrained": {"hidden": [256], "dropout": 0.5},
}
_METHODS: dict[tuple[str, str], Settings] = {
    ("convnet", "wdgrl"): {"weight": 0.00045},
    ("convnet", "mmd"): {"weight": 0.25},
    ("lenet", "ldc"): {"layers": ["conv2", "fc3", "fc4", "logits"]},
    ("svhnnet", "ldc"): {"layers": ["conv3", "fc4", "fc5", "logits"]},
    ("pretrained", "wdgrl"): {"weight": 0.1, "critic_learning_rate": 1e-3},
    ("pretrained", "dann"): {"ramp": True},
}
_BY_CLASS: Settings = {"class_weighted": True}
#: Where the user gives no weight. One that is given keeps the meaning that its paper has.
_UNWEIGHTED: dict[str, Settings] = {
    "wdgrl": _BY_CLASS,
    "mmd": _BY_CLASS,
    "ddc": _BY_CLASS | {"weight": 0.01},
    "coral": _BY_CLASS | {"weight": 0.3, "relative": True, "mean_weight": 100.0},
    "dann": {"discriminator_steps": 2},
    "dan": _BY_CLASS | {"estimator": "unbiased"},
    "rtn": _BY_CLASS
    | {"weight": 1.0, "estimator": "unbiased"}
    | {"diverse": True, "entropy_weight": 0.3},
}
_FINE_TUNING = {"optimizer": "adamw", "weight_decay": 0.01, "warmup": 0.1, "clip": 1.0}
_DATA: dict[tuple[str, str], Settings] = {
    ("mlp", "linear"): {"preprocess": ["standardize"]},
    ("pretrained", "linear"): {"preprocess": ["rescale"]},
}

_SMALL_IMAGE = 48
_DOMINANT_SHARE = 0.9
_ADAM = {"optimizer": "adam", "batch_size": 64, "learning_rate": 1e-3, "schedule": "cosine"}


def for_run(model: str, method: str, given: Settings) -> Settings:
    """A config, less its data entries, for these names. It goes under what is `given`."""
    family = "pretrained" if model in BACKBONES else model
    settings = {
        "data": {"robust": True, "pool": False, **_DATA.get((family, method), {})}
        | ({"preprocess": ["standardize"]} if model == "signalnet" else {}),
        "model": {"name": model, **_MODELS.get(family, {})},
        "method": {"name": method, **_METHODS.get((family, method), {})},
        "train": _training(family, method),
    }
    own = given.get("method", {})
    if "weight" not in own and family != "convnet":
        settings["method"] |= _UNWEIGHTED.get(method, {})
    network = given.get("model", {})
    if family == "pretrained" and network.get("finetune") is True and "from" not in network:
        adapts_statistics = own.get("adabn") or method in _FROM_SOURCE_MODEL
        settings["model"] |= {"fixed_statistics": not adapts_statistics, "head_first": True}
        if method != "ldc":
            settings["train"] = settings["train"] | _FINE_TUNING
    return settings


def for_data(source: Profile, given: Settings) -> Settings:
    """What `adapt`, `auto` and the estimator lay over `for_run`, and under what is `given`."""
    model, method = given.get("model", {}), given.get("method", {})
    method_name = method.get("name", METHOD)
    chosen: Settings = {}
    if "from" not in model:
        chosen = _for_images(source, model) if source.kind == "images" else _for_vectors(source)
        if model.get("name", chosen["model"]["name"]) != chosen["model"]["name"]:
            del chosen["model"]
    if method_name in ("ldc", *_FROM_SOURCE_MODEL) and "train" in chosen:
        chosen["pretrain"] = chosen.pop("train")
    if method_name == "auto":
        # It cross-validates where that is cheap, and weighs classes when it decides.
        if "from" not in model and _trains_on_vectors(source, merge(chosen, given)):
            chosen = merge(chosen, {"data": {"holdout": 0.0}})
    elif source.commonest >= _DOMINANT_SHARE:
        chosen = merge(chosen, {"train": {"class_weight": "balanced"}})
    if method_name == "wdgrl":
        chosen["method"] = {"weight": 0.1, "critic_learning_rate": 1e-3}
        if "weight" not in method:
            chosen["method"] |= _BY_CLASS
    return chosen


def _trains_on_vectors(source: Profile, settings: Settings) -> bool:
    model = settings.get("model", {})
    changes = model.get("finetune") or settings.get("train", {}).get("augment")
    return source.kind != "images" or (model.get("name") in BACKBONES and not changes)


def _training(family: str, method: str) -> Settings:
    if method in _FROM_SOURCE_MODEL:
        return _FROM_SOURCE_MODEL[method]
    if family in ("lenet", "svhnnet"):
        return _NESTEROV if method in ("source_only", "ldc") else _DIGITS
    if method == "ldc":
        return _CORRECTIONS
    return _BY_FAMILY.get(family, _AMAZON)


def _for_images(source: Profile, model: Settings) -> Settings:
    name = model.get("name", "lenet" if source.image_size <= _SMALL_IMAGE else "resnet18")
    if name != "lenet":
        return {"model": {"name": name}}
    train = {**_ADAM, "steps": 600, "learning_rate": 3e-3, "augment": {"zoom": 0.2, "shift": 0.05}}
    return {"model": {"name": name, "per_image": True}, "train": train}


def _for_vectors(source: Profile) -> Settings:
    train: Settings = {**_ADAM, "steps": int(np.clip(round(source.rows / 10, -3), 1000, 5000))}
    if source.kind == "signals":
        data = {"preprocess": ["standardize"]}
        return {"data": data, "model": {"name": "signalnet"}, "train": train}
    if source.kind in ("counts", "words"):
        # They need few hidden units, and the first layer is all the cost.
        return {
            "data": {"preprocess": ["log1p", "idf", "l2"] if source.kind == "counts" else []},
            "model": {"name": "mlp", "hidden": [min(8 * source.classes, 128) or 32]},
            "train": train | {"learning_rate": 3e-3, "weight_decay": 1e-3},
        }
    if not source.classes:  # dropout would blur an amount
        model = {"name": "mlp", "hidden": [128, 64]}
        train |= {"steps": max(train["steps"], 4000), "learning_rate": 3e-3, "weight_decay": 3e-4}
        return {"data": {"preprocess": _scaling(source)}, "model": model, "train": train}
    return {
        "data": {"preprocess": _scaling(source)},
        "model": {"name": "mlp", "hidden": [256], "dropout": 0.5},
        "train": train,
    }


def _scaling(source: Profile) -> list[str]:
    if source.kind == "table":
        return []  # its encoder has scaled the numbers already
    # Where features share a scale, their sizes matter.
    return ["rescale" if source.one_scale else "standardize"]
