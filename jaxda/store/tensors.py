"""Nested dictionaries of arrays, stored as safetensors and named by their hash."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from jaxda.errors import reading

# Layer names may hold dots and slashes.
_SEPARATOR = "|"

Tree = dict[str, Any]


def digest(tree: Tree) -> str:
    """The SHA-256 of the arrays' names, shapes, types and values."""
    sha = hashlib.sha256()
    for name, array in sorted(_flatten(tree).items()):
        sha.update(f"{name} {array.shape} {array.dtype}\n".encode())
        sha.update(array.reshape(-1).view(np.uint8).data)
    return sha.hexdigest()


def write(path: Path, tree: Tree, about: dict[str, Any] | None = None) -> None:
    # Under one key, since safetensors writes several in a random order.
    metadata = {"jaxda": json.dumps(about)} if about else None
    path.write_bytes(safetensors.numpy.save(_flatten(tree), metadata))


def read(path: Path) -> tuple[Tree, Any]:
    """The arrays, and what `write` was told about them."""
    with reading(path, "a safetensors file"), safetensors.safe_open(path, "numpy") as file:
        flat = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        about = json.loads((file.metadata() or {}).get("jaxda", "{}"))
        return _nest(flat), about


def _flatten(tree: Mapping[str, Any], prefix: str = "") -> dict[str, np.ndarray]:
    flat: dict[str, np.ndarray] = {}
    for name, value in tree.items():
        if isinstance(value, Mapping):
            flat |= _flatten(value, prefix + name + _SEPARATOR)
        else:
            flat[prefix + name] = np.asarray(value, order="C")
    return flat


def _nest(flat: dict[str, np.ndarray]) -> Tree:
    tree: Tree = {}
    for path, array in flat.items():
        *parents, name = path.split(_SEPARATOR)
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[name] = array
    return tree
