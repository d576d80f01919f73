"""What a user has set, as nested tables, before any default is filled in."""

import functools
import itertools
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pydantic

from jaxda.data.read import is_named
from jaxda.data.tables.options import ROLES
from jaxda.errors import InputError, reading
from jaxda.runtime import plugins
from jaxda.runtime.buckets import is_address

Settings = dict[str, Any]
#: The keys that name data.
ENTRY_KEYS = tuple(f"data.{role}" for role in ROLES)


def load_settings(path: Path, overrides: Iterable[str] = ()) -> Settings:
    """What the user has set.

    The file's relative paths start at its folder, and the overrides' at the current one.
    """
    written = read_toml(path)
    changes = parse_overrides(overrides)
    if "sweep" in written | changes:
        raise InputError(f"{path} has a [sweep] table, so run it with jaxda sweep")
    return merge(anchor(written, path.parent), anchor(changes, Path()))


def read_toml(path: Path) -> Settings:
    with reading(path, "valid TOML"):
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))


def parse_overrides(overrides: Iterable[str]) -> Settings:
    """Each value is TOML, or else a string."""
    settings: Settings = {}
    for override in overrides:
        key, equals, text = override.partition("=")
        if not equals or not key.strip():
            raise InputError(f"--set takes KEY=VALUE, not {override!r}")
        try:
            value = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            value = text
        settings = merge(settings, nest(key.strip(), value))
    return settings


def from_dotted(dotted: Settings) -> Settings:
    """The inverse of `flatten`."""
    return functools.reduce(merge, itertools.starmap(nest, dotted.items()), {})


def nest(key: str, value: Any) -> Settings:
    first, _, rest = key.partition(".")
    return {first: nest(rest, value) if rest else value}


def flatten(settings: Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted key, with its value. An empty table is one: `[method.plus.bnm]` counts."""
    for key, value in settings.items():
        if value and isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def anchor(settings: Settings, folder: Path) -> Settings:
    """The settings, with their relative paths made absolute from `folder`."""

    def locate(entry: Any) -> Any:
        if isinstance(entry, list):
            return [locate(each) for each in entry]
        if not isinstance(entry, str) or not entry or is_named(entry) or is_address(entry):
            return entry
        return str((folder / Path(entry).expanduser()).resolve())

    for key, value in list(flatten(settings)):
        is_weights = (
            key in ("model.weights", "model.text_encoder") and Path(str(locate(value))).exists()
        )
        if is_weights or key == "model.from" or key in ENTRY_KEYS:
            settings = merge(settings, nest(key, locate(value)))
        elif key in ("model.name", "method.name") and plugins.is_import_path(str(value)):
            settings = merge(settings, nest(key, plugins.anchor(value, folder)))
    return settings


def merge(base: Settings, changes: Settings) -> Settings:
    """`base` with `changes` laid over it, table by table."""
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = merge(base[key], value) if nested else value
    return merged


def validate(kind: Any, settings: Settings, prefix: str) -> Any:
    """Pydantic's checks, with one message that names the key."""
    try:
        return pydantic.TypeAdapter(kind).validate_python(settings)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        if isinstance(own := first.get("ctx", {}).get("error"), InputError):
            raise own from None  # a class's own check has said what is wrong
        key = prefix + ".".join(p for p in map(str, first["loc"]) if p.isidentifier())
        if first["type"] == "missing":
            raise InputError(f"{key} is required") from error
        raise InputError(f"{key} = {first['input']!r}: {first['msg'].lower()}") from error
