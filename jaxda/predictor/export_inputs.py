"""What an exported function takes, and the encoding that it does itself."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxda.data.images.encoder import ImageEncoder, resized_side
from jaxda.data.tables.columns import CLIP, OneHot, Scaled
from jaxda.data.tables.cycles import WEEK, ZERO
from jaxda.data.tables.encoder import TableEncoder
from jaxda.data.tables.values import CLOCK
from jaxda.errors import InputError
from jaxda.problem.inputs import Encoder

_log = logging.getLogger(__name__)
# In standard deviations. Further from zero, float32 rounds by over a thousandth of one.
_FAR_FROM_ZERO = 1e4

Column = Scaled | OneHot


@dataclasses.dataclass(frozen=True)
class ExportedInput:
    """One example's shape and type, what a caller must know to make it, and its encoding."""

    shape: tuple[int, ...]
    dtype: str
    notes: dict[str, Any]
    encode: Callable[[Array], Array] = jnp.asarray

    def describe(self) -> dict[str, Any]:
        return {"shape": [None, *self.shape], "dtype": self.dtype, **self.notes}


@dataclasses.dataclass(frozen=True)
class NamedColumns:
    """A table as one input for each column, by the input's name. Only ONNX takes these."""

    columns: dict[str, Column]

    @classmethod
    def of(cls, encoder: TableEncoder, output: str) -> Self:
        """An input has its column's name, unless that is empty or the output's."""
        taken = {"", output, *(column.name for column in encoder.columns)}
        columns = {}
        for column in encoder.columns:
            name = column.name
            while name in taken and column.name in ("", output):
                name += "_"
            columns[name] = column
        return cls(columns)

    def describe(self) -> dict[str, Any]:
        return {
            "kind": "table",
            "shape": [None],
            "holds": "an input for each of the columns: a number, or a date in seconds since 1970 "
            "(UTC), or NaN if it is missing; a category's text, which is empty if it is missing; "
            "an identifier's digest as a number, or -1 if it is missing",
            "columns": [_describe_named(name, column) for name, column in self.columns.items()],
        }


def row_by_row(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """For a user's module that needs the batch size as a number, as `len(x)` does.

    Rows are independent, so it can be given batches of one.
    """
    return jax.vmap(lambda row: function(row[None])[0])


def exported_input(encoder: Encoder) -> ExportedInput:
    if isinstance(encoder, TableEncoder):
        return _table(encoder.columns)
    if isinstance(encoder, ImageEncoder):
        return _images(encoder)
    notes = {"kind": "matrix", "holds": "dense rows as training was given them, unscaled"}
    if encoder.window:
        return ExportedInput(encoder.window, "float32", notes, jax.vmap(jnp.ravel))
    return ExportedInput((encoder.width,), "float32", notes)


def _images(encoder: ImageEncoder) -> ExportedInput:
    notes = {
        "kind": "images",
        "holds": "pixels from 0 to 255, after a bicubic resize of the shorter side to "
        "shorter_side and a crop of the central square",
        "mode": "RGB" if encoder.channels == 3 else "L",
        "shorter_side": resized_side(encoder),
    }
    if encoder.white:
        notes["deep_pixels"] = f"scale values of over 8 bits from 0..{encoder.white}"
    return ExportedInput((encoder.size, encoder.size, encoder.channels), "uint8", notes)


def _table(columns: Sequence[Column]) -> ExportedInput:
    notes = {
        "kind": "table",
        "holds": "a value for each of the columns, or NaN if it is missing: a number less its "
        "offset, a date in seconds since 1970 (UTC) less its offset, or a category's position in "
        "categories or that of an identifier's digest in digests (-1 if it is not there)",
        "columns": [_describe(column) for column in columns],
    }
    return ExportedInput((len(columns),), "float32", notes, functools.partial(_encode, columns))


def _describe(column: Column) -> dict[str, Any]:
    if isinstance(column, OneHot):
        if column.digested:
            return {"name": column.name, "kind": "identifier", "digests": column.categories}
        return column.model_dump(include={"name", "kind", "categories"})
    if not 1e-30 < column.scale < 1e30:
        raise InputError(
            f"column {column.name!r} varies by about {column.scale:.0e}, which an exported "
            "function can't take in float32; change its unit, and train again"
        )
    if offset := _offset(column):
        _log.warning(
            "column %r is too precise for float32: subtract its offset, %r, before the call",
            column.name,
            offset,
        )
    return {"name": column.name, "kind": column.kind, "offset": offset} | _unit(column)


def _describe_named(name: str, column: Column) -> dict[str, Any]:
    if isinstance(column, OneHot):
        dtype = "int64" if column.digested else "string"
        return _describe(column) | {"input": name, "dtype": dtype}
    described = {"name": column.name, "kind": column.kind, "input": name, "dtype": "float64"}
    return described | _unit(column)


def _unit(column: Scaled) -> dict[str, str]:
    return {"unit": column.unit.replace(CLOCK, "seconds")} if column.unit else {}


def _offset(column: Scaled) -> float:
    # In float32, seconds since 1970 are minutes out. Whole weeks change no hour and no weekday.
    if any(cycle.name == "hour" for cycle in column.cycles):
        return float(column.mean // WEEK * WEEK)
    return column.mean if abs(column.mean) > _FAR_FROM_ZERO * column.scale else 0.0


def _constants(column: Column) -> tuple[float, ...]:
    """The bounds, the squash's centre and width, the mean and the scale, for `_encode`."""
    if isinstance(column, OneHot):
        return -np.inf, np.inf, 0, 1, 0, 1
    offset = _offset(column)
    low, high = np.subtract(column.bounds or (-np.inf, np.inf), offset)
    if column.squash is None:
        return low, high, 0, 1, column.mean - offset, column.scale
    # Measured from the centre, the squashed value keeps its precision in float32.
    centre, width = column.squash.centre, column.squash.width
    return low, high, centre - offset, width, column.mean - centre, column.scale


def _encode(columns: Sequence[Column], x: Array) -> Array:
    """`TableEncoder.encode`, in a few array operations however many columns there are."""
    widths = [column.width for column in columns]

    def by_feature(values: Sequence[Any]) -> np.ndarray:
        return np.repeat(values, widths)[None]

    place = np.concatenate([np.arange(width) for width in widths])[None]
    is_number = by_feature([isinstance(column, Scaled) for column in columns])
    is_indicator = place == by_feature([*map(_indicator_place, columns)])
    is_squashed = by_feature([isinstance(c, Scaled) and bool(c.squash) for c in columns])
    low, high, centre, width, mean, scale = (
        by_feature(values).astype(np.float32)
        for values in zip(*map(_constants, columns), strict=True)
    )

    cells = x[:, np.repeat(np.arange(len(columns)), widths)]
    missing = jnp.isnan(cells)
    bounded = jnp.clip(cells, low, high)
    squashed = jnp.where(is_squashed, width * jnp.arcsinh((bounded - centre) / width), bounded)
    standardized = jnp.where(missing, 0, jnp.clip((squashed - mean) / scale, -CLIP, CLIP))
    encoded = jnp.where(is_indicator, missing, jnp.where(is_number, standardized, cells == place))
    if not any(isinstance(column, Scaled) and column.cycles for column in columns):
        return encoded
    step, period, start, rate, phase = np.hstack([*map(_waves, columns)], dtype=np.float32)[:, None]
    # Division may round a whole day down, while a remainder is exact.
    rounded = cells - cells % step
    waves = jnp.sin((rounded % period / period + start) * rate + phase)
    return jnp.where(rate > 0, jnp.where(jnp.abs(waves) > ZERO, waves, 0), encoded)


def _indicator_place(column: Column) -> int:
    if not column.indicator:
        return -1
    return 1 if isinstance(column, Scaled) else column.width - 1


def _waves(column: Column) -> np.ndarray:
    """(5, features): the step, the period, the offset's turn, the rate (or 0), and the phase."""
    found = np.repeat([[1.0], [1], [0], [0], [0]], column.width, axis=1)
    if isinstance(column, OneHot):
        return found
    at = 1 + column.indicator
    for cycle in column.cycles:
        start = _offset(column) / cycle.period % 1
        constants = cycle.step, cycle.period, start, cycle.rates, cycle.phases
        found[:, at : at + cycle.width] = np.broadcast_arrays(*constants)
        at += cycle.width
    return found
