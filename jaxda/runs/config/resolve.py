"""From what the user wrote to a complete, valid config."""

import dataclasses
import tomllib
import typing
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pydantic

from jaxda.data.checks import reading
from jaxda.data.read import is_named
from jaxda.errors import InputError, unknown
from jaxda.methods import METHODS, Method, combine
from jaxda.methods.combined import Combined
from jaxda.methods.subspace import Subspace
from jaxda.models.network import MODELS
from jaxda.runs import plugins
from jaxda.runs.config import defaults
from jaxda.runs.config.defaults import Settings, merge
from jaxda.runs.config.schema import AutoConfig, Config

_ENTRIES = ("source", "target", "test", "validation")


def load_config(path: Path, overrides: Iterable[str] = ()) -> Config:
    """A config file, with `KEY=VALUE` overrides."""
    settings = load_settings(path, overrides)
    try:
        return resolve(settings)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def load_settings(path: Path, overrides: Iterable[str] = ()) -> Settings:
    """What the user has set.

    The file's relative paths start at its folder, and the overrides' at the current one.
    """
    written, changes = read_toml(path), parse_overrides(overrides)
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


def nest(key: str, value: Any) -> Settings:
    first, _, rest = key.partition(".")
    return {first: nest(rest, value) if rest else value}


def flatten(settings: Settings, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted key, with its value."""
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def anchor(settings: Settings, folder: Path) -> Settings:
    """The settings, with their relative paths made absolute from `folder`."""

    def locate(entry: Any) -> Any:
        if isinstance(entry, list):
            return [locate(each) for each in entry]
        if not isinstance(entry, str) or not entry or is_named(entry):
            return entry
        return str((folder / Path(entry).expanduser()).resolve())

    for key, value in list(flatten(settings)):
        is_weights = key == "model.weights" and Path(str(locate(value))).exists()
        if is_weights or key == "model.from" or key in (f"data.{name}" for name in _ENTRIES):
            settings = merge(settings, nest(key, locate(value)))
        elif key in ("model.name", "method.name") and plugins.is_import_path(str(value)):
            settings = merge(settings, nest(key, plugins.anchor(value, folder)))
    return settings


def resolve(settings: Settings, method: Method | Subspace | None = None) -> Config:
    """Fills in the defaults and checks every key. A `method` object stands in for `[method]`."""
    _check_keys(settings)
    names_source = "source" in settings.get("data", {})
    if start := settings.get("model", {}).get("from"):
        settings = _inherit(settings, Path(str(start)))
    model_name = str(settings.get("model", {}).get("name", "mlp"))
    method_name = str(settings.get("method", {}).get("name", "wdgrl"))
    if model_name not in MODELS and not plugins.is_import_path(model_name):
        raise unknown("model", model_name, MODELS)

    full = merge(defaults.for_run(model_name, method_name), settings)
    if method_name == "auto":
        full["method"] = _validate_fields(AutoConfig, full["method"], "method.").model_dump()
    else:
        method = method or build_method(full["method"])
        full["method"] = {"name": method_name, **_describe(method, full["method"].get("plus", ()))}
    if start and isinstance(method, Method) and not method.uses_source and not names_source:
        del full["data"]["source"]
    elif "data" in full and not full["data"].get("source"):
        raise InputError("data.source is required")
    if isinstance(method, Method) and method.needs_source_model and not start:
        # The source model's classes are weighted as the adaptation's are.
        shared = {
            k: v for k, v in full["train"].items() if k in ("class_weight", "checkpoint_every")
        }
        pretrain = defaults.for_source_model(model_name) | shared
        full["pretrain"] = merge(pretrain, full.get("pretrain", {}))
    else:
        full.pop("pretrain", None)
    return _validate(Config, full, "")


def build_method(section: Settings, prefix: str = "method.") -> Method | Subspace:
    """The method that a `[method]` table describes."""
    fields = dict(section)
    name, plus = str(fields.pop("name")), fields.pop("plus", {})
    if name not in METHODS and not plugins.is_import_path(name):
        raise unknown("method", name, [*METHODS, "auto"])
    kind = METHODS.get(name) or plugins.import_object(name)
    if not (isinstance(kind, type) and issubclass(kind, Method | Subspace)):
        raise InputError(f"{name} is not a subclass of jaxda.methods.Method")
    if isinstance(fields.get("layers"), str):
        fields["layers"] = [fields["layers"]]
    method = _validate_fields(kind, fields, prefix)
    if not plus:
        return method
    extras = [
        build_method({**settings, "name": extra}, f"{prefix}plus.{extra}.")
        for extra, settings in _as_tables(plus).items()
    ]
    parts = [part for part in (method, *extras) if isinstance(part, Method)]
    if len(parts) <= len(extras):
        raise InputError("tca and gfk have no loss, so method.plus can't combine them")
    return combine(*parts)


def _as_tables(plus: Any) -> dict[str, Settings]:
    """`method.plus` is a name, a list of names, or a table for each name."""
    if isinstance(plus, dict) and all(isinstance(table, dict) for table in plus.values()):
        return plus
    if isinstance(plus, str | list):
        return {str(name): {} for name in ([plus] if isinstance(plus, str) else plus)}
    raise InputError("method.plus takes methods' names, or keys such as method.plus.bnm.weight")


def _describe(method: Method | Subspace, plus: Any) -> Settings:
    if not (plus and isinstance(method, Combined)):
        return dataclasses.asdict(method)
    extras = dict(zip(_as_tables(plus), map(dataclasses.asdict, method.extras), strict=True))
    return {**dataclasses.asdict(method.main), "plus": extras}


def _inherit(settings: Settings, run: Path) -> Settings:
    """A run that starts from another has that one's model, preprocessing and source."""
    if not (run / "model").is_dir():
        raise InputError(f"model.from must name a finished run, and {run} holds no model")
    earlier = read_toml(run / "config.toml")
    fixed = {"model": earlier["model"], "data": {"preprocess": earlier["data"]["preprocess"]}}
    fixed["model"].pop("from", None)
    given = dict(flatten(settings))
    for key, value in flatten(fixed):
        if key in given and given[key] not in (value, *(value if isinstance(value, list) else ())):
            raise InputError(f"{key} is {given[key]!r}, but the model in {run} has {value!r}")
    name = earlier["model"]["name"]
    if plugins.is_import_path(name) and "model.name" not in given:
        raise InputError(f"the model in {run} is code of your own; to import it, set model.name")
    data = {key: value for key, value in earlier["data"].items() if key not in _ENTRIES[1:]}
    return merge({"seed": earlier["seed"], "data": data, "model": fixed["model"]}, settings)


def _keys(model: type[pydantic.BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        key = prefix + (field.alias or name)
        options = typing.get_args(field.annotation) or [field.annotation]
        tables = [x for x in options if isinstance(x, type) and issubclass(x, pydantic.BaseModel)]
        yield from _keys(tables[0], f"{key}.") if tables else [key]


def _check_keys(settings: Settings) -> None:
    known = [*(key for key in _keys(Config) if key != "method"), "method.name"]
    for key, _ in flatten(settings):
        if key in known or key.startswith(("method.", "model.options.")):
            continue
        if inside := [other for other in known if other.startswith(f"{key}.")]:
            raise InputError(f"{key} is a table, with keys such as {inside[0]}")
        misplaced = [other for other in known if other.endswith(f".{key.rpartition('.')[2]}")]
        raise unknown("key", key, misplaced[:1] or known)


def _validate_fields(kind: Any, fields: Settings, prefix: str) -> Any:
    is_dataclass = dataclasses.is_dataclass(kind)
    known = [f.name for f in dataclasses.fields(kind)] if is_dataclass else kind.model_fields
    if stray := [key for key in fields if key not in known]:
        raise unknown("key for this method:", prefix + stray[0], (prefix + key for key in known))
    return _validate(kind, fields, prefix)


def _validate(kind: Any, settings: Settings, prefix: str) -> Any:
    try:
        return pydantic.TypeAdapter(kind).validate_python(settings)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = prefix + ".".join(p for p in map(str, first["loc"]) if p.isidentifier())
        if first["type"] == "missing":
            needed = "data.source and data.target are" if key == "data" else f"{key} is"
            raise InputError(f"{needed} required") from error
        raise InputError(f"{key} = {first['input']!r}: {first['msg'].lower()}") from error
