"""The pretrained backbones: converting PyTorch's weights, and the input that they expect."""

import dataclasses
import functools
import json
import logging
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from flax import traverse_util

from jaxda.errors import InputError, reading, unknown
from jaxda.models import alexnet, dinov2, resnet, weight_files
from jaxda.models.stages import Stage, Stages

_log = logging.getLogger(__name__)

VariablePath = tuple[str, ...]  # collection, stage, modules..., variable
Layout = Callable[[str], str]  # from a module's dotted path to its name in a file

#: The keys of `[model]` whose values may be published beside the weights.
PUBLISHED_KEYS = ("revision", "crop", "mean", "std")


@dataclasses.dataclass(frozen=True)
class Backbone:
    """A feature extractor and the input that its weights expect.

    Resize an image's shorter side to `size / crop_fraction`, crop the centre to `size`, scale to
    0..1, subtract `mean` and divide by `std`.
    """

    stages: Callable[[], tuple[Stage, ...]]
    default_weights: str | None
    layouts: tuple[Layout, ...] = ()
    size: int = 224
    crop_fraction: float = 0.875
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)


_RESNET = (resnet.torchvision_name, resnet.transformers_name)

BACKBONES: dict[str, Backbone] = {
    "alexnet": Backbone(alexnet.alexnet, None, (alexnet.torchvision_name,)),
    "resnet18": Backbone(resnet.resnet18, "timm/resnet18.a1_in1k", _RESNET, crop_fraction=0.95),
    "resnet50": Backbone(resnet.resnet50, "timm/resnet50.a1_in1k", _RESNET, crop_fraction=0.95),
    "dinov2": Backbone(dinov2.dinov2, "facebook/dinov2-small", (dinov2.transformers_name,)),
    "dinov2_base": Backbone(
        functools.partial(dinov2.dinov2, 768), "facebook/dinov2-base", (dinov2.transformers_name,)
    ),
}

_TORCH_NAMES = {"kernel": "weight", "scale": "weight", "mean": "running_mean", "var": "running_var"}
_WRAPPER = re.compile(r"^(module|resnet|dinov2)\.")  # DataParallel, and transformers' classifiers
_UNUSED = re.compile(r"fc\.|classifier\.|embeddings\.mask_token|.*\.num_batches_tracked")


def load_weights(
    backbone: str,
    weights: str | None = None,
    *,
    revision: str | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
) -> dict[str, Any]:
    """A backbone's `params` and `batch_stats`, by stage, as float32 NumPy arrays.

    `weights` is a .safetensors file, a folder that holds one, or a Hugging Face name, which is
    downloaded on first use. A classifier in the file is left out. A `mean` or `std` that is not
    the backbone's usual one comes back among the variables.
    """
    if backbone not in BACKBONES:
        raise unknown("backbone", backbone, BACKBONES)
    spec = BACKBONES[backbone]
    weights = weights or spec.default_weights
    if weights is None:
        raise InputError(
            f"{backbone} has no default weights: set model.weights to a .safetensors file that "
            "holds the state dict of torchvision's model"
        )
    file = weight_files.locate(weights, revision)
    tensors = {_WRAPPER.sub("", name): array for name, array in weight_files.read(file).items()}
    shapes = _shapes(spec)
    names = max(
        ({path: _torch_name(path, layout) for path in shapes} for layout in spec.layouts),
        key=lambda names: len(tensors.keys() & names.values()),
    )
    if problem := _mismatch(tensors, {names[path]: shape for path, shape in shapes.items()}):
        raise InputError(
            f"{file} does not hold {backbone} weights: {problem}. "
            "Check that model.name and model.weights name the same architecture."
        )
    variables = {path: _to_flax(path, tensors[name]) for path, name in names.items()}
    for name, given, usual in ("mean", mean, spec.mean), ("std", std, spec.std):
        if given and tuple(given) != usual:
            variables["constants", "pixels", name] = np.array(given, np.float32)
    return {"batch_stats": {}} | traverse_util.unflatten_dict(variables)


def _shapes(spec: Backbone) -> dict[VariablePath, tuple[int, ...]]:
    """The shape that each of the network's variables has in PyTorch."""
    network = Stages(spec.stages())
    image = jax.ShapeDtypeStruct((1, spec.size, spec.size, 3), np.float32)
    variables = jax.eval_shape(lambda x: network.init(jax.random.key(0), x), image)
    return {
        path: (*v.shape[:-3:-1], *v.shape[:-2]) if path[-1] == "kernel" else v.shape
        for path, v in traverse_util.flatten_dict(variables).items()
    }


def _to_flax(path: VariablePath, array: np.ndarray) -> np.ndarray:
    """PyTorch's kernels are (out, in, *window), and Flax's are (*window, in, out)."""
    if path[-1] == "kernel":
        array = np.moveaxis(array, (0, 1), (-1, -2))
    return np.ascontiguousarray(array)


def _torch_name(path: VariablePath, layout: Layout) -> str:
    _, *modules, variable = path
    return f"{layout('.'.join(modules))}.{_TORCH_NAMES.get(variable, variable)}"


def _mismatch(tensors: dict[str, np.ndarray], shapes: dict[str, tuple[int, ...]]) -> str | None:
    for name, shape in shapes.items():
        if name not in tensors:
            return f"it has no floating-point tensor {name!r}"
        if tensors[name].shape != shape:
            return f"{name!r} has shape {tensors[name].shape}, not {shape}"
    # A deeper network, such as ResNet-34, has every tensor of a shallower one.
    if extra := sorted(name for name in tensors.keys() - shapes if not _UNUSED.match(name)):
        return f"it has tensors that the network lacks, such as {extra[0]!r}"
    return None


def published(backbone: str, weights: str | None, *, revision: str | None = None) -> dict[str, Any]:
    """Values for those of `PUBLISHED_KEYS` that are published beside the weights."""
    spec = BACKBONES[backbone]
    if not (name := weights or spec.default_weights):
        return {}
    file = weight_files.locate(name, revision)
    is_on_hub = weight_files.is_on_hub(name)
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
    return weight_files.fetch_optional(name, part, "model.weights", revision)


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
