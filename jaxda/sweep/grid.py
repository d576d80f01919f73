"""From a config with a `[sweep]` table to the config of each member."""

import dataclasses
import hashlib
import itertools
import logging
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from jaxda.config import defaults
from jaxda.config.methods import Recipe, build_method
from jaxda.config.request import Request
from jaxda.config.schema import Config
from jaxda.config.settings import (
    Settings,
    anchor,
    flatten,
    from_dotted,
    nest,
    parse_overrides,
    read_toml,
)
from jaxda.data.tables.options import ROLES
from jaxda.errors import InputError
from jaxda.methods import Method
from jaxda.methods.clusters import Clusters
from jaxda.methods.subspace import Subspace
from jaxda.report.sweep import show
from jaxda.sweep.select import Select, parse_select

_log = logging.getLogger(__name__)
MAX_MEMBERS = 4096
_LONGEST_NAME = 120


class Point(NamedTuple):
    """A member of a sweep. `values` are the swept keys that apply to it, as they were written."""

    values: dict[str, Any]
    request: Request
    config: Config

    @property
    def name(self) -> str:
        """Its folder's name. The other members have no say in it, so a grid can grow."""
        text = ",".join(f"{key}={show(value)}" for key, value in sorted(self.values.items()))
        safe = re.sub(r"[^a-z0-9_.,=+-]+", "_", text.lower())[:_LONGEST_NAME]
        if safe != text:
            safe += "-" + hashlib.sha256(text.encode()).hexdigest()[:8]
        return safe or "only"


class Grid(NamedTuple):
    """A sweep's members, and the score that ranks them, if the config names one."""

    points: list[Point]
    select: Select | None = None


class _Choice(NamedTuple):
    """Dotted keys with their values, as written and with their paths made absolute."""

    written: Settings
    anchored: Settings


def setting_of(config: Config) -> str:
    """What members share that differ only in their seeds."""
    return config.model_dump_json(exclude={"seed"})


def task_of(config: Config) -> str:
    """What members share that can be compared."""
    return config.data.model_dump_json(include={*ROLES, "label", "task"})


def load_grid(path: Path, overrides: Iterable[str] = ()) -> Grid:
    """Every distinct member, with the table's last key varying fastest.

    An override of `sweep.KEY` replaces that list, and one of a swept key fixes its value.
    """
    written, changes = read_toml(path), parse_overrides(overrides)
    try:
        table, new_table = _sweep_table(written), _sweep_table(changes)
        select = new_table.pop("select", table.pop("select", None))
        axes, new_axes = _axes(table, path.parent), _axes(new_table, Path())
        if not axes and not new_axes:
            raise InputError("a sweep needs a [sweep] table, with lists such as seed = [0, 1, 2]")
        fixed = dict(flatten(anchor(changes, Path())))
        axes = {key: axis for key, axis in axes.items() if key not in fixed} | new_axes
        points = _expand(dict(flatten(anchor(written, path.parent))), axes, fixed)
        return Grid(points, None if select is None else parse_select(select))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _sweep_table(settings: Settings) -> Settings:
    """Takes it out of the settings."""
    table = settings.pop("sweep", {})
    if not isinstance(table, dict):
        raise InputError("sweep is a table, with lists such as seed = [0, 1, 2]")
    return table


def _axes(table: Settings, folder: Path) -> dict[str, list[_Choice]]:
    axes = {}
    for quoted, values in flatten(table):
        key = quoted.replace('"', "")  # --set leaves the quotes in
        if key in axes:
            raise InputError(f"sweep.{key} is given twice")
        if not isinstance(values, list) or not values:
            raise InputError(f"sweep.{key} must be a list of one or more values, not {values!r}")
        tables = [nest(key, value) for value in values]
        axes[key] = [_Choice(dict(flatten(t)), dict(flatten(anchor(t, folder)))) for t in tables]
    return axes


def _expand(base: Settings, axes: dict[str, list[_Choice]], fixed: Settings) -> list[Point]:
    if (size := math.prod(map(len, axes.values()))) > MAX_MEMBERS:
        raise InputError(f"the grid has {size:,} members, and the limit is {MAX_MEMBERS:,}")
    grid = [
        _Choice(
            {k: v for choice in choices for k, v in choice.written.items() if k not in fixed},
            base | {k: v for choice in choices for k, v in choice.anchored.items()} | fixed,
        )
        for choices in itertools.product(*axes.values())
    ]
    methods = {name: _default_method(name) for name in dict.fromkeys(map(_method_name, grid))}

    def applies(key: str, method: Recipe) -> bool:
        # A key that no method has is kept, for `resolve` to report.
        has = _has(method, key) or not any(_has(other, key) for other in methods.values())
        return has and not _ignores(method, key)

    points: dict[str, Point] = {}
    for choice in grid:
        method = methods[_method_name(choice)]
        values, settings = ({k: v for k, v in x.items() if applies(k, method)} for x in choice)
        request = Request(from_dotted(settings))
        config = request.resolve()
        points.setdefault(config.model_dump_json(), Point(values, request, config))
    used = {key for point in points.values() for key in point.values}
    for key in sorted({key for choice in grid for key in choice.written} - used):
        _log.warning("sweep.%s changes nothing for %s", key, ", ".join(methods))
    return list(points.values())


def _method_name(choice: _Choice) -> str:
    return str(choice.anchored.get("method.name", defaults.METHOD))


def _default_method(name: str) -> Recipe:
    if name == "auto":
        raise InputError("auto makes its own search, so a sweep can't include it")
    return build_method({"name": name})


def _has(method: Recipe, key: str) -> bool:
    if not key.startswith("method."):
        return True
    fields = ["name", *(field.name for field in dataclasses.fields(method))]
    return key.split(".")[1] in fields + ["plus"] * isinstance(method, Method)


def _ignores(method: Recipe, key: str) -> bool:
    if not isinstance(method, Method):
        weighs = key == "train.class_weight" and not isinstance(method, Subspace | Clusters)
        return not weighs and _shapes_network(key)
    if key.startswith("pretrain."):
        return not method.needs_source_model
    return key in ("method.weight", "method.layers") and not method.uses_target


def _shapes_network(key: str) -> bool:
    return key.startswith(("train.", "pretrain.")) or key in ("model.hidden", "model.dropout")
