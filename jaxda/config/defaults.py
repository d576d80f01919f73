"""The defaults that depend on the model and the method."""

from jaxda.config.settings import Settings
from jaxda.models.pretrained import BACKBONES

# The WDGRL paper's for Amazon and for MNIST → USPS, and the LDC paper's for digits.
_AMAZON = {"steps": 10_000, "batch_size": 32, "learning_rate": 1e-4}
_USPS = {**_AMAZON, "weight_decay": 1e-5}
_DIGITS = {"steps": 2000, "batch_size": 128, "learning_rate": 1e-3}
_NESTEROV = {**_DIGITS, "learning_rate": 0.1, "optimizer": "nesterov", "schedule": "steps"}
_PRETRAINED = {"steps": 500, "batch_size": 64, "learning_rate": 1e-3, "schedule": "cosine"}
_CORRECTIONS = {"steps": 200, "batch_size": 256, "learning_rate": 0.01, "schedule": "cosine"}
_BY_FAMILY: dict[str, Settings] = {"pretrained": _PRETRAINED, "convnet": _USPS}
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


def for_run(model: str, method: str) -> Settings:
    """A config, less its data, for these names."""
    family = "pretrained" if model in BACKBONES else model
    return {
        "data": {"robust": True},
        "model": {"name": model, **_MODELS.get(family, {})},
        "method": {"name": method, **_METHODS.get((family, method), {})},
        "train": _training(family, method),
    }


def for_source_model(model: str) -> Settings:
    """The `pretrain` section, which trains just what `source_only` would."""
    return for_run(model, "source_only")["train"]


def _training(family: str, method: str) -> Settings:
    if method in _FROM_SOURCE_MODEL:
        return _FROM_SOURCE_MODEL[method]
    if family in ("lenet", "svhnnet"):
        return _NESTEROV if method in ("source_only", "ldc") else _DIGITS
    if method == "ldc":
        return _CORRECTIONS
    return _BY_FAMILY.get(family, _AMAZON)
