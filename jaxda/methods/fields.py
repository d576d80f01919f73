"""Frozen dataclasses that are pytrees, and whose fields are checked as a config's keys are."""

import dataclasses
import math
import numbers
import operator
import types
import typing
from typing import Annotated, Any, ClassVar, Literal, Self

import jax
import numpy as np
from flax import struct

from jaxda.errors import InputError

_COMPARISONS = {
    "gt": (operator.gt, "above"),
    "ge": (operator.ge, "at least"),
    "lt": (operator.lt, "below"),
    "le": (operator.le, "at most"),
}
_KINDS: dict[Any, tuple[Any, str]] = {
    bool: (bool | np.bool_, "True or False"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "a string"),
}


@dataclasses.dataclass(frozen=True)
class Limits:
    """Annotates a finite number with its range, or a tuple with its least length."""

    gt: float | None = None
    ge: float | None = None
    lt: float | None = None
    le: float | None = None
    min_length: int | None = None

    def __get_pydantic_core_schema__(self, kind: Any, handler: Any) -> dict[str, Any]:
        """Gives the same limits to the config's reader."""
        limits = {name: x for name, x in dataclasses.asdict(self).items() if x is not None}
        if kind is float:
            limits["allow_inf_nan"] = False
        return {**handler(kind), **limits}


Weight = Annotated[float, Limits(ge=0)]
Positive = Annotated[float, Limits(gt=0)]
Share = Annotated[float, Limits(ge=0, lt=1)]
Count = Annotated[int, Limits(ge=0)]
Size = Annotated[int, Limits(gt=0)]
LayerNames = Annotated[tuple[str, ...], Limits(min_length=1)]


def static(default: Any) -> Any:
    """A field that shapes the computation, such as a width. Changing it compiles again."""
    return struct.field(pytree_node=False, default=default)


@typing.dataclass_transform(frozen_default=True, field_specifiers=(struct.field,))
class Node:
    """A subclass is a frozen dataclass, and a pytree whose leaves are the fields not `static`.

    JAX rebuilds pytrees with placeholders for leaves. Unlike Flax's `PyTreeNode`, this one is
    rebuilt without its constructor, so `__post_init__` sees only what a caller wrote.
    """

    __dataclass_fields__: ClassVar[dict[str, Any]]

    def __init_subclass__(cls, **options: Any) -> None:
        dataclasses.dataclass(frozen=True, **options)(cls)
        traced = [field.name for field in dataclasses.fields(cls) if _is_traced(field)]
        fixed = [field.name for field in dataclasses.fields(cls) if not _is_traced(field)]

        def flatten(node: Node) -> tuple[list[Any], tuple[Any, ...]]:
            return [getattr(node, x) for x in traced], tuple([getattr(node, x) for x in fixed])

        def flatten_with_keys(node: Node) -> tuple[list[Any], tuple[Any, ...]]:
            leaves, rest = flatten(node)
            return list(zip(map(jax.tree_util.GetAttrKey, traced), leaves, strict=True)), rest

        def unflatten(rest: tuple[Any, ...], leaves: Any) -> Node:
            node = object.__new__(cls)
            vars(node).update(zip([*fixed, *traced], [*rest, *leaves], strict=True))
            return node

        jax.tree_util.register_pytree_with_keys(cls, flatten_with_keys, unflatten, flatten)

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            # A traced field may hold a sweep's array, a tracer, or `None` as one of `in_axes`.
            if _is_traced(field) and not isinstance(value, numbers.Real | str):
                continue
            name = f"{type(self).__name__}.{field.name}"
            object.__setattr__(self, field.name, _checked(name, value, field.type))

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)


def _is_traced(field: dataclasses.Field) -> bool:
    return field.metadata.get("pytree_node", True)


def _checked(name: str, value: Any, annotation: Any) -> Any:
    """The value, with a list or a lone name made a tuple. A type that is not plain passes."""
    origin = typing.get_origin(annotation)
    parts = typing.get_args(annotation)
    if origin is Annotated:
        value = _checked(name, value, parts[0])
        for limits in parts[1:]:
            _check_limits(name, value, limits)
    elif origin in (typing.Union, types.UnionType):
        return _checked_as_any(name, value, parts)
    elif origin is Literal and not (isinstance(value, str | int) and value in parts):
        raise InputError(f"{name} = {value!r}: it must be {' or '.join(map(repr, parts))}")
    elif origin is tuple and parts[-1:] == (...,):
        items = (value,) if isinstance(value, str) else value
        if not np.iterable(items):
            raise InputError(f"{name} = {value!r}: it must be a tuple")
        return tuple(_checked(name, item, parts[0]) for item in items)
    elif annotation in _KINDS and not isinstance(value, _KINDS[annotation][0]):
        raise InputError(f"{name} = {value!r}: it must be {_KINDS[annotation][1]}")
    return value


def _checked_as_any(name: str, value: Any, annotations: tuple[Any, ...]) -> Any:
    if value is None and types.NoneType in annotations:
        return None
    errors = []
    for annotation in annotations:
        if annotation is not types.NoneType:
            try:
                return _checked(name, value, annotation)
            except InputError as error:
                errors.append(error)
    raise errors[-1 if isinstance(value, str) else 0]


def _check_limits(name: str, value: Any, limits: Any) -> None:
    """`limits` may also be pydantic's, whose attributes have the same names."""
    for inner in getattr(limits, "metadata", ()):
        _check_limits(name, value, inner)
    if isinstance(limits, Limits) and isinstance(value, numbers.Real) and not math.isfinite(value):
        raise InputError(f"{name} = {value!r}: it must be finite")
    for attribute, (holds, words) in _COMPARISONS.items():
        bound = getattr(limits, attribute, None)
        if bound is not None and not holds(value, bound):
            raise InputError(f"{name} = {value!r}: it must be {words} {bound}")
    if (least := getattr(limits, "min_length", None)) and len(value) < least:
        raise InputError(f"{name} = {value!r}: it must have at least {least} item")
