"""What a cell's text means: nothing, a number, a date, or one spelling of a category."""

import contextlib
import re
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

TEXT = pa.large_string()
# "None" and "Na" are not here: they are common as real categories.
MISSING = ("", "?", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null")
BOOLEANS = {"true": 1.0, "false": 0.0}

_MISSING = pa.array(MISSING, TEXT)
_THOUSANDS = {".": "[, '’\u00a0\u202f]", ",": "[. '’\u00a0\u202f]"}
_PLAIN_NUMBER = re.compile(r"[+-]?0*(\d{1,15}(\.\d*)?|\.\d+)(e[+-]?\d{1,2})?")

_TIME = r"(?:[ T,]+\d{1,2}:\d\d.*)?$"
_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_FIRST = r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})"
_NAMED_MONTH = rf"^(?:\d\d?\.?[ -]{_MONTH}|{_MONTH} \d\d?),?[ -]\d{{4}}"
_SHORT_YEAR = rf"^(?:\d\d?/\d\d?/|\d\d\.\d\d\.|\d\d?-{_MONTH}-)\d\d"


def fold_name(name: object) -> str:
    """The form in which names are compared: without letter case, padding or Unicode variants."""
    return " ".join(unicodedata.normalize("NFKC", str(name)).lstrip("\ufeff").casefold().split())


def fold_value(text: str) -> str:
    """As `fold_name`; "01", "1.0" and "true" also equal "1", as a file may have retyped them."""
    text = fold_name(text)
    if text in BOOLEANS:
        return repr(BOOLEANS[text])
    return repr(float(text)) if _PLAIN_NUMBER.fullmatch(text) else text


def is_number(text: str) -> bool:
    return bool(_PLAIN_NUMBER.fullmatch(fold_value(text)))


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(text, pattern)
    return found.fill_null(False).to_numpy(zero_copy_only=False)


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


def _cast(text: pa.Array) -> np.ndarray:
    return text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def parse_numbers(text: pa.Array, decimal: str) -> tuple[np.ndarray, np.ndarray]:
    """The numbers, with NaN for missing or unreadable cells, and a mask of the unreadable."""
    if decimal == ".":  # plain numbers are the bulk of large files, so they skip the patterns
        for prepare in (lambda cells: cells, clean):
            with contextlib.suppress(pa.ArrowInvalid):
                return _cast(prepare(text)), np.zeros(len(text), bool)
    text = pc.replace_substring(clean(text), "−", "-")
    mark, thousands = re.escape(decimal), _THOUSANDS[decimal]
    digits = rf"(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+)({mark}\d*)?|{mark}\d+"
    good = matches(text, rf"(?i)^[+-]?(({digits})(e[+-]?\d+)?|inf|infinity)$")
    plain = pc.replace_substring_regex(pc.if_else(good, text, None), thousands, "")
    present = text.is_valid().to_numpy(zero_copy_only=False)
    return _cast(pc.replace_substring(plain, ",", ".")), present & ~good


def resembles_number(text: pa.Array) -> np.ndarray:
    """Numbers, and what is meant as one though it cannot be read: $5, 5%, (5) or 5-."""
    return matches(text, r"^[-+−(<>]?[$€£¥]? ?-?[\d.,' ]*\d([eE][+-]?\d+)? ?[-)%$€£]?$")


def resembles_date(text: pa.Array) -> np.ndarray:
    forms = "|".join((_YEAR_FIRST, _YEAR_LAST, _NAMED_MONTH, _SHORT_YEAR))
    return matches(text, f"(?:{forms}){_TIME}")


def to_seconds(times: pd.Series) -> np.ndarray:
    """Seconds since 1970, NaN where missing. A time without a zone counts as UTC."""
    stamps = pd.to_datetime(times, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64) / 1e6)


def parse_dates(text: pa.Array, day_first: bool) -> np.ndarray:
    """Seconds since 1970, NaN where the text is no date with the day and month in this order."""
    iso = pc.replace_substring_regex(text, _YEAR_FIRST, r"\1-\2-\3")
    iso = pc.replace_substring_regex(iso, _YEAR_LAST, r"\3-\2-\1" if day_first else r"\3-\1-\2")
    # pandas would swap an impossible month with the day, and guess a missing century.
    pending = matches(iso, rf"(?:^\d{{4}}-(?:0?[1-9]|1[0-2])-\d\d?|{_NAMED_MONTH}){_TIME}")
    seconds = np.full(len(text), np.nan)
    for form in ("ISO8601", "mixed"):  # the second reads month names and AM/PM, far more slowly
        times = pd.to_datetime(
            iso.filter(pending).to_pandas(), format=form, utc=True, errors="coerce"
        )
        seconds[pending] = to_seconds(times)
        pending = pending & np.isnan(seconds)
    return seconds
