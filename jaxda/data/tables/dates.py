"""Dates as people write them: 2024-01-31 or 1/31/24, 31Jan2024 or Wednesday, January 31, 2024."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from jaxda.data.tables.values import matches

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?i:({'|'.join(_MONTHS)})[a-z]*\.?)"
_DAY = r"(\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(\d{4}|\d\d)\b"
_TIME = r"(?:[ T,]+\d{1,2}:\d\d.*)?$"

# Each rewrites a date with a month's name as day-month-year.
_NAMED_FORMS = (
    (r"^(?i:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )", ""),
    (rf"^{_DAY}[ /-]?{_MONTH},?[ /-]?{_YEAR}", r"\1-\2-\3"),
    (rf"^{_MONTH}[ -]{_DAY},?[ -]{_YEAR}", r"\2-\1-\3"),
    (rf"^(\d{{4}})[ /-]{_MONTH}[ /-](\d\d?)\b", r"\3-\2-\1"),
    (rf"^{_MONTH}[ -](\d{{4}})$", r"1-\1-\2"),
    (r"^(\d+-\pL+-\d+)(?::| at )", r"\1 "),
)
_BEFORE_SHORT_YEAR = r"^(\d\d?/\d\d?/|\d\d\.\d\d\.|\d\d-\d\d-|\d\d?-\pL{3}-)"
_YEAR_LAST = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})"
_UNORDERED = r"^(?P<first>\d\d?)(?P<separator>[-/.])(?P<second>\d\d?)[-/.]\d\d"


def to_seconds(times: pd.Series) -> np.ndarray:
    """Seconds since 1970, NaN where missing. A time without a zone counts as UTC."""
    stamps = pd.to_datetime(times, utc=True).dt.tz_localize(None).to_numpy("datetime64[us]")
    return np.where(np.isnat(stamps), np.nan, stamps.astype(np.int64) / 1e6)


def _named_alike(text: pa.Array) -> pa.Array:
    if matches(text, _MONTH).any():
        for pattern, replacement in _NAMED_FORMS:
            text = pc.replace_substring_regex(text, pattern, replacement)
    return text


def lacks_century(text: pa.Array) -> np.ndarray:
    return matches(_named_alike(text), rf"{_BEFORE_SHORT_YEAR}\d\d\b")


def _year_first(text: pa.Array, day_first: bool) -> pa.Array:
    text = _named_alike(text)
    text = pc.replace_substring_regex(text, rf"{_BEFORE_SHORT_YEAR}([0-4]\d)\b", r"\120\2")
    text = pc.replace_substring_regex(text, rf"{_BEFORE_SHORT_YEAR}([5-9]\d)\b", r"\119\2")
    text = pc.replace_substring_regex(text, r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)", r"\1-\2-\3")
    if matches(text, _MONTH).any():
        for number, month in enumerate(_MONTHS, 1):
            named = rf"(?i)^(\d\d?)-{month}-(\d{{4}})"
            text = pc.replace_substring_regex(text, named, rf"\2-{number}-\1")
    return pc.replace_substring_regex(text, _YEAR_LAST, r"\3-\2-\1" if day_first else r"\3-\1-\2")


def parse_dates(text: pa.Array, day_first: bool) -> np.ndarray:
    """Seconds since 1970, NaN where the text is no date with the day and month in this order."""
    iso = _year_first(text, day_first)
    # pandas would swap an impossible month with the day.
    pending = matches(iso, rf"^\d{{4}}-(?:0?[1-9]|1[0-2])-\d\d?{_TIME}")
    seconds = np.full(len(text), np.nan)
    for form in ("ISO8601", "mixed"):  # the second reads AM and PM, far more slowly
        times = pd.to_datetime(
            iso.filter(pending).to_pandas(), format=form, utc=True, errors="coerce"
        )
        seconds[pending] = to_seconds(times)
        pending = pending & np.isnan(seconds)
    return seconds


def day_first_votes(text: pa.Array) -> int:
    """How many dates must have the day first, less how many must have the month first."""
    first, _, second = pc.extract_regex(text, _UNORDERED).drop_null().flatten()
    first, second = (part.cast(pa.int32()).to_numpy() for part in (first, second))
    return int((first > 12).sum() - (second > 12).sum())


def style(text: pa.Array) -> str | None:
    """How dates that could have either order are written: "00." for 01.02.2024, "0/" for 1/2/24."""
    first, separator, second = pc.extract_regex(text, _UNORDERED).drop_null().flatten()
    if not len(separator):
        return None
    if matches(first, "^.$").any() or matches(second, "^.$").any():
        return f"0{separator[0]}"
    return f"00{separator[0]}"
