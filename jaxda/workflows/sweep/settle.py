"""The members' settings that the grid leaves open: from the sweep so far, the data and the Hub."""

import dataclasses
from collections.abc import Callable, Collection

from jaxda.config.resolve import with_published
from jaxda.config.schema import DataConfig
from jaxda.config.settings import Settings, merge
from jaxda.data.dataset import Dataset
from jaxda.data.tables.options import TableOptions
from jaxda.models import weight_notes
from jaxda.store.sweep_folder import SweepFolder
from jaxda.workflows import identity
from jaxda.workflows.read import lay_out
from jaxda.workflows.recognise import found_in
from jaxda.workflows.sweep.grid import Point

Read = Callable[[DataConfig], dict[str, Dataset]]


def settled(
    points: list[Point], folder: SweepFolder, saved: Collection[str], read: Read
) -> list[Point]:
    """A member that has begun keeps its defaults, and the others get what `jaxda train` would."""
    kept: dict[str, Settings] = {}
    for point in points:
        member = folder.member(point.name)
        if point.name in saved or member.has_progress():
            kept[point.name] = identity.kept_defaults(member.path, point.request)
    shared = _shared(next(iter(kept.values())), points) if kept else {}

    by_data: dict[DataConfig, Settings] = {}
    members = []
    for point in points:
        request = dataclasses.replace(point.request, kept=kept.get(point.name, shared))
        if point.name not in kept:
            if (data := request.data()) not in by_data:
                by_data[data] = found_in(lay_out(dict(read(data)), request).get("source"), request)
            request = dataclasses.replace(request, kept=merge(by_data[data], shared))
        config = request.resolve()
        if "model" not in request.kept:
            config = with_published(config)
        members.append(Point(point.values, request, config))
    return members


def _shared(first: Settings, points: list[Point]) -> Settings:
    """What new members take from one that has begun, so that all read their data alike."""
    data, model = first.get("data", {}), first.get("model", {})
    reading = TableOptions.model_fields.keys() - {"text"}  # which goes by each member's own table
    shared = {"data": {key: data[key] for key in data if key in reading}}
    if len({(x.config.model.name, x.config.model.weights) for x in points}) == 1:
        shared["model"] = {key: model[key] for key in model if key in weight_notes.KEYS}
    return shared
