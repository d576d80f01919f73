"""Picks the reader for a file or a folder. Each reader is imported only once it is chosen."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from jaxda.data import suffixes
from jaxda.data.dataset import Dataset
from jaxda.data.tables.options import TABLE_SUFFIXES, TableOptions
from jaxda.errors import InputError, reading

Format = Literal["arrays", "folder", "idx", "image", "list", "svmlight", "table"]

_FORMATS: dict[Format, tuple[str, ...]] = {
    "table": TABLE_SUFFIXES,
    "svmlight": suffixes.SVMLIGHT_SUFFIXES,
    "arrays": suffixes.ARRAY_SUFFIXES,
    "idx": suffixes.IDX_SUFFIXES,
    "image": suffixes.IMAGE_SUFFIXES,
    "list": suffixes.LIST_SUFFIXES,
}
# These say nothing of the format: image lists and LIBSVM's own data sets both use them.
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

            return read_arrays(path, keys)
        case "idx":
            from jaxda.data.images.idx import read_idx

            return read_idx(path)
        case "list":
            from jaxda.data.images.lists import read_image_list

            return read_image_list(path)
        case "image":
            from jaxda.data.images.folders import read_image_file

            return read_image_file(path)
        case "folder":
            from jaxda.data.images.folders import read_image_folder

            return read_image_folder(path)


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
        yield dataset.sliced(slice(start, start + _CHUNK_IMAGES))


def _split_keys(entry: str) -> tuple[Path, list[str]]:
    file, _, keys = entry.rpartition("#")
    if not file.lower().endswith(suffixes.ARRAY_SUFFIXES) or Path(entry).exists():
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
        return "folder"
    if size == 0:
        raise InputError(f"{path} is empty")
    for name, endings in _FORMATS.items():
        if path.name.lower().endswith(endings):
            return name
    if path.suffix.lower() in _PLAIN_SUFFIXES:
        return _plain_text_format(path)
    if path.suffix.lower() in (".pkl", ".pickle", ".joblib", ".pt", ".pth"):
        raise InputError(f"{path} is a pickle, which can run code; save it with `numpy.savez`")
    known = " ".join(ending for endings in _FORMATS.values() for ending in endings)
    raise InputError(f"{path} has the unknown suffix {path.suffix!r}; jaxda reads {known}")


def _plain_text_format(path: Path) -> Format:
    with reading(path, "text"), path.open(encoding="utf-8-sig") as file:
        start = file.read(2**16)
    if _SVMLIGHT_ROW.search(start):
        return "svmlight"
    if any(suffix in start.lower() for suffix in suffixes.IMAGE_SUFFIXES):
        return "list"
    raise InputError(
        f"{path} is neither svmlight nor a list of images; if it is a table, name it .csv or .tsv"
    )
