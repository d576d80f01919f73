"""Cells as text, and which of them mean nothing."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from jaxda.data.folding import MISSING

TEXT = pa.large_string()

_MISSING = pa.array(MISSING, TEXT)
_GAP = (
    r"(?i)^(\p{Sc}? *[\p{Pd}−.…?*_/#]+ *\p{Sc}?"  # a dash or a dot
    r"|#\pL[\pL/0]*[!?]|#NV|\\N"  # a spreadsheet's error, or a database's null
    r"|n[./]?[ad]\.?|na[nt]|null|none|nil|missing|unknown|\(?blank\)?)$"
)


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(text, pattern)
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def is_present(cells: pa.Array) -> np.ndarray:
    return cells.is_valid().to_numpy(zero_copy_only=False)


def is_gap(text: pa.Array) -> np.ndarray:
    """What marks a missing value among numbers or dates, though it may be a category elsewhere."""
    return matches(text, _GAP)


def as_text(cells: pa.Array) -> pa.Array:
    """Cells of any type as text. Whole numbers have neither a point nor an exponent."""
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy(zero_copy_only=False)
        whole = (values == np.round(values)) & (np.abs(values) < 2.0**63)
        integers = pa.array(np.where(whole, values, 0).astype(np.int64))
        return pc.if_else(whole, integers.cast(TEXT), cells.cast(TEXT))
    return cells.cast(TEXT)


def clean(text: pa.Array) -> pa.Array:
    """Text without padding, and null where it marks a missing value."""
    text = pc.utf8_trim_whitespace(text)
    return pc.if_else(pc.is_in(text, _MISSING), None, text)
