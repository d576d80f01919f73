"""Finds the inputs and the labels among the arrays of a `.npy`, `.npz`, `.mat` or `.h5` file."""

import dataclasses
import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxda.data.array_files import load_arrays
from jaxda.data.dataset import Dataset
from jaxda.data.images.collection import Images
from jaxda.data.matrices import as_matrix
from jaxda.data.signals import are_signals, holds_windows
from jaxda.data.stored_labels import as_labels
from jaxda.errors import InputError, reading

_log = logging.getLogger(__name__)

_CHUNK_ROWS = 8192
_CHUNK_VALUES = 2**24
_USPS_SPLITS = {"train", "test"}


def read_arrays(path: Path, keys: Sequence[str] = (), kind: str | None = None) -> Dataset:
    """The file's examples. `keys` names the inputs, and then the labels, where that is unclear."""
    stored = _stored(path, keys)
    return stored if are_signals(stored.inputs, kind) else converted(stored)


def iter_arrays(path: Path, keys: Sequence[str] = ()) -> Iterator[Dataset]:
    """The file in pieces. Only `.npy` can be read without holding all of it."""
    stored = _stored(path, keys)
    dense = isinstance(stored.inputs, np.ndarray)
    values_per_row = math.prod(stored.inputs.shape[1:]) if dense else 1
    step = min(_CHUNK_ROWS, max(1, _CHUNK_VALUES // values_per_row))
    for start in range(0, len(stored), step):
        yield as_chunk(stored.take(slice(start, start + step)), start)


def as_chunk(stored: Dataset, first_row: int) -> Dataset:
    """Three axes stay as they are: the model knows whether they are images or signals."""
    chunk = dataclasses.replace(stored, first_row=first_row)
    return chunk if holds_windows(chunk) else converted(chunk)


def converted(stored: Dataset) -> Dataset:
    """A stored array as a matrix of float32, or as images."""
    first_row = stored.first_row
    if stored.inputs.ndim == 2:
        inputs = as_matrix(stored.inputs, stored.name, first_row)
    else:
        inputs = Images.from_array(stored.inputs, name=stored.name, first_row=first_row)
    return dataclasses.replace(stored, inputs=inputs)


def _stored(path: Path, keys: Sequence[str]) -> Dataset:
    """The examples along the first axis, in the type that the file has them."""
    if len(keys) > 2:
        raise InputError(f"{path}: name at most two keys, as in {path.name}#inputs,labels")
    if path.suffix.lower() in (".h5", ".hdf5") and set(keys) <= _USPS_SPLITS and _is_usps(path):
        return _usps(path, keys)
    arrays = load_arrays(path, keys)
    if not keys and {"features", "ids"} <= arrays.keys():
        return _dataset(path, arrays["features"], arrays.get("labels"), arrays["ids"])
    if arrays.keys() == {"X", "y"} and arrays["X"].shape[:-1] == (32, 32, 3):
        return _svhn(path, arrays["X"], arrays["y"])
    return _dataset(path, *(arrays[key] for key in keys or _choose_keys(path, arrays)))


def _choose_keys(path: Path, arrays: dict[str, Any]) -> list[str]:
    numeric = {key: a for key, a in arrays.items() if a.dtype.kind in "biufc"}
    matrices = [key for key, a in numeric.items() if a.ndim >= 2 and not _is_vector(a)]
    # A single row or column is the inputs only if nothing else can be.
    matrices = matrices or [key for key, a in numeric.items() if a.ndim == 2]
    if len(matrices) != 1:
        problem = "several matrices" if matrices else "no matrix of numbers with a row per example"
        raise _unclear(path, arrays, problem)
    shape = arrays[matrices[0]].shape
    sizes = {k: math.prod(a.shape) for k, a in arrays.items() if _is_vector(a) and k != matrices[0]}
    matching = [key for key, size in sizes.items() if size == shape[0]]
    if not matching and path.suffix.lower() == ".mat":
        matching = [key for key, size in sizes.items() if size == shape[-1]]
    if len(matching) > 1:
        raise _unclear(path, arrays, "several vectors that could be the labels")
    if not matching and any(size > 1 for size in sizes.values()):
        raise _unclear(path, arrays, f"no vector with a label for each of {shape[0]:,} rows")
    return matrices + matching


def _is_vector(array: Any) -> bool:
    return array.ndim == 1 or (array.ndim == 2 and 1 in array.shape)


def _unclear(path: Path, arrays: dict[str, Any], problem: str) -> InputError:
    found = ", ".join(f"{key} {array.shape} {array.dtype}" for key, array in arrays.items())
    advice = f"; name the keys, as in {path.name}#INPUTS,LABELS or {path.name}#INPUTS"
    return InputError(
        f"{path} has {problem}: it holds {found or 'nothing'}" + advice * (len(arrays) > 1)
    )


def _dataset(path: Path, inputs: Any, labels: Any = None, ids: Any = None) -> Dataset:
    if inputs.ndim < 2 or 0 in inputs.shape:
        raise InputError(f"{path}: the inputs have shape {inputs.shape}; need a row per example")
    labels, ids = _vector(path, labels, "labels"), _vector(path, ids, "ids")
    # MATLAB users often keep one example per column.
    by_column = labels is not None and inputs.shape[0] != len(labels) == inputs.shape[-1]
    if by_column and path.suffix.lower() == ".mat":
        inputs = inputs.T if inputs.ndim == 2 else np.moveaxis(inputs, -1, 0)
    for kind, vector in (("labels", labels), ("ids", ids)):
        if vector is not None and len(vector) != inputs.shape[0]:
            raise InputError(f"{path} has {inputs.shape[0]:,} rows but {len(vector):,} {kind}")
    if not isinstance(inputs, np.ndarray):
        inputs = inputs.tocsr()
    return Dataset(str(path), inputs, None if labels is None else as_labels(labels, str(path)), ids)


def _vector(path: Path, array: Any, kind: str) -> np.ndarray | None:
    if array is None:
        return None
    if not _is_vector(array):
        raise InputError(f"{path}: the {kind} have shape {array.shape}; need one value per row")
    return (array if isinstance(array, np.ndarray) else array.toarray()).ravel()


def _svhn(path: Path, images: np.ndarray, labels: np.ndarray) -> Dataset:
    """SVHN keeps examples on the last axis, and writes the digit 0 as 10."""
    return _dataset(path, np.moveaxis(images, -1, 0), np.where(labels == 10, 0, labels))


def _is_usps(path: Path) -> bool:
    import h5py

    with reading(path, "an HDF5 file"), h5py.File(path, "r") as file:
        return all(
            f"{split}/target" in file
            and getattr(file.get(f"{split}/data"), "shape", ())[1:] == (256,)
            for split in _USPS_SPLITS
        )


def _usps(path: Path, keys: Sequence[str]) -> Dataset:
    """USPS keeps both splits in one file, with each 16 × 16 image as a flat row."""
    if not keys:
        _log.warning("%s: reading the train split; write %s#test for the other", path, path.name)
    split = keys[0] if keys else "train"
    stored = _dataset(path, *load_arrays(path, [f"{split}/data", f"{split}/target"]).values())
    return dataclasses.replace(stored, inputs=stored.inputs.reshape(-1, 16, 16))
