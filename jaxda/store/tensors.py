"""Nested dictionaries of arrays, stored as safetensors and named by their hash."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from flax import traverse_util

from jaxda.errors import reading

# Layer names may hold dots and slashes.
_SEPARATOR = "|"


def digest(tree: dict[str, Any]) -> str:
    """The SHA-256 of the arrays' names, shapes, types and values."""
    sha = hashlib.sha256()
    for name, array in sorted(_flatten(tree).items()):
        sha.update(f"{name} {array.shape} {array.dtype}\n".encode())
        sha.update(array.reshape(-1).view(np.uint8).data)
    return sha.hexdigest()


def write(path: Path, tree: dict[str, Any], about: dict[str, Any] | None = None) -> None:
    # Under one key, since safetensors writes several in a random order.
    metadata = {"jaxda": json.dumps(about)} if about else None
    path.write_bytes(safetensors.numpy.save(_flatten(tree), metadata))


def read(path: Path) -> tuple[dict[str, Any], Any]:
    """The arrays, and what `write` was told about them."""
    with reading(path, "a safetensors file"), safetensors.safe_open(path, "numpy") as file:
        flat = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        about = json.loads((file.metadata() or {}).get("jaxda", "{}"))
        return traverse_util.unflatten_dict(flat, sep=_SEPARATOR), about


def _flatten(tree: dict[str, Any]) -> dict[str, np.ndarray]:
    flat = traverse_util.flatten_dict(tree, sep=_SEPARATOR)
    return {name: np.asarray(array, order="C") for name, array in flat.items()}
