"""Picks the reader for a file or a folder. Each reader is imported only once it is chosen."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from jaxda.data.dataset import Dataset
from jaxda.data.images import IMAGE_SUFFIXES
from jaxda.data.tables.options import (
    DELIMITED_SUFFIXES,
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    TABLE_SUFFIXES,
    TableOptions,
    split_suffixes,
)
from jaxda.errors import InputError, reading
from jaxda.runtime.buckets import local_entry

Format = Literal["arrays", "folder", "idx", "image", "list", "svmlight", "table"]

_FORMATS: dict[Format, tuple[str, ...]] = {
    "table": TABLE_SUFFIXES,
    "svmlight": tuple(
        suffix + packing
        for suffix in (".svmlight", ".libsvm", ".svm")
        for packing in ("", ".gz", ".bz2")
    ),
    "arrays": (".npy", ".npz", ".mat", ".h5", ".hdf5"),
    "idx": ("-ubyte", "-ubyte.gz", ".idx", ".idx.gz"),
    "image": IMAGE_SUFFIXES,
    "list": (".list", ".lst"),
}
# These say nothing of the format: tables, image lists and LIBSVM's own data sets use them.
_PLAIN_SUFFIXES = ("", ".txt", ".dat", ".t")
_SVMLIGHT_ROW = re.compile(r"^\s*(\S+\s+)?(qid:\d+\s+)?\d+:[-+.\deE]+(\s|$)", re.MULTILINE)
_CHUNK_IMAGES = 1024


def read_path(entry: str, options: TableOptions) -> Dataset:
    """A folder or a file. A file of arrays may be followed by `#inputs_key,labels_key`."""
    path, keys = _split_keys(entry)
    match _format(path):
        case "table":
            from jaxda.data.tables.read import read_table

            return read_table(path, options)
        case "svmlight":
            from jaxda.data.svmlight import read_svmlight

            return read_svmlight(path)
        case "arrays":
            from jaxda.data.arrays import read_arrays

            return read_arrays(path, keys, kind=options.array)
        case "idx":
            from jaxda.data.images.read import read_idx

            return read_idx(path)
        case "list":
            from jaxda.data.images.read import read_image_list

            return read_image_list(path)
        case "image":
            from jaxda.data.images.read import read_image_file

            return read_image_file(path)
        case "folder":
            from jaxda.data.images.read import read_image_folder

            return read_image_folder(path)


def table_path(entry: str) -> Path | None:
    """The entry's file or folder, if it holds a table."""
    path, _ = _split_keys(local_entry(entry))
    return path if _format(path) == "table" else None


def iter_path(entry: str, options: TableOptions) -> Iterator[Dataset]:
    """What `read_path` gives, in pieces."""
    path, keys = _split_keys(entry)
    match _format(path):
        case "table":
            from jaxda.data.tables.read import iter_table

            return iter_table(path, options)
        case "svmlight":
            from jaxda.data.svmlight import iter_svmlight

            return iter_svmlight(path)
        case "arrays":
            from jaxda.data.arrays import iter_arrays

            return iter_arrays(path, keys)
        case _:
            return in_chunks(read_path(entry, options))


def in_chunks(dataset: Dataset) -> Iterator[Dataset]:
    """Cut up a set of images, which stay undecoded. Anything else is in memory already."""
    from jaxda.data.images.collection import Images

    if not isinstance(dataset.inputs, Images):
        yield dataset
        return
    for start in range(0, len(dataset), _CHUNK_IMAGES):
        yield dataset.take(slice(start, start + _CHUNK_IMAGES))


def _split_keys(entry: str) -> tuple[Path, list[str]]:
    file, _, keys = entry.rpartition("#")
    if not file.lower().endswith(_FORMATS["arrays"]) or Path(entry).exists():
        file, keys = entry, ""
    if not file:
        raise InputError("a data entry is empty; give a path or a benchmark's name")
    return Path(file).expanduser(), [key.strip() for key in keys.split(",") if key.strip()]


def _format(path: Path) -> Format:
    try:
        size = path.stat().st_size
    except FileNotFoundError as error:
        raise InputError(f"{path} does not exist") from error
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}") from error
    if path.is_dir():
        return _folder_format(path)
    if size == 0:
        raise InputError(f"{path} is empty")
    for name, endings in _FORMATS.items():
        if path.name.lower().endswith(endings):
            return name
    suffix, packing = split_suffixes(path)
    if packing and suffix in (*DELIMITED_SUFFIXES, *JSON_SUFFIXES, ".txt"):
        return "table"
    if path.suffix.lower() in _PLAIN_SUFFIXES:
        return _plain_text_format(path)
    if path.suffix.lower() in (".pkl", ".pickle", ".joblib", ".pt", ".pth"):
        raise InputError(f"{path} is a pickle, which can run code; save it with `numpy.savez`")
    known = " ".join(ending for endings in _FORMATS.values() for ending in endings)
    raise InputError(f"{path} has the unknown suffix {path.suffix!r}; jaxda reads {known}")


def _folder_format(folder: Path) -> Format:
    from jaxda.data.images.read import walk

    found: Format = "folder"
    for *_, name in walk(folder):
        if name.lower().endswith(IMAGE_SUFFIXES):
            return "folder"
        if name.lower().endswith(PARQUET_SUFFIXES):
            found = "table"
    return found


def _plain_text_format(path: Path) -> Format:
    # Only ASCII matters here, and the reader that is chosen reports a wrong encoding.
    with reading(path, "text"), path.open(encoding="utf-8-sig", errors="replace") as file:
        start = file.read(2**16)
    first = next((line for line in start.split("\n") if line.strip()[:1] not in "#"), "")
    is_header = len(re.split(r"[\t,;|]", first)) > 2
    is_label_alone = re.fullmatch(r"[-+.\d\s]*", first)  # an svmlight row of zeros
    if _SVMLIGHT_ROW.search(first) or (is_label_alone and _SVMLIGHT_ROW.search(start)):
        return "svmlight"
    if any(suffix in (first if is_header else start).lower() for suffix in IMAGE_SUFFIXES):
        return "list"
    return "table"
