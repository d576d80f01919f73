"""Between a `[method]` table and a method."""

import dataclasses
from typing import Any

from jaxda.config.learners import LEARNERS, Auto, Plain
from jaxda.config.settings import Settings
from jaxda.config.validation import validate_fields
from jaxda.errors import InputError, unknown
from jaxda.methods import METHODS, Method, combine
from jaxda.methods.combined import Combined
from jaxda.methods.subspace import Subspace
from jaxda.runtime import plugins

Recipe = Method | Subspace | Plain | Auto
_BUILT_IN = METHODS | LEARNERS


def build_method(section: Settings, prefix: str = "method.") -> Recipe:
    """The method that a `[method]` table describes."""
    fields = dict(section)
    name, plus = str(fields.pop("name")), fields.pop("plus", {})
    if name not in _BUILT_IN and not plugins.is_import_path(name):
        raise unknown("method", name, _BUILT_IN)
    kind = _BUILT_IN.get(name) or plugins.import_object(name)
    if not (isinstance(kind, type) and issubclass(kind, Recipe)):
        raise InputError(f"{name} is not a subclass of jaxda.methods.Method")
    if isinstance(fields.get("layers"), str):
        fields["layers"] = [fields["layers"]]
    method = validate_fields(kind, fields, prefix)
    if not plus:
        return method
    if own := [extra for extra in _as_tables(plus) if plugins.is_import_path(extra)]:
        raise InputError(f"method.plus takes built-in methods; make {own[0]} the method.name")
    extras = [
        build_method({**settings, "name": extra}, f"{prefix}plus.{extra}.")
        for extra, settings in _as_tables(plus).items()
    ]
    parts = [part for part in (method, *extras) if isinstance(part, Method)]
    if len(parts) <= len(extras):
        raise InputError("only gradient methods have a loss, so method.plus can't combine these")
    return combine(*parts)


def _as_tables(plus: Any) -> dict[str, Settings]:
    """`method.plus` is a name, a list of names, or a table for each name."""
    if isinstance(plus, dict) and all(isinstance(table, dict) for table in plus.values()):
        return plus
    if isinstance(plus, str | list):
        return {str(name): {} for name in ([plus] if isinstance(plus, str) else plus)}
    raise InputError("method.plus takes methods' names, or keys such as method.plus.bnm.weight")


def describe_method(method: Recipe, plus: Any) -> Settings:
    """All the keys of its table but `name`. `plus` is as the user wrote it."""
    if not (plus and isinstance(method, Combined)):
        return dataclasses.asdict(method)
    extras = dict(zip(_as_tables(plus), map(dataclasses.asdict, method.extras), strict=True))
    return {**dataclasses.asdict(method.main), "plus": extras}
