"""The idx format, in which MNIST and its relatives are published."""

import gzip
import math
from pathlib import Path

import numpy as np

from jaxda.data.dataset import Dataset
from jaxda.data.images.collection import Images
from jaxda.data.stored_labels import as_labels
from jaxda.errors import InputError, reading

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_idx(path: Path) -> Dataset:
    """The images in `path`, labelled if the matching labels file lies beside it."""
    pixels = _load(path)
    if pixels.ndim < 3:
        raise InputError(f"{path} holds an array of shape {pixels.shape}; name the images file")
    images = Images.from_array(pixels, name=str(path))
    if (labels_path := _labels_beside(path)) is None:
        return Dataset(str(path), images)
    labels = _load(labels_path)
    if labels.shape != (len(images),):
        raise InputError(
            f"{path} has {len(images):,} images but {labels_path} has {labels.size:,} labels"
        )
    return Dataset(str(path), images, as_labels(labels, str(labels_path)))


def _labels_beside(path: Path) -> Path | None:
    if "images" not in path.name:
        return None
    name = path.name.removesuffix(".gz").replace("images", "labels").replace("idx3", "idx1")
    candidates = path.with_name(name), path.with_name(f"{name}.gz")
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def _load(path: Path) -> np.ndarray:
    with reading(path, "an idx file"):
        data = path.read_bytes()
        if path.suffix.lower() == ".gz":
            data = gzip.decompress(data)
        if len(data) < 4 or data[:2] != b"\0\0" or data[2] not in _TYPES:
            raise ValueError("it has no idx header")
        shape = np.frombuffer(data, ">u4", count=data[3], offset=4).tolist()
        values = np.frombuffer(data, _TYPES[data[2]], offset=4 + 4 * len(shape))
        if values.size != math.prod(shape):
            raise ValueError(f"it holds {values.size:,} of {math.prod(shape):,} values")
        return values.reshape(shape)
