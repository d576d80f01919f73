"""Imports the user's own module or method, named as `package.module:Name` or `file.py:Name`."""

import contextlib
import dataclasses
import functools
import importlib.util
import pkgutil
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import flax.linen as nn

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


def build_module(module: Any, options: dict[str, Any], num_classes: int) -> nn.Module:
    """A Linen module from an instance, a class or an import path.

    A class is given `options`, and the number of classes if it has a field `num_classes`.
    """
    found = import_object(module) if isinstance(module, str) else module
    if isinstance(found, nn.Module):
        return found
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        raise InputError(f"{module} is not a Flax Linen module")
    settings = {k: tuple(v) if isinstance(v, list) else v for k, v in options.items()}
    if any(field.name == "num_classes" for field in dataclasses.fields(found)):
        settings.setdefault("num_classes", num_classes)
    try:
        return found(**settings)
    except TypeError as error:
        raise InputError(f"model.options don't fit {module}: {error}") from error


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
