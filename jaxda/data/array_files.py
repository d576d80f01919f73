"""Opens NumPy, MATLAB and HDF5 files as named arrays. Nothing is ever unpickled."""

import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxda.errors import InputError, reading, unknown


def load_arrays(path: Path, keys: Sequence[str] = ()) -> dict[str, Any]:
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
