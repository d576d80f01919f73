"""An old stored form becomes the current one, once, as it is opened.

Each function takes what a file held, and returns what this version would have written for the same
run. The values here are those of past releases, so they never follow a change of default.
"""

import copy
from collections.abc import Collection, Iterator
from typing import Any

Stored = dict[str, Any]

# The keys that 0.1.0 lacked, with the values that describe what it did.
_DATA_0_1: Stored = {
    "robust": False,
    "pool": True,
    "task": "classification",
    "scores": [],
    "text": [],
}
_MODEL_0_1: Stored = {
    "fixed_statistics": False,
    "head_first": False,
    "text_encoder": "intfloat/e5-small-v2",
    "text_tokens": 256,
}
_TRAIN_0_1: Stored = {"warmup": 0.0, "clip": 0.0, "precision": "float32"}
_METHOD_0_1: Stored = {
    "class_weighted": False,
    "relative": False,
    "mean_weight": 0.0,
    "discriminator_steps": 0,
    "diverse": False,
}
_METHOD_KEYS_SINCE_0_1 = {
    "wdgrl": ("class_weighted",),
    "mmd": ("class_weighted",),
    "ddc": ("class_weighted",),
    "dan": ("class_weighted",),
    "ldc": ("class_weighted",),
    "rtn": ("class_weighted", "diverse"),
    "coral": ("class_weighted", "relative", "mean_weight"),
    "dann": ("class_weighted", "discriminator_steps"),
    "cdan": ("class_weighted", "discriminator_steps"),
}
# 0.1.0 did not record which values were defaults. These are the keys whose default has changed.
_REVISED_SINCE_0_1 = {
    "data": ("holdout", "preprocess"),
    "method": ("weight", "layers", "estimator", "entropy_weight", "critic_learning_rate", "ramp"),
    "train": ("class_weight", "optimizer", "weight_decay"),
    "pretrain": ("optimizer", "weight_decay"),
}


def config(stored: Stored, *, own_keys: Collection[str] = ()) -> Stored:
    """A run's `config.toml`, with the keys that have been added since it was written.

    Args:
        own_keys: the fields of the user's own method, which may inherit some from a built-in one.
    """
    current = copy.deepcopy(stored)
    for _, table, implied in _tables(current, own_keys):
        for key, value in implied.items():
            table.setdefault(key, copy.copy(value))
    return current


def defaulted_keys(
    record: Stored, stored_config: Stored, *, own_keys: Collection[str] = ()
) -> set[str]:
    """The dotted keys that a run left to their defaults, from its `run.json` and `config.toml`."""
    keys = set(record.get("defaults", ()))
    for path, table, implied in _tables(stored_config, own_keys):
        keys |= {f"{path}.{key}" for key in implied if key not in table}
        if "defaults" not in record:
            revised = _REVISED_SINCE_0_1.get(path.partition(".")[0], ())
            keys |= {f"{path}.{key}" for key in revised if key in table}
    return keys


def manifest(stored: Stored) -> Stored:
    """A model's `model.json`."""
    options = {"robust": _DATA_0_1["robust"], **stored["table_options"]}
    return {**stored, "table_options": options}


def _tables(config: Stored, own_keys: Collection[str]) -> Iterator[tuple[str, Stored, Stored]]:
    """Each table of a config: its dotted path, itself, and what the keys that it may lack meant."""
    yield "data", config["data"], _DATA_0_1
    yield "model", config["model"], _MODEL_0_1
    yield "train", config["train"], _TRAIN_0_1
    if "pretrain" in config:
        yield "pretrain", config["pretrain"], _TRAIN_0_1
    method = config["method"]
    yield "method", method, _implied_by_method(method["name"], own_keys)
    for name, extra in method.get("plus", {}).items():
        yield f"method.plus.{name}", extra, _implied_by_method(name, ())


def _implied_by_method(name: str, own_keys: Collection[str]) -> Stored:
    keys = _METHOD_KEYS_SINCE_0_1.get(name, own_keys)
    return {key: value for key, value in _METHOD_0_1.items() if key in keys}
