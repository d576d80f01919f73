"""Turns an image file or array of any kind into plain 8-bit grey or RGB."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageFile, ImageOps

from jaxda.errors import InputError, reading

# Under Pillow's own threshold, so that an image which is accepted draws no warning.
MAX_PIXELS = 80_000_000
# Pillow goes by content, not by name, and would hand a disguised EPS file to Ghostscript.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_BLOCK_VALUES = 2**22
_OTHER_ORDER = {
    f"{mode};16{order}": f"{mode};16{other}"
    for mode in ("RGB", "RGBA", "RGBX")
    for order, other in ("BL", "LB", "NB")
} | {"LA;16B": "RGBA"}  # whose four bytes then come as they are stored
_DEPTHS = (255, 1023, 4095, 16383, 65535)
_PHOTOMETRIC = 262  # the TIFF tag, which is 0 where zero is white


def decode(stored: Path | bytes, name: str, at_least: int | None = None) -> Image.Image:
    """The upright image in mode L or RGB, with 16-bit values scaled from their whole range.

    With `at_least`, a large JPEG may be decoded smaller, but with no side under that length.
    """
    with reading(name, "an image"), _open(stored, name) as image:
        if at_least:
            image.draft(None, (at_least, at_least))
        if _is_negative(image):
            return plain(Image.fromarray(~np.asarray(_upright(image))), name)
        return plain(_upright(image), name)


def _is_negative(image: Image.Image) -> bool:
    """Pillow inverts such a TIFF only up to 8 bits."""
    return image.mode.startswith("I;16") and getattr(image, "tag_v2", {}).get(_PHOTOMETRIC) == 0


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    return image


def deep_values(
    stored: Path | bytes, name: str, *, white: int | None = None, as_shown: bool = True
) -> np.ndarray | None:
    """A 16-bit image's own values, of shape (height, width, channels). None for any other.

    Args:
        white: the top of their scale, if it is known.
        as_shown: see `ImageEncoder`.
    """
    with reading(name, "an image"), _open(stored, name) as image:
        if as_shown and _is_negative(image):
            return np.atleast_3d(_positive(np.asarray(_upright(image)), white))
        if image.mode.startswith("I"):
            return np.atleast_3d(_upright(image))
        # Pillow keeps the high byte of each colour. Told the other byte order, it keeps the low.
        tiles = [(*tile[:3], _other_order(tile[3])) for tile in image.tile]
        if tiles == [tuple(tile) for tile in image.tile] or not (as_shown or image.mode == "RGB"):
            return None
        with _open(stored, name) as again:
            again.tile = [type(old)(*new) for old, new in zip(again.tile, tiles, strict=True)]
            low = np.asarray(_upright(again))
        if tiles[0][3] == "RGBA":
            low = low[..., [1, 1, 1, 3]]
        return 256 * np.array(_upright(image), np.uint16) + low


def _positive(negative: np.ndarray, white: int | None) -> np.ndarray:
    """Fewer than 16 bits may count down from their own top, or from 65535."""
    return (_top(negative.max(), white or 1) - negative).astype(np.uint16)


def _top(highest: np.ndarray, white: int) -> np.ndarray:
    """`white`, or the top of a usual depth if values exceed that."""
    return np.where(highest > white, np.take(_DEPTHS, np.searchsorted(_DEPTHS, highest)), white)


def colours(values: np.ndarray) -> np.ndarray:
    """Without the alpha channel, whose scale may be another."""
    return values[..., :3]


def _other_order(arguments: Any) -> Any:
    if isinstance(arguments, tuple) and arguments:
        return _other_order(arguments[0]), *arguments[1:]
    return _OTHER_ORDER.get(arguments, arguments)


def scaled(values: np.ndarray, white: int, name: str) -> np.ndarray:
    """Deep values as uint8. A few may be brighter than `white`, but not most."""
    if values.shape[-1] == 4:
        alpha = values[..., 3:]
        opaque = _top(alpha.max(axis=(-3, -2), keepdims=True), white)
        alpha = np.rint(alpha * (255 / opaque)).astype(np.uint8)
        return np.concatenate([scaled(colours(values), white, name), alpha], axis=-1)
    if values.min() < 0 or np.mean(values > 2 * white) > 0.5:
        raise InputError(
            f"{name} has values from {values.min()} to {values.max()}, and the model's images go "
            f"from 0 to {white}; save it with the bit depth that they have"
        )
    return np.rint(np.minimum(values, white) * (255 / white)).astype(np.uint8)


def shorter_side(stored: Path | bytes, name: str) -> int:
    """Read from the header alone."""
    with reading(name, "an image"), _open(stored, name) as image:
        return min(image.size)


def _open(stored: Path | bytes, name: str) -> ImageFile.ImageFile:
    too_large = f"{name} is over the limit of {MAX_PIXELS:,} pixels; shrink it or cut it into tiles"
    try:
        file = io.BytesIO(stored) if isinstance(stored, bytes) else stored
        image = Image.open(file, formats=_FORMATS)
    except Image.DecompressionBombError as error:
        raise InputError(too_large) from error
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise InputError(too_large)
    return image


def plain(image: Image.Image, name: str) -> Image.Image:
    """The image in mode L or RGB, with anything transparent laid over white."""
    # Pillow's own conversion clips deep images at 255 instead of scaling them.
    if image.mode.startswith("I"):
        return from_pixels(to_uint8(np.asarray(image)[None, ..., None] / 65535, name)[0])
    if image.mode == "F":
        return from_pixels(to_uint8(np.asarray(image)[None, ..., None], name)[0])
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("L", "RGB") else image.convert("RGB")


def from_pixels(pixels: np.ndarray) -> Image.Image:
    """A Pillow image from uint8 of shape (height, width, channels)."""
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def to_pixels(image: Image.Image) -> np.ndarray:
    """The inverse of `from_pixels`."""
    return np.atleast_3d(np.asarray(image))


def to_unsigned(images: np.ndarray, name: str, first_row: int = 0) -> np.ndarray:
    """As `to_uint8`, but wider integers become uint16, since their scale is the model's to say."""
    if (
        images.dtype.kind in "iu"
        and images.itemsize > 1
        and 0 <= images.min() <= images.max() < 2**16
    ):
        return images.astype(np.uint16, copy=False)
    return to_uint8(images, name, first_row)


def to_uint8(images: np.ndarray, name: str, first_row: int = 0) -> np.ndarray:
    """Integers in 0..255, or floats or booleans in 0..1, as uint8.

    The scale follows from the type alone, so that no image's reading depends on the others.
    """
    if images.dtype == np.uint8:
        return images
    if images.dtype.kind not in "biuf":
        raise InputError(f"{name}: pixels must be numbers, not {images.dtype}")
    top = 255 if images.dtype.kind in "iu" else 1
    converted = np.empty(images.shape, np.uint8)
    step = max(1, _BLOCK_VALUES // images[0].size)
    for start in range(0, len(images), step):
        block = np.rint(images[start : start + step].astype(np.float32) * (255 / top))
        if not (valid := (block >= 0) & (block <= 255)).all():
            row, *pixel = np.unravel_index(valid.argmin(), valid.shape)
            number = first_row + start + row
            which = f"image {number} (counting from 0) " if len(images) > 1 else ""
            raise InputError(
                f"{name}: {which}has the value {images[start + row, *pixel]}, outside 0..{top}; "
                "pixels must be integers in 0..255 or floats in 0..1"
            )
        converted[start : start + step] = block
    return converted
