"""Folders of images: one folder per class, or flat and unlabelled."""

import collections
import logging
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxda.data.dataset import Dataset
from jaxda.data.images.collection import Images
from jaxda.data.stored_labels import labels_from_names
from jaxda.data.suffixes import IMAGE_SUFFIXES
from jaxda.errors import InputError

_log = logging.getLogger(__name__)

_UNREADABLE_IMAGES = (".avif", ".cr2", ".dcm", ".dng", ".heic", ".heif", ".jp2", ".nef", ".svg")
_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir")
_SPLIT_NAMES = {"train", "training", "val", "valid", "validation", "test", "testing"}

Parts = tuple[str, ...]


def read_image_file(path: Path) -> Dataset:
    return Dataset(str(path), Images.from_paths([path]), ids=np.array([path.name]))


def read_image_folder(root: Path) -> Dataset:
    """Every image under `root`, in the order of their relative paths."""
    files = sorted("/".join(parts) for parts in walk(root))
    ids = [file for file in files if file.lower().endswith(IMAGE_SUFFIXES)]
    if not ids:
        example = (
            f"; to read a file in it, name that file, as in {root / files[0]}" if files else ""
        )
        raise InputError(f"{root} holds no images ({' '.join(IMAGE_SUFFIXES)}){example}")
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
