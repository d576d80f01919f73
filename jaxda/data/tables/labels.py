"""Labels, ids and groups, from cells to arrays of the user's own values."""

import logging
import re
import unicodedata
from typing import Any

import numpy as np
import pyarrow as pa

from jaxda.data.tables.values import BOOLEANS, TEXT, as_text, clean, fold_name

_log = logging.getLogger(__name__)

_INTEGER = re.compile(r"([+-]?(?:0|[1-9][0-9]{0,17}))(?:[.,]0{1,2})?")
_FRACTION = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.(?:0|[0-9]{0,14}[1-9]))?")


def _parse(spellings: list[str]) -> list[Any]:
    """Integers, booleans or fractions if all of the labels are, else the text."""
    if all(integers := [_INTEGER.fullmatch(text) for text in spellings]):
        return [int(match[1]) for match in integers if match]
    if all(text.lower() in BOOLEANS for text in spellings):
        return [text.lower() == "true" for text in spellings]
    if all(map(_FRACTION.fullmatch, spellings)):
        return [float(text) for text in spellings]
    return spellings


def to_labels(name: str, cells: pa.Array, typed: bool) -> np.ndarray | None:
    """None if every label is missing, and an object array with None entries if some are."""
    encoded = clean(as_text(cells)).dictionary_encode()
    classes: list[Any] = [unicodedata.normalize("NFC", t) for t in encoded.dictionary.to_pylist()]
    if not classes:
        return None
    if pa.types.is_floating(cells.type):
        classes = [float(text) for text in classes]
        if all(value.is_integer() and abs(value) < 2**63 for value in classes):
            classes = [int(value) for value in classes]
    elif not (typed and cells.type == TEXT):
        classes = _parse(classes)
    first: dict[str, Any] = {}
    for label in classes:
        if (other := first.setdefault(fold_name(label), label)) != label:
            _log.warning("%s: the labels %r and %r count as two classes", name, other, label)
            break
    codes = encoded.indices.fill_null(len(classes)).to_numpy()
    if encoded.null_count:
        return np.array([*classes, None], object)[codes]
    return np.array(classes, object if isinstance(classes[0], str) else None)[codes]


def to_ids(cells: pa.Array) -> np.ndarray:
    if pa.types.is_integer(cells.type) and not cells.null_count:
        return cells.to_numpy()
    return as_text(cells).fill_null("").to_numpy(zero_copy_only=False)


def to_groups(name: str, cells: pa.Array) -> np.ndarray:
    """Groups as text, so that they match between files of different formats."""
    text = clean(as_text(cells))
    groups = text.to_numpy(zero_copy_only=False)
    if text.null_count:
        _log.warning("%s: %d rows have no group; each is its own", name, text.null_count)
        rows = np.flatnonzero(text.is_null().to_numpy(zero_copy_only=False))
        groups[rows] = [f"{name}, row {row}" for row in rows]
    return groups
