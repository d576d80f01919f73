"""A set of images, decoded only when asked for."""

import bisect
import dataclasses
import hashlib
import itertools
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
from PIL import Image

from jaxda.data.images import pixels
from jaxda.errors import InputError, reading

Stored = Path | bytes | np.ndarray
"""A file, a file's content, or unsigned pixels of shape (height, width, channels)."""

Indices = slice | Sequence[int] | np.ndarray

_CHANNELS = (1, 3, 4)
_SIZE_SAMPLE = 64
_DEPTH_SAMPLE = 256


class Store(Protocol):
    """Where images are kept: a list, an array or a TFDS source."""

    def __len__(self) -> int: ...

    def __getitem__(self, row: int, /) -> Stored: ...


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Images:
    """The images at `rows` of `store`, in that order. Their sizes and modes may differ."""

    store: Store
    rows: np.ndarray

    @classmethod
    def from_store(cls, store: Store) -> Self:
        return cls(store, np.arange(len(store)))

    @classmethod
    def from_paths(cls, paths: Iterable[Path | str]) -> Self:
        return cls.from_store([Path(path) for path in paths])

    @classmethod
    def from_array(cls, array: Any, *, name: str = "the image array", first_row: int = 0) -> Self:
        """From integers in 0..65535 or floats in 0..1, of shape (n, height, width[, channels]).

        Channels may come first where the last axis cannot be channels. `name` and `first_row`
        are for messages.
        """
        given = np.asarray(array)
        array = given[..., None] if given.ndim == 3 else given
        if array.ndim == 4 and array.shape[3] not in _CHANNELS and array.shape[1] in _CHANNELS:
            array = np.moveaxis(array, 1, -1)
        if array.ndim != 4 or array.shape[3] not in _CHANNELS or array.size == 0:
            raise InputError(
                f"{name} has shape {given.shape}, but images have shape (n, height, width) or "
                "(n, height, width, channels) with 1, 3 or 4 channels"
            )
        return cls.from_store(pixels.to_unsigned(array, name, first_row))

    @classmethod
    def concatenate(cls, parts: Sequence["Images"]) -> Self:
        return cls.from_store(_Chain(parts))

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<{len(self):,} images>"

    def take(self, indices: Indices) -> "Images":
        """A subset. Nothing is read or copied."""
        rows = self.rows[indices if isinstance(indices, slice) else _as_index(indices)]
        return Images(self.store, rows)

    def stored(self, index: int) -> Stored:
        """An image as it is kept."""
        return self.store[int(self.rows[index])]

    def decode(
        self,
        index: int,
        at_least: int | None = None,
        white: int | None = None,
        *,
        as_shown: bool = True,
    ) -> Image.Image:
        """An upright image in mode L or RGB, perhaps shrunk, but not below `at_least` a side.

        `white` is the brightest value of a deep image: unset, 65535 in a file and 255 in an array.
        """
        stored = self.stored(index)
        name = self._name(index, stored)
        if white and (values := self._deep_values(index, white, as_shown=as_shown)) is not None:
            stored = pixels.scaled(values, white, name)
        if isinstance(stored, np.ndarray):
            return pixels.plain(pixels.from_pixels(pixels.to_uint8(stored[None], name)[0]), name)
        return pixels.decode(stored, name, at_least)

    def white(self) -> int | None:
        """The top of the bit depth that deep images use, such as 4095, if there are any."""
        brightest = []
        for index in np.linspace(0, len(self) - 1, min(len(self), _DEPTH_SAMPLE), dtype=int):
            if (values := self._deep_values(index)) is None:
                continue
            values = pixels.colours(values)
            # Arrays often keep 8-bit pixels in a wider type.
            if values.max() > 255 or not isinstance(self.stored(index), np.ndarray):
                brightest.append(int(values.max()))
        if not brightest:
            return None
        return 2 ** max(1, *brightest).bit_length() - 1

    def _deep_values(
        self, index: int, white: int | None = None, *, as_shown: bool = True
    ) -> np.ndarray | None:
        stored = self.stored(index)
        if not isinstance(stored, np.ndarray):
            return pixels.deep_values(
                stored, self._name(index, stored), white=white, as_shown=as_shown
            )
        return stored if stored.dtype == np.uint16 else None

    def fingerprints(self, indices: Indices) -> list[str]:
        """A hash of each image's stored bytes, whatever its name or position."""
        chosen = self.take(indices)
        return [_fingerprint(chosen.stored(index)) for index in range(len(chosen))]

    def typical_size(self) -> int:
        """The median of the shorter side, over evenly spaced images."""
        sample = np.linspace(0, len(self) - 1, min(len(self), _SIZE_SAMPLE), dtype=int)
        return statistics.median_low(self._shorter_side(index) for index in sample)

    def _shorter_side(self, index: int) -> int:
        stored = self.stored(index)
        if isinstance(stored, np.ndarray):
            return min(stored.shape[:2])
        return pixels.shorter_side(stored, self._name(index, stored))

    def _name(self, index: int, stored: Stored) -> str:
        return str(stored) if isinstance(stored, Path) else f"image {self.rows[index]}"


class _Chain:
    """Several sets of images, end to end."""

    def __init__(self, parts: Sequence[Images]) -> None:
        self._parts = tuple(parts)
        self._starts = [0, *itertools.accumulate(map(len, parts))]

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, row: int) -> Stored:
        part = bisect.bisect_right(self._starts, row) - 1
        return self._parts[part].stored(row - self._starts[part])


def _as_index(indices: Sequence[int] | np.ndarray) -> np.ndarray:
    # An empty list would otherwise become an array of floats.
    return np.asarray(indices) if len(indices) else np.zeros(0, int)


def _fingerprint(stored: Stored) -> str:
    if isinstance(stored, np.ndarray):
        if stored.max() <= 255:  # the same pixels, whatever type holds them
            stored = stored.astype(np.uint8, copy=False)
        stored = str(stored.shape).encode() + stored.tobytes()
    elif isinstance(stored, Path):
        with reading(stored, "an image"):
            stored = stored.read_bytes()
    return hashlib.sha256(stored).hexdigest()
