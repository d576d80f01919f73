"""t-SNE maps of the sample."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from typing import NamedTuple

import numpy as np
from scipy import linalg

from jaxda.data.labels import Label
from jaxda.report import charts, diagnostics
from jaxda.report.colours import COLOURS, OTHER, SOURCE, TARGET
from jaxda.report.view import View

THIRDS = ("the lowest third", "the middle third", "the highest third")
_POINTS = 150  # for each domain


class Map(NamedTuple):
    title: str
    image: str


class Plan(NamedTuple):
    """A map that is still being laid out."""

    title: str
    points: Future[np.ndarray]
    colours: np.ndarray


class Mapper:
    """Draws maps that share their colours. A layer that comes up twice is laid out once."""

    def __init__(self, view: View, classes: Sequence[Label], threads: Executor) -> None:
        self._threads = threads
        total = len(view.predictions)
        self._sources = min(view.sources, _POINTS)
        self._rows = np.r_[: self._sources, view.sources : min(total, view.sources + _POINTS)]
        self._layouts: dict[bytes, Future[np.ndarray]] = {}

        # Past ten classes, colours can't be told apart, so the commonest get them.
        counts = np.bincount(self._classes(view), minlength=len(classes))
        coloured = np.sort(np.argsort(-counts, kind="stable")[: len(COLOURS)])
        self._colours = np.full(len(classes), OTHER)
        self._colours[coloured] = COLOURS[: len(coloured)]
        self.legend = [(str(classes[c]), self._colours[c]) for c in coloured.tolist()]
        if others := len(classes) - len(coloured):
            self.legend.append((f"{others:,} more", OTHER))

    def by_domain(self, title: str, view: View, layer: str) -> Plan:
        colours = np.where(self._rows < view.sources, SOURCE, TARGET)
        return self._plan(title, view, layer, colours)

    def by_class(self, title: str, view: View, layer: str) -> Plan:
        return self._plan(title, view, layer, self._colours[self._classes(view)])

    def draw(self, plan: Plan) -> Map:
        # A map's orientation is arbitrary, so each is turned to face the same way as the first.
        points, first = plan.points.result(), next(iter(self._layouts.values())).result()
        points = points @ linalg.orthogonal_procrustes(points, first)[0]
        return Map(plan.title, charts.scatter(points, plan.colours, self._sources))

    def _classes(self, view: View) -> np.ndarray:
        """The source's labels, and the target's predictions. Amounts are cut into thirds."""
        if view.member.num_classes == 1:
            amounts = np.r_[view.sample.labels, view.responses.layers["logits"][view.sources :, 0]]
            return np.digitize(amounts, np.quantile(amounts, [1 / 3, 2 / 3]))[self._rows]
        return np.r_[view.sample.labels, view.predictions[view.sources :]][self._rows]

    def _plan(self, title: str, view: View, layer: str, colours: np.ndarray) -> Plan:
        between = view.distances(layer, self._rows)
        if (key := between.tobytes()) not in self._layouts:
            self._layouts[key] = self._threads.submit(diagnostics.tsne, between)
        return Plan(title, self._layouts[key], colours)
