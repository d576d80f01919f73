"""What is published beside a backbone's weights: their revision, and the input they expect."""

import functools
import json
import logging
from pathlib import Path
from typing import Any

from jaxda.errors import InputError, reading
from jaxda.models import weight_files
from jaxda.models.pretrained import BACKBONES

_log = logging.getLogger(__name__)
KEYS = "revision", "crop", "mean", "std"


def published(backbone: str, weights: str | None, revision: str | None = None) -> dict[str, Any]:
    """Values for those `KEYS` of `[model]`, as far as they are published."""
    spec = BACKBONES[backbone]
    if not (name := weights or spec.default_weights):
        return {}
    file, is_on_hub = weight_files.locate(name, revision), weight_files.is_on_hub(name)
    notes: dict[str, Any] = {"revision": file.parent.name} if is_on_hub else {}
    if name == spec.default_weights or not (is_on_hub or file.name == weight_files.FILENAME):
        return notes
    for part in "config.json", "preprocessor_config.json":
        path = _fetched(name, part, notes["revision"]) if is_on_hub else file.with_name(part)
        if path and path.is_file() and (expected := _expected_input(path)):
            return notes | expected
    if is_on_hub:
        _log.warning("%s has no notes on its input at hand, so %s's are used", name, backbone)
    return notes


@functools.cache
def _fetched(name: str, part: str, revision: str) -> Path | None:
    try:
        return weight_files.fetch(name, part, "model.weights", revision)
    except InputError:
        return None


def _expected_input(path: Path) -> dict[str, Any]:
    """From timm's `config.json`, or from transformers' `preprocessor_config.json`."""
    with reading(path, "a model's config"):
        stored = json.loads(path.read_bytes())
        stored = stored.get("pretrained_cfg", stored)
        found = {
            "crop": stored.get("crop_pct"),
            "mean": stored.get("mean", stored.get("image_mean")),
            "std": stored.get("std", stored.get("image_std")),
        }
        match stored:
            case {"size": {"shortest_edge": side}, "crop_size": {"height": cropped}}:
                found["crop"] = cropped / side
    return {key: value for key, value in found.items() if value is not None}
