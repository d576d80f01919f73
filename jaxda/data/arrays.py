"""Reads the inputs and the labels from a NumPy, MATLAB or HDF5 file. Nothing is unpickled."""

import dataclasses
import logging
import math
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxda.data.dataset import Dataset, as_matrix
from jaxda.data.images.collection import Images
from jaxda.data.labels import as_labels
from jaxda.data.signals import are_signals, holds_windows
from jaxda.errors import InputError, reading, unknown

_log = logging.getLogger(__name__)

_CHUNK_ROWS = 8192
_CHUNK_VALUES = 2**24
_USPS_SPLITS = {"train", "test"}


def read_arrays(path: Path, keys: Sequence[str] = (), *, kind: str | None = None) -> Dataset:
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
    arrays = _load_arrays(path, keys)
    if not keys and {"features", "ids"} <= arrays.keys():
        return _dataset(path, arrays["features"], arrays.get("labels"), arrays["ids"])
    if arrays.keys() == {"X", "y"} and arrays["X"].shape[:-1] == (32, 32, 3):
        return _svhn(path, arrays["X"], arrays["y"])
    keys = keys or _choose_keys(path, arrays)
    return _dataset(path, *(arrays[key] for key in keys))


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
    message = f"{path} has {problem}: it holds {found or 'nothing'}"
    if len(arrays) > 1:
        message += f"; name the keys, as in {path.name}#INPUTS,LABELS or {path.name}#INPUTS"
    return InputError(message)


def _dataset(path: Path, inputs: Any, labels: Any = None, ids: Any = None) -> Dataset:
    if inputs.ndim < 2 or 0 in inputs.shape:
        raise InputError(f"{path}: the inputs have shape {inputs.shape}; need a row per example")
    labels = _vector(path, labels, "labels")
    ids = _vector(path, ids, "ids")
    # MATLAB users often keep one example per column.
    by_column = labels is not None and inputs.shape[0] != len(labels) == inputs.shape[-1]
    if by_column and path.suffix.lower() == ".mat":
        inputs = inputs.T if inputs.ndim == 2 else np.moveaxis(inputs, -1, 0)
    for kind, vector in (("labels", labels), ("ids", ids)):
        if vector is not None and len(vector) != inputs.shape[0]:
            raise InputError(f"{path} has {inputs.shape[0]:,} rows but {len(vector):,} {kind}")
    if not isinstance(inputs, np.ndarray):
        inputs = inputs.tocsr()
    if labels is not None:
        labels = as_labels(labels, str(path))
    return Dataset(str(path), inputs, labels, ids)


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
    stored = _dataset(path, *_load_arrays(path, [f"{split}/data", f"{split}/target"]).values())
    return dataclasses.replace(stored, inputs=stored.inputs.reshape(-1, 16, 16))


def _load_arrays(path: Path, keys: Sequence[str] = ()) -> dict[str, Any]:
    """The arrays that `keys` names, or all of them. A `.npy` file is mapped, not read."""
    suffix = path.suffix.lower()
    load = {".npy": _npy, ".npz": _npz, ".mat": _mat}.get(suffix, _hdf5)
    with reading(path, f"a {suffix} file"):
        return load(path, keys)


def _wanted(path: Path, stored: Iterable[str], keys: Sequence[str]) -> Sequence[str]:
    stored = list(stored)
    for key in keys:
        if key not in stored:
            raise InputError(f"{path}: {unknown('key', key, stored)}")
    return keys or stored


def _pickled(name: str) -> InputError:
    return InputError(
        f"{name} holds pickled Python objects, which are never loaded because they can run code; "
        "save plain arrays instead, with `array.astype(float)` or `array.astype(str)`"
    )


def _npy(path: Path, keys: Sequence[str]) -> dict[str, Any]:
    if keys:
        raise InputError(f"{path} holds a single array, so it takes no keys after the #")
    try:
        return {path.stem: np.lib.format.open_memmap(path, mode="r")}
    except ValueError as error:
        if "Python objects" in str(error):
            raise _pickled(str(path)) from error
        raise


def _npz(path: Path, keys: Sequence[str]) -> dict[str, Any]:
    from scipy import sparse

    if not zipfile.is_zipfile(path):  # NumPy would suggest unpickling it
        raise ValueError("it is not a complete zip archive")
    arrays = {}
    with np.load(path, allow_pickle=False) as file:
        if not keys and {"format", "shape", "data"} <= set(file):
            return {path.stem: _sound(sparse.load_npz(path))}
        for key in _wanted(path, file, keys):
            try:
                arrays[key] = np.asarray(file[key])
            except ValueError as error:
                if "allow_pickle" in str(error):
                    raise _pickled(f"{path}: {key!r}") from error
                raise
    return arrays


def _sound(matrix: Any) -> Any:
    """SciPy trusts a compressed matrix's indices, and crashes on one that is out of range."""
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
    return matrix


def _mat(path: Path, keys: Sequence[str]) -> dict[str, Any]:
    import scipy.io

    if scipy.io.matlab.matfile_version(str(path))[0] == 2:
        # Version 7.3 is HDF5 in column-major order.
        return _split_letters({key: array.T for key, array in _hdf5(path, keys).items()})
    stored = scipy.io.loadmat(str(path), spmatrix=False)
    names = (name for name in stored if not name.startswith("__"))
    return {key: _from_matlab(stored[key]) for key in _wanted(path, names, keys)}


def _split_letters(arrays: dict[str, Any]) -> dict[str, Any]:
    """A lone row of characters, such as 'MFFM', is a vector if it has one for each example."""
    lengths = {length for array in arrays.values() if array.ndim > 1 for length in array.shape}
    for key, array in arrays.items():
        if array.dtype.kind == "U" and array.size == 1 and len(array.item()) in lengths:
            arrays[key] = np.array(list(array.item()))
    return arrays


def _from_matlab(array: Any) -> Any:
    """Text as NumPy strings: MATLAB keeps it in cells, or in rows padded with spaces."""
    if array.dtype == object and all(c.dtype.kind == "U" and c.size == 1 for c in array.flat):
        return np.array([cell.item() for cell in array.flat], str).reshape(array.shape)
    return np.strings.rstrip(array) if array.dtype.kind == "U" else _sound(array)


def _hdf5(path: Path, keys: Sequence[str]) -> dict[str, Any]:
    import h5py

    with h5py.File(path, "r") as file:
        names: list[str] = []
        file.visit(names.append)
        if any("MATLAB_sparse" in file[name].attrs for name in keys or names if name in file):
            raise InputError(f"{path} holds a sparse matrix in MATLAB's 7.3 format; save with -v7")
        # MATLAB keeps its own bookkeeping under "#refs#".
        stored = (n for n in names if isinstance(file[n], h5py.Dataset) and not n.startswith("#"))
        return {key: _from_hdf5(path, file[key]) for key in _wanted(path, stored, keys)}


def _from_hdf5(path: Path, stored: Any) -> np.ndarray:
    import h5py

    if h5py.check_string_dtype(stored.dtype):
        return np.asarray(stored.asstr()[()], str)
    if "MATLAB_object_decode" in stored.attrs:
        raise InputError(
            f"{path}: {stored.name[1:]!r} is a MATLAB {_matlab_class(stored)}, which only MATLAB "
            f"can read; save cellstr() of it, or name other keys, as in {path.name}#INPUTS,LABELS"
        )
    array = np.array(stored)
    if _matlab_class(stored) == "char" and array.ndim == 2:  # UTF-16, a string in each column
        texts = [text.astype("<u2").tobytes().decode("utf-16-le") for text in array.T]
        return np.strings.rstrip(np.array(texts, str))
    if _matlab_class(stored) == "cell" and array.dtype == object:
        cells = [stored.file[reference] for reference in array.flat]
        if all(_matlab_class(cell) == "char" and cell.shape[1:] == (1,) for cell in cells):
            return np.array([_from_hdf5(path, cell)[0] for cell in cells]).reshape(array.shape)
    return array


def _matlab_class(stored: Any) -> str:
    return np.bytes_(stored.attrs.get("MATLAB_class", "")).decode()
