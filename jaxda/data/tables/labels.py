"""Labels, ids and groups, from cells to arrays of the user's own values."""

import collections
import logging
import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxda.data.dataset import NumericLabels
from jaxda.data.folding import BOOLEANS, NOT_APPLICABLE, fold_name, is_number, truth_values
from jaxda.data.tables.values import TEXT, Numerals, as_text, changes_size, clean, is_gap

_log = logging.getLogger(__name__)

_FEW = 20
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


def _label_text(cells: pa.Array) -> pa.Array:
    """Null where a label is missing. Among words, "NA" may be one more."""
    text = pc.utf8_trim_whitespace(as_text(cells))
    labels = clean(text)
    distinct = labels.unique().drop_null()
    gaps = is_gap(distinct)
    numeric = all(map(is_number, distinct.filter(~gaps).to_pylist()))
    if numeric and len(distinct) > _FEW:  # measurements, so a dash among them is no class
        return pc.if_else(pc.is_in(labels, distinct.filter(gaps)), None, labels)
    if numeric and not gaps.any():
        return labels
    return pc.if_else(pc.is_in(text, pa.array(NOT_APPLICABLE, TEXT)), text, labels)


def _fold_label(label: Any) -> str:
    """1.0 is 1, but other numbers keep their spelling, as the codes 1.1 and 1.10 differ."""
    text = re.sub(r"(?<=[^\W\d]{2})\.$", "", fold_name(label))  # a word, typed with a full stop
    if text in BOOLEANS:
        return str(int(BOOLEANS[text]))
    return re.sub(r"^(0|[1-9]\d*)\.0$", r"\1", text)


def merge_spellings(name: str, labels: np.ndarray, *, merge: bool) -> np.ndarray:
    """Labels such as "yes", "Yes" and "1" in their commonest spelling, or else with a warning."""
    if labels.dtype != object:
        return labels
    groups = collections.defaultdict(list)
    distinct = pd.Series(labels, dtype=object).value_counts().index
    truths = truth_values(map(str, distinct))
    if len(truths) < len(distinct) or len(set(truths.values())) < 2:
        truths = {}
    if truths:  # so that both classes are spelled in one coding, and in words if there are any
        distinct = sorted(distinct, key=lambda label: (str(label)[0].isdigit(), -len(str(label))))
    for label in distinct:
        groups[truths.get(str(label), _fold_label(label))].append(label)
    several = [group for group in groups.values() if len(group) > 1]
    if not several:
        return labels
    one, other = several[0][:2]
    # In short codes, such as letters or genotypes, the case may be the very difference.
    are_codes = not truths and all(len(str(label)) < 3 for label in distinct)
    if not merge or are_codes:
        _log.warning("%s: the labels %r and %r count as two classes", name, one, other)
        return labels
    message = "%s: the labels %r and %r count as one class; data.categorical would keep them apart"
    _log.warning(message, name, one, other)
    usual = {label: group[0] for group in several for label in group}
    return np.array([usual.get(label, label) for label in labels], object)


def to_labels(cells: pa.Array, *, typed: bool) -> np.ndarray | None:
    """None if every label is missing, and an object array with None entries if some are."""
    encoded = _label_text(cells).dictionary_encode()
    classes: list[Any] = [unicodedata.normalize("NFC", t) for t in encoded.dictionary.to_pylist()]
    if not classes:
        return None
    if pa.types.is_floating(cells.type):
        classes = [float(text) for text in classes]
        if all(value.is_integer() and abs(value) < 2**63 for value in classes):
            classes = [int(value) for value in classes]
    elif not (typed and cells.type == TEXT):
        classes = _parse(classes)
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


def to_numeric_labels(cells: pa.Array, decimal: str | None) -> NumericLabels:
    """The labels as numbers, in case the task turns out to be regression.

    `decimal` is the mark for cells such as 1.250, unless others show which is in use.
    """
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        return NumericLabels(cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))
    coded = clean(as_text(cells)).dictionary_encode()
    text = coded.dictionary
    numerals = Numerals.split(text)
    values, fault = _settle_decimal(text, numerals, decimal)
    written = numerals.units[~np.isnan(values) & (values != 0)]
    units = sorted({*written} - {""})
    unit = next(iter(units), "")
    if len(units) > 1 or (changes_size(unit) and "" in written):
        other = units[1] if len(units) > 1 else "none"
        fault = f"the labels are in {unit!r} and in {other!r}; use one unit"
    values = np.where(np.isnan(values) & ~is_gap(text), np.inf, values)
    by_row = np.append(values, np.nan)[coded.indices.fill_null(len(values)).to_numpy()]
    return NumericLabels(by_row, unit, fault)


def _settle_decimal(
    text: pa.Array, numerals: Numerals, decimal: str | None
) -> tuple[np.ndarray, str]:
    """The numbers, and a fault if some could have either decimal mark and nothing tells which."""
    with_point = numerals.numbers(".")
    with_comma = numerals.numbers(",")
    needs_point = (np.isnan(with_comma) & ~np.isnan(with_point)).any()
    needs_comma = (np.isnan(with_point) & ~np.isnan(with_comma)).any()
    if needs_point != needs_comma:
        decimal = "." if needs_point else ","
    doubtful = np.abs(with_point - with_comma) > 0
    preferred = with_comma if decimal == "," else with_point
    values = np.where(doubtful, preferred, np.fmax(with_point, with_comma))
    if decimal or not doubtful.any():
        return values, ""
    return values, (
        f"the label {text[int(doubtful.argmax())].as_py()!r} may have a decimal mark or a "
        'separator of thousands; set data.decimal to "." or ","'
    )
