"""Finds images and their labels in a folder, a list file or an idx file."""

import collections
import gzip
import logging
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxda.data.dataset import Dataset
from jaxda.data.images import IMAGE_SUFFIXES
from jaxda.data.images.collection import Images
from jaxda.data.labels import as_labels, labels_from_names
from jaxda.errors import InputError, reading

_log = logging.getLogger(__name__)

_UNREADABLE_IMAGES = (".avif", ".cr2", ".dcm", ".dng", ".heic", ".heif", ".jp2", ".nef", ".svg")
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir")
_SPLIT_NAMES = {"train", "training", "val", "valid", "validation", "test", "testing"}

Parts = tuple[str, ...]

# The path ends at its suffix, so both it and the label may hold spaces.
_LIST_LINE = re.compile(
    rf"""
    "?(?P<path>.+?(?:{"|".join(map(re.escape, IMAGE_SUFFIXES))}))"?
    (?:[\s,;]+"?(?P<label>.*?)"?[\s,;]*)?
    """,
    re.IGNORECASE | re.VERBOSE,
)

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}


def read_image_file(path: Path) -> Dataset:
    return Dataset(str(path), Images.from_paths([path]), ids=np.array([path.name]))


def read_image_folder(root: Path) -> Dataset:
    """Every image under `root`, in the order of their relative paths."""
    files = sorted("/".join(parts) for parts in walk(root))
    ids = [file for file in files if file.lower().endswith(IMAGE_SUFFIXES)]
    if not ids:
        message = f"{root} holds no images ({' '.join(IMAGE_SUFFIXES)})"
        if files:
            message += f"; to read a file in it, name that file, as in {root / files[0]}"
        raise InputError(message)
    if skipped := [file for file in files if file.lower().endswith(_UNREADABLE_IMAGES)]:
        message = "%s: left out %s and any like it (%d in all); convert them to PNG or JPEG"
        _log.warning(message, root, skipped[0], len(skipped))
    classes = _classes(root, [tuple(file.split("/")[:-1]) for file in ids])
    images = Images.from_paths(root / file for file in ids)
    return Dataset(str(root), images, labels_from_names(classes), np.array(ids))


def walk(folder: Path, ancestors: tuple[Path, ...] = ()) -> Iterator[Parts]:
    """Visible files, following links to folders but never round a loop."""
    if (real := folder.resolve()) in ancestors:
        return
    try:
        entries = list(os.scandir(folder))
    except OSError as error:
        raise InputError(f"{folder} cannot be opened: {error.strerror}") from error
    for entry in entries:
        if entry.name.startswith(".") or entry.name in _SYSTEM_FOLDERS:
            continue
        if entry.is_dir():
            yield from ((entry.name, *rest) for rest in walk(Path(entry), (*ancestors, real)))
        else:
            yield (entry.name,)


def _classes(root: Path, folders: list[Parts]) -> list[str | None]:
    """Each image's folder at the first level where folders differ.

    Levels above it only wrap the classes, like `images` in `domain/images/CLASS`. Images that lie
    above it have no class, and neither has any image if there is no such level.
    """
    distinct = set(folders)
    for level in range(max(map(len, distinct))):
        below = {parts[level:] for parts in distinct if len(parts) > level}
        if len({parts[0] for parts in below}) > 1:
            _refuse_several_sets(root.joinpath(*max(distinct, key=len)[:level]), below)
            return [parts[level] if len(parts) > level else None for parts in folders]
    return [None] * len(folders)


def _refuse_several_sets(parent: Path, folders: set[Parts]) -> None:
    """Splits or domains, each with class folders of its own, must not pass for classes."""
    names = sorted({parts[0] for parts in folders})
    owners = collections.defaultdict(set)
    for parts in folders:
        if len(parts) > 1:
            owners[parts[-1]].add(parts[0])
    repeated = sum(len(tops) > 1 for tops in owners.values())
    if repeated > 1 or {name.lower() for name in names} <= _SPLIT_NAMES:
        raise InputError(
            f"{parent} seems to hold several sets of images ({', '.join(names[:5])}), not classes; "
            f"name one, such as {parent / names[0]}, or give a list file of `path label` lines"
        )


def read_image_list(path: Path) -> Dataset:
    """The listed images, in the file's order, with the paths as written for ids."""
    with reading(path, "a list of images"):
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    rows = {
        number: _parse_line(line.strip(), f"{path}, line {number}")
        for number, line in enumerate(lines, 1)
        if line.strip(" \t,;") and not _is_comment(line.strip())
    }
    if not rows:
        raise InputError(f"{path} lists no images")
    ids, labels = zip(*rows.values(), strict=True)
    root = _list_root(path, ids[0])
    files = [root / file for file in ids]
    for number, file in zip(rows, files, strict=True):
        if not file.is_file():
            raise InputError(f"{path}, line {number}: there is no image at {file}")
    return Dataset(str(path), Images.from_paths(files), labels_from_names(labels), np.array(ids))


def _is_comment(line: str) -> bool:
    return line.startswith("#") and (line.startswith("# ") or not _LIST_LINE.fullmatch(line))


def _parse_line(line: str, where: str) -> tuple[str, str | None]:
    if not (match := _LIST_LINE.fullmatch(line)):
        raise InputError(
            f"{where}: expected an image's path and then its label, not {line[:60]!r}; "
            "start a title or a header with #"
        )
    return match["path"].replace("\\", "/"), match["label"] or None


def _list_root(path: Path, first: str) -> Path:
    """Where relative paths start: beside the list, or in a folder that is named like it.

    MNIST-M lists the images of `mnist_m_train/` in `mnist_m_train_labels.txt`.
    """
    namesake = path.parent / path.stem.removesuffix("_labels").removesuffix("_list")
    if not (path.parent / first).is_file() and (namesake / first).is_file():
        return namesake
    return path.parent


def read_idx(path: Path) -> Dataset:
    """The images in `path`, labelled if the matching labels file lies beside it."""
    pixels = _load_idx(path)
    if pixels.ndim < 3:
        raise InputError(f"{path} holds an array of shape {pixels.shape}; name the images file")
    images = Images.from_array(pixels, name=str(path))
    if (labels_path := _labels_beside(path)) is None:
        return Dataset(str(path), images)
    labels = _load_idx(labels_path)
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


def _load_idx(path: Path) -> np.ndarray:
    with reading(path, "an idx file"):
        data = path.read_bytes()
        if path.suffix.lower() == ".gz":
            data = gzip.decompress(data)
        if len(data) < 4 or data[:2] != b"\0\0" or data[2] not in _IDX_TYPES:
            raise ValueError("it has no idx header")
        shape = np.frombuffer(data, ">u4", count=data[3], offset=4).tolist()
        values = np.frombuffer(data, _IDX_TYPES[data[2]], offset=4 + 4 * len(shape))
        if values.size != math.prod(shape):
            raise ValueError(f"it holds {values.size:,} of {math.prod(shape):,} values")
        return values.reshape(shape)
