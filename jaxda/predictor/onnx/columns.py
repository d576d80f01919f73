"""A table's encoding in ONNX, from an input for each column.

It takes the steps of `TableEncoder.encode` in float64, as that does, so both round to the same
float32 and a tree's split goes the same way. JAX has no strings, so the nodes are written directly.
"""

import collections
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxda.data.folding import MISSING, fold_code, fold_value
from jaxda.data.tables.columns import CLIP, OneHot, Scaled
from jaxda.data.tables.cycles import ZERO, Cycle
from jaxda.data.tables.identifiers import as_number
from jaxda.data.tables.spread import Squash
from jaxda.predictor.onnx.graph import Graph, Tensor, integers

_NO_SQUASH = Squash(centre=0, width=1)


def encode(graph: Graph, columns: Mapping[str, Scaled | OneHot]) -> Tensor:
    """Adds an input under each name, and returns the features."""
    numbers, cells, blocks = [], [], []
    # Where each of the blocks' features belongs.
    number_places: list[int] = []
    other_places: list[int] = []
    width = 0
    for name, column in columns.items():
        if isinstance(column, OneHot):
            blocks.append(_one_hot(graph, name, column))
            other_places += range(width, width + column.width)
        else:
            numbers.append(column)
            cells.append(graph.op("Unsqueeze", graph.input(name, (), np.float64), integers([1])))
            number_places.append(width)
            blocks += [_waves(graph, cells[-1], cycle) for cycle in column.cycles]
            other_places += range(width + 1 + column.indicator, width + column.width)
        width += column.width
    flagged = [at for at, column in enumerate(numbers) if column.indicator]
    if numbers:
        x = graph.op("Concat", *cells, axis=1)
        is_missing = graph.op("Not", graph.op("Equal", x, x))
        scaled = graph.cast(_scaled(graph, x, numbers), np.float32)
        blocks.append(graph.op("Where", is_missing, np.zeros((), np.float32), scaled))
    if flagged:
        flags = graph.cast(is_missing, np.float32)
        blocks.append(graph.op("Gather", flags, integers(flagged), axis=1))
    places = other_places + number_places + [number_places[at] + 1 for at in flagged]
    joined = graph.op("Concat", *blocks, axis=1)
    features = graph.op("Gather", joined, integers(np.argsort(places)), axis=1)
    return Tensor(features, (graph.rows, width), np.dtype(np.float32))


def _waves(graph: Graph, seconds: str, cycle: Cycle) -> str:
    """`Cycle.waves`, with zeros for a missing date."""
    step = np.array(cycle.step, np.float64)
    rounded = graph.op("Mul", graph.op("Floor", graph.op("Div", seconds, step)), step)
    periods = graph.op("Div", rounded, np.array(cycle.period, np.float64))
    turns = graph.op("Sub", periods, graph.op("Floor", periods))
    angles = graph.op("Add", graph.op("Mul", turns, cycle.rates[None]), cycle.phases[None])
    waves = graph.op("Sin", angles)
    is_kept = graph.op("Greater", graph.op("Abs", waves), np.array(ZERO))
    return graph.op("Where", is_kept, graph.cast(waves, np.float32), np.zeros((), np.float32))


def _one_hot(graph: Graph, name: str, column: OneHot) -> str:
    """ONNX can't digest text, so an identifier comes as its digest."""
    positions: dict[Any, int]
    if column.digested:
        positions = {as_number(digest): at for at, digest in enumerate(column.categories)}
        positions[-1] = len(column.categories)
        given, keys = graph.input(name, (), np.int64), {"keys_int64s": list(positions)}
    else:
        positions = _positions(column)
        given, keys = graph.input(name, (), object), {"keys_strings": list(positions)}
    found = graph.op(
        "LabelEncoder",
        given,
        domain="ai.onnx.ml",
        values_int64s=list(positions.values()),
        default_int64=-1,
        **keys,
    )
    found = graph.op("Unsqueeze", found, integers([1]))
    return graph.cast(graph.op("Equal", found, integers([range(column.width)])), np.float32)


def _positions(column: OneHot) -> dict[str, int]:
    """ONNX can't fold text as the readers do, so the likely other spellings are listed."""
    fold = fold_code if column.codes else fold_value
    counts = collections.Counter(map(fold, column.categories))
    positions = {}
    for at, category in enumerate(column.categories):
        folded = fold(category)
        cases = category.lower(), category.upper(), category.title(), category.capitalize()
        for spelling in (*cases, folded, folded.removesuffix(".0")):
            if fold(spelling) == folded and counts[folded] == 1:
                positions[spelling] = at
    positions |= dict.fromkeys(MISSING, len(column.categories))
    return positions | {category: at for at, category in enumerate(column.categories)}


def _scaled(graph: Graph, x: str, columns: Sequence[Scaled]) -> str:
    """`Scaled.scaled`, for all the columns at once."""

    def row(values: Any) -> np.ndarray:
        return np.array([list(values)], np.float64)

    rounded = graph.cast(graph.cast(x, np.float32), np.float64)
    x = _where(graph, [column.is_rounded for column in columns], rounded, x)
    low, high = map(row, zip(*(c.bounds or (-np.inf, np.inf) for c in columns), strict=True))
    x = graph.op("Min", graph.op("Max", x, low), high)
    squashes = [column.squash or _NO_SQUASH for column in columns]
    centre, width = row(s.centre for s in squashes), row(s.width for s in squashes)
    in_widths = _asinh(graph, graph.op("Div", graph.op("Sub", x, centre), width))
    squashed = graph.op("Add", centre, graph.op("Mul", width, in_widths))
    x = _where(graph, [bool(column.squash) for column in columns], squashed, x)
    mean, scale = row(c.mean for c in columns), row(c.scale for c in columns)
    x = graph.op("Div", graph.op("Sub", x, mean), scale)
    return graph.op("Min", graph.op("Max", x, np.array(-CLIP)), np.array(CLIP))


def _where(graph: Graph, flags: Sequence[bool], chosen: str, other: str) -> str:
    if not any(flags):
        return other
    return graph.op("Where", np.array([flags]), chosen, other)


def _asinh(graph: Graph, x: str) -> str:
    """ONNX Runtime's own is only for float32."""
    size = graph.op("Abs", x)
    root = graph.op("Sqrt", graph.op("Add", graph.op("Mul", x, x), np.array(1.0)))
    # Far out, the square overflows and the root is the size.
    root = graph.op("Where", graph.op("Greater", size, np.array(1e100)), size, root)
    return graph.op("Mul", graph.op("Sign", x), graph.op("Log", graph.op("Add", size, root)))
