"""The training log, by step and by time."""

import itertools
from typing import Any, NamedTuple

import numpy as np

from jaxda.report import charts
from jaxda.report.colours import COLOURS

Log = list[dict[str, Any]]

_POINTS = 200
_METRICS = {
    "classification_loss": (
        "Loss on the source",
        "How badly it fits the source. Lower is better.",
    ),
    "adaptation_loss": (
        "Adaptation loss",
        "What the method pushes down in order to adapt. A low value does not prove a good model.",
    ),
    "source_accuracy": ("Accuracy on held-out source examples", ""),
    "validation_accuracy": ("Accuracy on your validation examples", ""),
    "target_accuracy": ("Accuracy on the target", "It was only recorded, and steered nothing."),
    "source_r2": ("R² on held-out source examples", ""),
    "validation_r2": ("R² on your validation examples", ""),
    "target_r2": ("R² on the target", "It was only recorded, and steered nothing."),
}


class Curve(NamedTuple):
    title: str
    note: str
    measured: bool
    legend: list[tuple[str, str]]
    by_step: str
    by_time: str


def phases(log: Log, restart: bool) -> dict[str, Log]:
    """Each phase's records. With `restart`, a candidate's steps count from 0, as its seconds do."""
    found: dict[str, Log] = {}
    start = 0
    for name, group in itertools.groupby(log, lambda record: record["phase"]):
        for record in group:
            found.setdefault(name, []).append(record | {"step": record["step"] - start})
        if restart:
            start = record["step"]
    return found


def curves(log: Log, restart: bool) -> list[Curve]:
    logs = phases(log, restart)
    colours = dict(zip(logs, itertools.cycle(COLOURS)))
    metrics = {key: text for key, text in _METRICS.items() if any(key in record for record in log)}
    drawn = []
    for key, (title, note) in (metrics or {"loss": ("Loss", "")}).items():
        series = {name: xy for name in logs if (xy := _series(logs[name], key)).size}
        if key == "adaptation_loss":
            series = {name: xy for name, xy in series.items() if xy[2].any()}
            if len(series) > 1:
                note += " Each method has its own units, so each is scaled to a peak of 1."
                for xy in series.values():
                    xy[2] /= np.abs(xy[2]).max()
        if not series:
            continue
        by_step, by_time = (
            charts.lines(
                (charts.Line(xy[axis], xy[2], colours[name]) for name, xy in series.items()),
                unit,
                percent=key.endswith("accuracy"),
            )
            for axis, unit in enumerate(("step", "seconds of training"))
        )
        legend = [(name, colours[name]) for name in series]
        measured = key.startswith(("validation_", "target_"))
        drawn.append(Curve(title, note, measured, legend, by_step, by_time))
    return drawn


def _series(log: Log, key: str) -> np.ndarray:
    """Steps, seconds and values, with shape (3, points)."""
    rows = [(record["step"], record["seconds"], record[key]) for record in log if key in record]
    kept = np.linspace(0, len(rows) - 1, min(len(rows), _POINTS)).astype(int)
    return np.array(rows, float).reshape(-1, 3)[kept].T
