"""Pydantic's checks, with one message that names the key and suggests the nearest."""

import dataclasses
import typing
from collections.abc import Iterator
from typing import Any

import pydantic

from jaxda.config.schema import Config
from jaxda.config.settings import Settings, flatten
from jaxda.errors import InputError, unknown

_OPEN_TABLES = ("method.", "model.options.", "data.files.", "data.prevalence.")


def config_keys(model: type[pydantic.BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        key = prefix + (field.alias or name)
        options = typing.get_args(field.annotation) or [field.annotation]
        if typing.get_origin(field.annotation) is dict:  # its keys are the user's own
            options = []
        tables = [x for x in options if isinstance(x, type) and issubclass(x, pydantic.BaseModel)]
        yield from config_keys(tables[0], f"{key}.") if tables else [key]


def check_keys(settings: Settings) -> None:
    known = [*(key for key in config_keys(Config) if key != "method"), "method.name"]
    for key, value in flatten(settings):
        if key in known or value == {} or key.startswith(_OPEN_TABLES):
            continue
        if inside := [other for other in known if other.startswith(f"{key}.")]:
            raise InputError(f"{key} is a table, with keys such as {inside[0]}")
        misplaced = [other for other in known if other.endswith(f".{key.rpartition('.')[2]}")]
        raise unknown("key", key, misplaced[:1] or known)


def validate_fields(kind: Any, fields: Settings, prefix: str) -> Any:
    known = [field.name for field in dataclasses.fields(kind)]
    if stray := [key for key in fields if key not in known]:
        raise unknown("key for this method:", prefix + stray[0], (prefix + key for key in known))
    return validate(kind, fields, prefix)


def validate(kind: Any, settings: Settings, prefix: str) -> Any:
    try:
        return pydantic.TypeAdapter(kind).validate_python(settings)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = prefix + ".".join(p for p in map(str, first["loc"]) if p.isidentifier())
        if first["type"] == "missing":
            raise InputError(f"{key} is required") from error
        raise InputError(f"{key} = {first['input']!r}: {first['msg'].lower()}") from error
