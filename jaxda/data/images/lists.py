"""List files: an image's path on each line, and then its label if it has one."""

import re
from pathlib import Path

import numpy as np

from jaxda.data.dataset import Dataset
from jaxda.data.images.collection import Images
from jaxda.data.stored_labels import labels_from_names
from jaxda.data.suffixes import IMAGE_SUFFIXES
from jaxda.errors import InputError, reading

# The path ends at its suffix, so both it and the label may hold spaces.
_LINE = re.compile(
    rf"""
    "?(?P<path>.+?(?:{"|".join(map(re.escape, IMAGE_SUFFIXES))}))"?
    (?:[\s,;]+"?(?P<label>.*?)"?[\s,;]*)?
    """,
    re.IGNORECASE | re.VERBOSE,
)


def read_image_list(path: Path) -> Dataset:
    """The listed images, in the file's order, with the paths as written for ids."""
    with reading(path, "a list of images"):
        lines = path.read_text(encoding="utf-8-sig").split("\n")
    rows = {
        number: _parse(line.strip(), f"{path}, line {number}")
        for number, line in enumerate(lines, 1)
        if line.strip(" \t,;") and not _is_comment(line.strip())
    }
    if not rows:
        raise InputError(f"{path} lists no images")
    ids, labels = zip(*rows.values(), strict=True)
    root = _root(path, ids[0])
    files = [root / file for file in ids]
    for number, file in zip(rows, files, strict=True):
        if not file.is_file():
            raise InputError(f"{path}, line {number}: there is no image at {file}")
    return Dataset(str(path), Images.from_paths(files), labels_from_names(labels), np.array(ids))


def _is_comment(line: str) -> bool:
    return line.startswith("#") and (line.startswith("# ") or not _LINE.fullmatch(line))


def _parse(line: str, where: str) -> tuple[str, str | None]:
    if not (match := _LINE.fullmatch(line)):
        raise InputError(
            f"{where}: expected an image's path and then its label, not {line[:60]!r}; "
            "start a title or a header with #"
        )
    return match["path"].replace("\\", "/"), match["label"] or None


def _root(path: Path, first: str) -> Path:
    """Where relative paths start: beside the list, or in a folder that is named like it.

    MNIST-M lists the images of `mnist_m_train/` in `mnist_m_train_labels.txt`.
    """
    namesake = path.parent / path.stem.removesuffix("_labels").removesuffix("_list")
    if not (path.parent / first).is_file() and (namesake / first).is_file():
        return namesake
    return path.parent
