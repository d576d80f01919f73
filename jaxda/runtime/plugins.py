"""Imports the user's own module or method, named as `package.module:Name` or `file.py:Name`."""

import contextlib
import functools
import importlib.util
import inspect
import pkgutil
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxda.errors import InputError, unknown


def is_import_path(name: str) -> bool:
    return ":" in name


def anchor(name: str, folder: Path) -> str:
    """The import path, with a file in `folder` made absolute."""
    where, _, attribute = name.rpartition(":")
    file = folder / (where if where.endswith(".py") else f"{where}.py")
    return f"{file.resolve()}:{attribute}" if where.endswith(".py") or file.is_file() else name


def file_of(name: str) -> Path | None:
    """The file, if the name has the form `file.py:Name`."""
    where = name.rpartition(":")[0]
    return Path(where) if where.endswith(".py") else None


def import_object(name: str) -> Any:
    where, _, attribute = name.rpartition(":")
    try:
        if not where.endswith(".py"):
            return pkgutil.resolve_name(name)
        namespace = _run_file(Path(where).absolute())
    except (ImportError, AttributeError, OSError, SyntaxError, ValueError) as error:
        raise InputError(f"cannot import {name}: {error}") from error
    if attribute not in namespace:
        raise unknown(f"name in {where}:", attribute, (n for n in namespace if n[0] != "_"))
    return namespace[attribute]


def is_nnx(kind: Any) -> bool:
    """Whether it is an NNX class. Whoever has one has imported NNX, so this need not.

    NNX is slow to import, and fails to on a JAX that is newer than Flax.
    """
    nnx = sys.modules.get("flax.nnx")
    return nnx is not None and isinstance(kind, type) and issubclass(kind, nnx.Module)


def is_module(kind: Any) -> bool:
    """Whether it is a Linen or an NNX class."""
    import flax.linen as nn

    return is_nnx(kind) or (isinstance(kind, type) and issubclass(kind, nn.Module))


def build_module(module: Any, options: dict[str, Any], num_classes: int, *, seed: int = 0) -> Any:
    """A Linen or NNX module from an instance, a class or an import path.

    A class is given `options`, and `num_classes` if it takes that. An NNX one is given `rngs` too.
    """
    found = import_object(module) if isinstance(module, str) else module
    if is_module(type(found)):
        return found
    if not is_module(found):
        raise InputError(f"{module} is not a Flax Linen or NNX module")
    settings = {k: tuple(v) if isinstance(v, list) else v for k, v in options.items()}
    if _takes(found, "num_classes"):
        settings.setdefault("num_classes", num_classes)
    if is_nnx(found) and _takes(found, "rngs"):
        import jax
        from flax import nnx

        settings["rngs"] = nnx.Rngs(jax.random.key(np.uint32(seed)))
    try:
        return found(**settings)
    except TypeError as error:
        raise InputError(f"model.options don't fit {module}: {error}") from error


def needs_width(module: Any) -> bool:
    """Whether it is an NNX class that takes `in_features`, as it can't infer that."""
    found = import_object(module) if isinstance(module, str) else module
    return is_nnx(found) and _takes(found, "in_features")


def _takes(kind: Any, name: str) -> bool:
    return name in inspect.signature(kind.__init__).parameters


@functools.cache
def _run_file(path: Path) -> dict[str, Any]:
    name = f"_jaxda_plugin_{path.stem}_{zlib.crc32(bytes(path)):08x}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None, "the name ends in .py"
    # Dataclasses look their own module up by name.
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    with _searching(str(path.parent)):
        spec.loader.exec_module(module)
    return vars(module)


@contextlib.contextmanager
def _searching(folder: str) -> Iterator[None]:
    """Lets a file import its neighbours. They come last, so they shadow no installed package."""
    if added := folder not in sys.path:
        sys.path.append(folder)
    try:
        yield
    finally:
        if added:
            sys.path.remove(folder)
