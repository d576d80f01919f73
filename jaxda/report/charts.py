"""The pictures, as data addresses.

None holds any of the user's text. Titles and legends are HTML, where the browser has fonts for
every script, long names wrap, and there is one way to escape.
"""

import base64
import io
from collections.abc import Iterable
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure

from jaxda.report.colours import OTHER

_INK = "#555b63"
_OURS = {
    "font.size": 9,
    "axes.edgecolor": OTHER,
    "axes.labelcolor": _INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#ececec",
    "xtick.color": _INK,
    "ytick.color": _INK,
    "svg.hashsalt": "jaxda",  # the same run gives the same page
}
_styled = matplotlib.style.context(["default", _OURS])  # type: ignore[list-item]


class Line(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    colour: str


@_styled
def lines(series: Iterable[Line], unit: str, percent: bool) -> str:
    figure = Figure((4, 2.4))
    axes = figure.add_axes((0.14, 0.19, 0.82, 0.77), xlabel=unit)
    for x, y, colour in series:
        marker = "o" if len(x) < 4 else ""
        axes.plot(x, y, color=colour, lw=1.6, marker=marker, ms=3)
    axes.set_xlim(left=0)
    axes.locator_params(nbins=4)
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.yaxis.set_major_formatter((lambda y, _: f"{100 * y:.4g}%") if percent else "{x:.3g}")
    return _save(figure, "svg", "image/svg+xml", metadata={"Date": None, "Creator": None})


@_styled
def scatter(points: np.ndarray, colours: np.ndarray, sources: int) -> str:
    """Rings for the first `sources` points, and crosses for the rest."""
    figure = Figure((2.6, 2.6))
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    style: dict[str, Any] = {"s": 16 if len(points) > 100 else 30, "linewidths": 1.1, "alpha": 0.85}
    (x, y), inks = points.T, colours.tolist()
    if sources:
        axes.scatter(x[:sources], y[:sources], c="none", edgecolors=inks[:sources], **style)
    axes.scatter(x[sources:], y[sources:], c=inks[sources:], marker="x", **style)
    return _save(figure, "png", "image/png", dpi=160, metadata={"Software": None})


def address(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _save(figure: Figure, kind: str, media_type: str, **options: Any) -> str:
    figure.savefig(file := io.BytesIO(), format=kind, **options)
    return address(file.getvalue(), media_type)
