"""Brings images of any size and mode to the one shape that a network takes."""

import dataclasses
import logging
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, Self

import numpy as np
import pydantic
from PIL import Image

from jaxda.data.dataset import Dataset, Rows
from jaxda.data.images.collection import Images
from jaxda.data.images.pixels import from_pixels, plain, scaled, to_pixels, to_uint8
from jaxda.errors import InputError

_log = logging.getLogger(__name__)

_BLOCK_VALUES = 2**20
_THREADS = min(16, os.cpu_count() or 1)
# Smaller images are all Python and no decoding, so threads only fight over the interpreter.
_THREADED_FROM_SIZE = 64

Span = tuple[float, float]


class ImageEncoder(pydantic.BaseModel, frozen=True, extra="forbid"):
    """Resizes the shorter side to `size / crop_fraction`, then crops the central square.

    Attributes:
        white: the value that becomes 255 in images of over 8 bits, such as 4095.
        as_shown: whether that scale also holds for files with alpha, and for those in which zero is
            white. Without it, they keep their high byte, or are negatives.
    """

    kind: Literal["images"] = "images"
    size: int = pydantic.Field(gt=0)
    channels: Literal[1, 3] = 3
    crop_fraction: float = pydantic.Field(default=1.0, gt=0, le=1)
    white: pydantic.PositiveInt | None = None
    as_shown: Literal[True] | None = None

    @pydantic.model_serializer(mode="wrap")
    def _without_unset(self, dump: pydantic.SerializerFunctionWrapHandler) -> dict[str, Any]:
        """The cache of embeddings is named by this, and an unset field must not rename it."""
        return {name: value for name, value in dump(self).items() if value is not None}

    def scaled_to(self, datasets: Sequence[Dataset]) -> Self:
        """With one scale for all of their deep images, so that brightness stays comparable."""
        white = max(as_images(dataset).white() or 0 for dataset in datasets)
        if not white:
            return self
        _log.info("Images of over 8 bits are scaled from 0..%d", white)
        return self.model_copy(update={"white": white, "as_shown": True})

    def encode(self, dataset: Dataset) -> Rows:
        """Rows of uint8, of shape (n, size, size, channels), decoded when they are indexed."""
        images = as_images(dataset)
        if isinstance(images.store, np.ndarray) and not self.white:
            images = Images(to_uint8(images.store, dataset.name, dataset.first_row), images.rows)
        return _EncodedImages(images, self)


def as_images(dataset: Dataset) -> Images:
    images = dataset.inputs
    if getattr(images, "ndim", 0) > 2:
        images = Images.from_array(images, name=dataset.name, first_row=dataset.first_row)
    if not isinstance(images, Images):
        raise InputError(f"{dataset.name} holds rows of features, but the model takes images")
    return images


@dataclasses.dataclass(frozen=True)
class _EncodedImages:
    images: Images
    encoder: ImageEncoder

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.images), self.encoder.size, self.encoder.size, self.encoder.channels

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(np.uint8)

    def __len__(self) -> int:
        return len(self.images)

    def __getitem__(self, rows: Any) -> np.ndarray:
        chosen = np.asarray(self.images.rows[rows])
        images = Images(self.images.store, chosen.ravel())
        encoded = np.empty((len(images), *self.shape[1:]), np.uint8)
        if isinstance(images.store, np.ndarray):
            _fill_from_array(encoded, images.store, images.rows, self.encoder)
        else:
            _fill_from_files(encoded, images, self.encoder)
        return encoded.reshape(*chosen.shape, *self.shape[1:])


def _fill_from_files(encoded: np.ndarray, images: Images, encoder: ImageEncoder) -> None:
    def fill(index: int) -> None:
        # Twice the final size leaves the antialiasing to the bicubic filter.
        image = images.decode(
            index, 2 * resized_side(encoder), encoder.white, as_shown=bool(encoder.as_shown)
        )
        across, down = _crop(*image.size, encoder)
        narrowed = _scale_width(_in_mode(image, encoder), encoder.size, across)
        encoded[index] = to_pixels(_scale_height(narrowed, encoder.size, down))

    if encoder.size < _THREADED_FROM_SIZE:
        for index in range(len(images)):
            fill(index)
    else:
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(fill, range(len(images))))


def _fill_from_array(
    encoded: np.ndarray, array: np.ndarray, rows: np.ndarray, encoder: ImageEncoder
) -> None:
    step = max(1, _BLOCK_VALUES // max(array[0].size, encoder.size**2))
    for start in range(0, len(rows), step):
        block = array[rows[start : start + step]]
        if block.dtype == np.uint16 and encoder.white:
            block = scaled(block, encoder.white, "the image array")
        ready = block.shape[1:3] == (encoder.size,) * 2 == (resized_side(encoder),) * 2
        if not ready or block.shape[3] > encoder.channels:
            block = _resize_block(block, encoder)
        # A channel at a time, since broadcasting grey over the innermost axis is slow.
        for channel in range(encoder.channels):
            encoded[start : start + step, ..., channel] = block[..., channel % block.shape[3]]


def _resize_block(block: np.ndarray, encoder: ImageEncoder) -> np.ndarray:
    """Resize many images in two Pillow calls.

    The filter is separable, so scaling the width of the images stacked, and then the height of
    the images side by side, gives what resizing each one would.
    """
    n, height, width, channels = block.shape
    size, (across, down) = encoder.size, _crop(width, height, encoder)
    stacked = _in_mode(plain(from_pixels(block.reshape(-1, width, channels)), "images"), encoder)
    by_row = to_pixels(_scale_width(stacked, size, across)).reshape(n, height, size, -1)
    abreast = from_pixels(by_row.swapaxes(0, 1).reshape(height, n * size, -1))
    return to_pixels(_scale_height(abreast, size, down)).reshape(size, n, size, -1).swapaxes(0, 1)


# Left to itself Pillow picks the order of the two passes by shape, and rounds in between, so
# files and arrays would give different pixels.
def _scale_width(image: Image.Image, width: int, span: Span) -> Image.Image:
    box = span[0], 0, span[1], image.height
    return image.resize((width, image.height), Image.Resampling.BICUBIC, box)


def _scale_height(image: Image.Image, height: int, span: Span) -> Image.Image:
    box = 0, span[0], image.width, span[1]
    return image.resize((image.width, height), Image.Resampling.BICUBIC, box)


def _in_mode(image: Image.Image, encoder: ImageEncoder) -> Image.Image:
    """Grey stays grey even for an RGB network: it is cheaper to repeat it after resizing."""
    return image.convert("L") if encoder.channels == 1 else image


def resized_side(encoder: ImageEncoder) -> int:
    return int(encoder.size / encoder.crop_fraction + 1e-6)


def _crop(width: int, height: int, encoder: ImageEncoder) -> tuple[Span, Span]:
    """The region of the original that the crop covers, so that nothing else is resized."""

    def span(length: int) -> Span:
        resized = length * resized_side(encoder) // min(width, height)
        start = round((resized - encoder.size) / 2)
        return start * length / resized, (start + encoder.size) * length / resized

    return span(width), span(height)
