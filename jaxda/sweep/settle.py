"""The members' settings that the grid leaves open: from the sweep so far, the data and the Hub."""

import dataclasses
from collections.abc import Callable, Collection

from jaxda.config.schema import DataConfig
from jaxda.config.settings import Settings, merge
from jaxda.data.dataset import Dataset
from jaxda.data.tables.options import TableOptions
from jaxda.models import pretrained
from jaxda.run import identity
from jaxda.run.job import settled_config
from jaxda.run.read import lay_out
from jaxda.run.recognise import found_in
from jaxda.store.sweep_folder import SweepFolder
from jaxda.sweep.grid import Point, setting_of

Read = Callable[[DataConfig], dict[str, Dataset]]


def settled(
    points: list[Point], folder: SweepFolder, saved: Collection[str], read: Read
) -> list[Point]:
    """A setting that has begun keeps its defaults. The others get what `jaxda train` would."""
    kept: dict[str, Settings] = {}
    by_setting: dict[str, Settings] = {}
    by_method: dict[str, Settings] = {}
    for point in points:
        member = folder.member(point.name)
        if point.name in saved or member.has_progress():
            kept[point.name] = identity.kept_defaults(member.path, point.request)
            by_setting.setdefault(setting_of(point.config), kept[point.name])
            by_method.setdefault(point.config.method["name"], kept[point.name].get("method", {}))
    shared: Settings = {}
    if kept:
        shared = _shared(next(iter(kept.values())), points)

    by_data: dict[DataConfig, Settings] = {}
    members = []
    for point in points:
        own = kept.get(point.name) or by_setting.get(setting_of(point.config))
        # A new value of one key must not bring a later release's defaults for the method's others.
        inherited = shared | {"method": by_method.get(point.config.method["name"], {})}
        request = dataclasses.replace(point.request, kept=own or inherited)
        if not own:
            if (data := request.data()) not in by_data:
                by_data[data] = found_in(lay_out(dict(read(data)), request).get("source"), request)
            request = dataclasses.replace(request, kept=merge(by_data[data], inherited))
        members.append(Point(point.values, request, settled_config(request)))
    return members


def _shared(first: Settings, points: list[Point]) -> Settings:
    """What new members take from one that has begun, so that all read their data alike."""
    data = first.get("data", {})
    model = first.get("model", {})
    reading = {*TableOptions.model_fields, "pool"} - {"text"}  # which goes by each one's own table
    shared = {"data": {key: data[key] for key in data if key in reading}}
    if len({(x.config.model.name, x.config.model.weights) for x in points}) == 1:
        shared["model"] = {key: model[key] for key in model if key in pretrained.PUBLISHED_KEYS}
    return shared
